/* The spool gives back what it was given, and as much as it can of a file that was harmed. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "correlate/convert.h"
#include "correlate/spool.h"
#include "correlate/spool_format.h"
#include "correlate/sqlite_descriptor.h"
#include "tests/unit/unit.h"

#define FRAMES            5
#define RECORDS_PER_FRAME 8

struct sample {
	struct record record;
	struct histogram histogram;
	struct key_list list;
	char strings[RECORD_FIELDS_MAX][24];
};

/* Record `number` of an endless series. Half its values are small, so that ids meet. */
static void make_sample(uint64_t number, struct sample *sample)
{
	uint64_t seed = number << 8;

	memset(sample, 0, sizeof(*sample));
	sample->record.kind = (enum record_kind)(1 + next_random(&seed) % (RECORD_KIND_LIMIT - 1));
	for (size_t i = 0; record_layouts[sample->record.kind][i].type; i++) {
		const struct field *const field = &record_layouts[sample->record.kind][i];
		void *const place = (char *)&sample->record + field->offset;
		const uint64_t value = next_random(&seed) >> (next_random(&seed) % 2 ? 62 : 0);

		if (field->type == FIELD_STRING) {
			(void)snprintf(sample->strings[i], sizeof(sample->strings[i]), "%lx",
				       value);
			*(const char **)place = value ? sample->strings[i] : NULL;
		} else if (field->type == FIELD_HISTOGRAM) {
			sample->histogram.counts[value % HISTOGRAM_BUCKETS] = value;
			*(const struct histogram **)place = &sample->histogram;
		} else if (field->type == FIELD_KEYS) {
			sample->list.count = value % 40;
			for (size_t key = 0; key < sample->list.count; key++)
				sample->list.keys[key] = value + key;
			*(const struct key_list **)place = &sample->list;
		} else {
			memcpy(place, &value, sizeof(value));
		}
	}
}

static void assert_is_sample(const struct record *record, uint64_t number)
{
	struct sample sample;

	make_sample(number, &sample);
	assert_int_equal(record->kind, sample.record.kind);
	for (const struct field *field = record_layouts[record->kind]; field->type; field++) {
		const void *const *const got = (const void *)((const char *)record + field->offset);
		const void *const *const want =
			(const void *)((const char *)&sample.record + field->offset);

		if (field->type == FIELD_STRING && *want)
			assert_string_equal(*got, *want);
		else if (field->type == FIELD_HISTOGRAM)
			assert_memory_equal(*got, *want, sizeof(struct histogram));
		else if (field->type == FIELD_KEYS)
			assert_memory_equal(*got, *want,
					    (sample.list.count + 1) * sizeof(uint64_t));
		else
			assert_memory_equal(got, want, sizeof(uint64_t));
	}
}

/* `ends` receives where each frame ends. */
static int write_samples(uint64_t first, size_t frames, uint64_t per_frame, off_t *ends)
{
	const int fd = memfd_create("spool", 0);
	struct spool_writer *writer;
	struct sample sample;

	assert_int_equal(spool_writer_open(fd, 0, &writer), 0);

	const struct record_sink sink = spool_writer_sink(writer);

	for (size_t frame = 0; frame < frames; frame++) {
		for (uint64_t i = 0; i < per_frame; i++) {
			make_sample(first++, &sample);
			assert_int_equal(record_put(&sink, &sample.record), 0);
		}
		assert_int_equal(spool_writer_flush(writer), 0);
		ends[frame] = lseek(fd, 0, SEEK_CUR);
	}
	spool_writer_close(writer);
	return fd;
}

struct tally {
	uint64_t lost; /* a bit for each frame that should not be seen */
	uint64_t next;
	uint64_t records;
	uint64_t damaged;
	uint64_t cut_off;
};

static int check_record(void *context, const struct record *record)
{
	struct tally *const tally = context;

	while (tally->lost && tally->lost >> tally->next / RECORDS_PER_FRAME & 1)
		tally->next += RECORDS_PER_FRAME;
	assert_is_sample(record, tally->next++);
	tally->records++;
	return 0;
}

static int count_damage(void *context, uint64_t frames)
{
	((struct tally *)context)->damaged += frames;
	return 0;
}

static int count_cut(void *context)
{
	((struct tally *)context)->cut_off++;
	return 0;
}

static int check_progress(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	assert_true(done <= total);
	return 0;
}

static struct tally read_samples(int fd, uint64_t lost)
{
	struct tally tally = { .lost = lost };
	const struct spool_visitor visitor = {
		{ check_record, &tally }, count_damage, check_progress, &tally, count_cut,
		.reads_ahead = true
	};

	assert_int_equal(spool_read(fd, &visitor), 0);
	return tally;
}

static void records_come_back_as_they_went_in(void **state)
{
	/* Enough to fill frames, their dictionaries and the reader's window several times. */
	const uint64_t count = 200000;
	off_t end;
	const int fd = write_samples(0, 1, count, &end);

	(void)state;
	assert_int_equal(spool_version(fd), SPOOL_VERSION);
	assert_int_equal(read_samples(fd, 0).records, count);
	close(fd);
}

static void a_spool_cut_at_any_length_gives_its_whole_frames(void **state)
{
	off_t ends[FRAMES];
	const int fd = write_samples(0, FRAMES, RECORDS_PER_FRAME, ends);
	uint64_t whole = FRAMES;

	(void)state;
	for (off_t size = ends[FRAMES - 1]; size >= 0; size--) {
		assert_int_equal(ftruncate(fd, size), 0);
		whole -= whole && size < ends[whole - 1];

		const struct tally tally = read_samples(fd, 0);

		assert_int_equal(tally.records, whole * RECORDS_PER_FRAME);
		assert_int_equal(tally.damaged, 0);
		assert_int_equal(tally.cut_off,
				 size > (whole ? ends[whole - 1] : SPOOL_HEADER_SIZE));
	}
	close(fd);
}

static void flip(int fd, off_t offset, unsigned char bits)
{
	unsigned char byte = 0;

	assert_int_equal(pread(fd, &byte, 1, offset), 1);
	byte ^= bits;
	assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static void damage_to_any_byte_costs_its_frame_and_is_counted(void **state)
{
	off_t ends[FRAMES];
	const int fd = write_samples(0, FRAMES, RECORDS_PER_FRAME, ends);
	unsigned int frame = 0;

	(void)state;
	for (off_t offset = 0; offset < ends[FRAMES - 1]; offset++) {
		const bool in_header = offset < SPOOL_HEADER_SIZE;

		frame += offset == ends[frame];
		flip(fd, offset, 0xff);

		const struct tally tally = read_samples(fd, in_header ? 0 : 1U << frame);

		assert_int_equal(tally.records, (FRAMES - !in_header) * RECORDS_PER_FRAME);
		assert_int_equal(tally.damaged + tally.cut_off, 1);
		assert_true(!tally.cut_off || frame == FRAMES - 1);
		if (in_header) {
			assert_int_equal(spool_version(fd), -EILSEQ);
			assert_int_equal(spool_version_of_frames(fd), SPOOL_VERSION);
		}
		flip(fd, offset, 0xff);
	}
	close(fd);
}

static void any_set_of_damaged_frames_is_counted(void **state)
{
	off_t ends[FRAMES];
	const int fd = write_samples(0, FRAMES, RECORDS_PER_FRAME, ends);
	uint64_t lost = 0;

	(void)state;
	/* A Gray code, which reaches every set by changing one frame at a time. */
	for (unsigned int step = 1; step < 1U << FRAMES; step++) {
		const int frame = __builtin_ctz(step);

		flip(fd, ends[frame] - 1, 1);
		lost ^= 1U << frame;

		const struct tally tally = read_samples(fd, lost);

		assert_int_equal(tally.damaged, __builtin_popcountll(lost));
		assert_int_equal(tally.records, (FRAMES - tally.damaged) * RECORDS_PER_FRAME);
	}
	close(fd);
}

static void a_frame_is_found_after_any_length_of_damage(void **state)
{
	const off_t window = 2 * ZSTD_COMPRESSBOUND(FRAME_SIZE_MAX);
	unsigned char frame[4096];
	off_t end;
	const int fd = write_samples(0, 1, RECORDS_PER_FRAME, &end);
	const ssize_t size = pread(fd, frame, sizeof(frame), SPOOL_HEADER_SIZE);

	(void)state;
	/* The magic number lies across the end of the reader's window. */
	for (off_t length = window - 8; length < window + 8; length++) {
		assert_int_equal(ftruncate(fd, SPOOL_HEADER_SIZE), 0);
		assert_int_equal(pwrite(fd, frame, (size_t)size, SPOOL_HEADER_SIZE + length), size);

		const struct tally tally = read_samples(fd, 0);

		assert_int_equal(tally.records, RECORDS_PER_FRAME);
		assert_int_equal(tally.damaged, 1);
	}
	close(fd);
}

static bool carry_on(void *context, enum convert_stage stage, double fraction)
{
	(void)context;
	return stage == CONVERT_LINKING || fraction <= 1;
}

static void nonsense_with_good_checksums_converts(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 40; round++) {
		off_t end;
		const int fd = write_samples(round * 2000, 1, 2000, &end);
		sqlite3 *db;

		assert_int_equal(sqlite_descriptor_open_temporary(&db), 0);
		assert_int_equal(
			convert_spool(fd, db, &(struct convert_progress){ carry_on, NULL }), 0);
		assert_int_equal(sqlite3_close(db), SQLITE_OK);
		close(fd);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_back_as_they_went_in),
		cmocka_unit_test(a_spool_cut_at_any_length_gives_its_whole_frames),
		cmocka_unit_test(damage_to_any_byte_costs_its_frame_and_is_counted),
		cmocka_unit_test(any_set_of_damaged_frames_is_counted),
		cmocka_unit_test(a_frame_is_found_after_any_length_of_damage),
		cmocka_unit_test(nonsense_with_good_checksums_converts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
