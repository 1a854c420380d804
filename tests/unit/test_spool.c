/* The spool gives back what it was given, and as much as it can of a file that was harmed. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "correlate/convert.h"
#include "correlate/spool.h"
#include "correlate/spool_format.h"
#include "tests/unit/unit.h"

#define FRAMES            8
#define RECORDS_PER_FRAME 50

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
	uint64_t records;
	uint64_t damaged;
};

static int check_record(void *context, const struct record *record)
{
	struct tally *const tally = context;

	assert_is_sample(record, tally->records++ + tally->damaged * RECORDS_PER_FRAME);
	return 0;
}

static int count_damage(void *context, uint64_t frames)
{
	((struct tally *)context)->damaged += frames;
	return 0;
}

static int check_progress(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	assert_true(done <= total);
	return 0;
}

static struct tally read_samples(int fd)
{
	struct tally tally = { 0 };
	const struct spool_visitor visitor = {
		{ check_record, &tally }, count_damage, check_progress, &tally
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
	assert_int_equal(spool_version(fd), 1);
	assert_int_equal(read_samples(fd).records, count);
	close(fd);
}

static void a_cut_spool_gives_its_whole_frames(void **state)
{
	off_t ends[FRAMES];
	const int fd = write_samples(0, FRAMES, RECORDS_PER_FRAME, ends);
	uint64_t whole = FRAMES;

	(void)state;
	for (off_t size = ends[FRAMES - 1]; size >= SPOOL_HEADER_SIZE; size -= 23) {
		assert_int_equal(ftruncate(fd, size), 0);
		whole -= whole && size < ends[whole - 1];

		const struct tally tally = read_samples(fd);

		assert_int_equal(tally.records, whole * RECORDS_PER_FRAME);
		assert_int_equal(tally.damaged, 0);
	}
	close(fd);
}

static void flip(int fd, off_t offset)
{
	unsigned char byte = 0;

	assert_int_equal(pread(fd, &byte, 1, offset), 1);
	byte ^= 0xff;
	assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static void damage_costs_one_frame(void **state)
{
	off_t ends[FRAMES];
	const int fd = write_samples(0, FRAMES, RECORDS_PER_FRAME, ends);

	(void)state;
	for (off_t offset = SPOOL_HEADER_SIZE; offset < ends[FRAMES - 2]; offset += 19) {
		flip(fd, offset);

		const struct tally tally = read_samples(fd);

		assert_int_equal(tally.records, (FRAMES - 1) * RECORDS_PER_FRAME);
		assert_int_equal(tally.damaged, 1);
		flip(fd, offset);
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

		assert_int_equal(sqlite3_open(":memory:", &db), SQLITE_OK);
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
		cmocka_unit_test(a_cut_spool_gives_its_whole_frames),
		cmocka_unit_test(damage_costs_one_frame),
		cmocka_unit_test(nonsense_with_good_checksums_converts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
