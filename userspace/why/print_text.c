#include "userspace/why/print.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/utf8.h"
#include "userspace/report/display.h"
#include "userspace/report/units.h"
#include "userspace/why/differences.h"
#include "userspace/why/wording.h"

/* With these an answer fits one screen. Shares are in percent. */
#define FULL_CAUSES_MAX    3
#define FULL_FROM_SHARE    10
#define LISTED_FROM_SHARE  1
#define CULPRIT_FROM_SHARE 10
#define SOLE_CULPRIT_SHARE 80
#define DIFFERENCES_MAX    3
#define LISTED_GPUS_MAX    8

#define HEAD_WIDTH     34
#define INDENT_WIDTH   8
#define WIDEST_LINE    160
#define NARROWEST_TEXT 30

struct page {
	struct inquiry *inquiry;
	struct output *output;
	size_t full_causes_max;
};

static double share(int64_t part, int64_t whole)
{
	return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

static const char *duration(struct page *page, int64_t ns)
{
	return inquiry_printf(page->inquiry, "%s", units_duration((double)ns).text);
}

/* Prints any bytes as text, from `column` on. What does not fit goes on at that column. */
static void print_wrapped(struct page *page, size_t column, enum style style, const char *text)
{
	const size_t width = MIN(page->output->width, WIDEST_LINE);
	const size_t room = MAX(width - MIN(column, width), NARROWEST_TEXT);
	char *const printable = utf8_printable(text);

	if (!printable)
		store_fail(&page->inquiry->store, -ENOMEM);
	for (const char *rest = printable; rest && *rest;) {
		size_t length = display_prefix(rest, room);
		const char *const space = rest[length] ? memrchr(rest, ' ', length + 1) : NULL;

		length = space && space > rest ? (size_t)(space - rest) : length;
		output_printf(page->output, "%*s", rest == printable ? 0 : (int)column, "");
		output_styled(page->output, style,
			      inquiry_printf(page->inquiry, "%.*s", (int)length, rest));
		output_printf(page->output, "\n");
		rest += length + (rest[length] == ' ');
	}
	free(printable);
}

static void print_field(struct page *page, const char *label, const char *text)
{
	output_printf(page->output, "%*s", INDENT_WIDTH, "");
	output_styled(page->output, STYLE_FAINT, inquiry_printf(page->inquiry, "%-8s", label));
	print_wrapped(page, 2 * INDENT_WIDTH, STYLE_PLAIN, text);
}

static const char *detail_with_site(struct page *page, const struct culprit *culprit)
{
	const char *const detail = wording_detail(page->inquiry, culprit);
	const char *const site = wording_site(page->inquiry, culprit->blame.stack);

	return site ? inquiry_printf(page->inquiry, "%s, at %s", detail, site) : detail;
}

/* The cause's time must not be taken for that of one culprit among many. */
static const char *describe_main_culprit(struct page *page, const struct finding *finding)
{
	const struct culprit *const culprit = &finding->culprits[0];
	const double percent = share(culprit->ns, finding->ns);
	const char *const detail = detail_with_site(page, culprit);

	return percent >= SOLE_CULPRIT_SHARE
		       ? detail
		       : inquiry_printf(page->inquiry, "%.0f%% of it: %s", percent, detail);
}

static void print_head(struct page *page, const char *figures, const char *cause, const char *text)
{
	output_printf(page->output, "  %-15s", figures);
	output_styled(page->output, STYLE_HEADING,
		      inquiry_printf(page->inquiry, "%-*s", *text ? HEAD_WIDTH - 17 : 0, cause));
	if (*text)
		print_wrapped(page, HEAD_WIDTH, STYLE_PLAIN, text);
	else
		output_printf(page->output, "\n");
}

static const char *figures_of(struct page *page, int64_t ns, int64_t total)
{
	return inquiry_printf(page->inquiry, "%3.0f%% %8s", share(ns, total), duration(page, ns));
}

/* Only the first link has its place: that is where the user sees the wait. */
static const char *describe_chain(struct page *page, const struct chain *chain)
{
	struct inquiry *const inquiry = page->inquiry;
	const char *text = wording_site(inquiry, chain->links[0].stack);

	text = text ? inquiry_printf(inquiry, "%s: ", text) : "";
	for (size_t i = 0; i < chain->length; i++) {
		const char *const call = inquiry_name(inquiry, chain->links[i].name);

		text = inquiry_printf(inquiry, "%s%s%s%s%s", text, i ? " <- " : "",
				      wording_thread(inquiry, chain->links[i].thread),
				      call ? " " : "", call ?: "");
	}
	return text;
}

static const char *describe_worst(struct page *page, const struct finding *finding)
{
	const struct stretch *const worst = &finding->worst;

	return inquiry_printf(page->inquiry, "%s, the worst of %s: --time %.6fs,%.6fs",
			      duration(page, worst->ns), units_count(finding->count).text,
			      (double)(MAX(worst->start, 0) / 1000) / 1e6,
			      (double)(MAX(worst->end, 0) / 1000 + 1) / 1e6);
}

static void print_evidence(struct page *page, const struct finding *finding, int64_t total)
{
	const struct chain chain = wording_chain(&finding->culprits[0]);

	if (chain.length > 1)
		print_field(page, "chain", describe_chain(page, &chain));
	for (size_t i = 1; i < finding->culprit_count; i++) {
		const struct culprit *const other = &finding->culprits[i];

		if (share(other->ns, total) >= CULPRIT_FROM_SHARE)
			print_field(page, "also",
				    inquiry_printf(page->inquiry, "%.0f%% of it: %s",
						   share(other->ns, finding->ns),
						   detail_with_site(page, other)));
	}
	print_field(page, "worst", describe_worst(page, finding));
	print_field(page, "try", wording_advice(page->inquiry, &finding->culprits[0]));
}

static void print_findings(struct page *page, const struct findings *findings)
{
	int64_t rest = findings->ns;
	size_t i = 0;

	for (; i < findings->count; i++) {
		const struct finding *const finding = &findings->causes[i];
		const double percent = share(finding->ns, findings->ns);

		if (percent < LISTED_FROM_SHARE)
			break;
		print_head(page, figures_of(page, finding->ns, findings->ns),
			   cause_name(finding->cause), describe_main_culprit(page, finding));
		if (i < page->full_causes_max && percent >= FULL_FROM_SHARE)
			print_evidence(page, finding, findings->ns);
		rest -= finding->ns;
	}
	if (i < findings->count)
		print_head(page, figures_of(page, rest, findings->ns),
			   inquiry_printf(page->inquiry, "%zu more", findings->count - i), "");
}

static void print_differences(struct page *page, const struct instances *instances)
{
	struct difference differences[CAUSES];
	const size_t count = differences_find(instances, differences);

	if (!count) {
		if (instances->count > 1)
			output_printf(page->output,
				      "\nNo instance is much slower than the median.\n");
		return;
	}

	const int64_t mean = instances->slow.ns / instances->slow_count;

	output_printf(page->output, "\n");
	print_wrapped(page, 0, STYLE_TITLE,
		      inquiry_printf(page->inquiry,
				     "The slowest %s took %s%s; the longest began at %.6fs",
				     units_count(instances->slow_count).text, duration(page, mean),
				     instances->slow_count > 1 ? " each" : "",
				     (double)instances->longest_start / 1e9));
	for (size_t i = 0; i < MIN(count, DIFFERENCES_MAX); i++) {
		const struct finding *const finding = differences[i].finding;

		if (i && share(differences[i].extra_ns, mean) < LISTED_FROM_SHARE)
			break;
		print_head(page,
			   inquiry_printf(page->inquiry, "%13s",
					  inquiry_printf(page->inquiry, "+%s",
							 duration(page, differences[i].extra_ns))),
			   cause_name(finding->cause), describe_main_culprit(page, finding));
	}
}

static const char *title_of(struct page *page, const struct subject *subject)
{
	struct inquiry *const inquiry = page->inquiry;
	const struct answer *const answer = &subject->answer;
	const char *const total = duration(page, answer->findings.ns);
	const int64_t window = subject_window_ns(subject);

	if (!window)
		return inquiry_printf(inquiry, "%s has no time in that stretch", subject->name);
	switch (subject->kind) {
	case SUBJECT_GPU:
		return inquiry_printf(inquiry, "%s was idle for %s of %s (%.0f%%)%s", subject->name,
				      total, duration(page, window),
				      share(answer->findings.ns, window),
				      subject_is_healthy(subject) ? ": nothing held it up" : "");
	case SUBJECT_RANGE:
		return inquiry_printf(inquiry, "%s took %s in %s instance%s, with a median of %s",
				      subject->name, total,
				      units_count(answer->instances.count).text,
				      answer->instances.count == 1 ? "" : "s",
				      duration(page, answer->instances.median_ns));
	case SUBJECT_FUNCTION:
		return inquiry_printf(inquiry, "%s took about %s", subject->name, total);
	default:
		return inquiry_printf(inquiry, "%s took %s", subject->name, total);
	}
}

static const char *title_with_rank(struct page *page, const struct subject *subject)
{
	const int64_t rank = inquiry_identify(page->inquiry, subject->thread).rank;
	const char *const title = title_of(page, subject);

	return rank >= 0 && page->inquiry->straggler.verdict
		       ? inquiry_printf(page->inquiry, "Rank %" PRId64 ": %s", rank, title)
		       : title;
}

static void print_subject(struct page *page, const struct subject *subject)
{
	const struct answer *const answer = &subject->answer;

	print_wrapped(page, 0, STYLE_TITLE, title_with_rank(page, subject));
	if (subject_is_healthy(subject))
		return;
	print_findings(page, &answer->findings);
	for (enum note note = 0; note < NOTES; note++) {
		if (share(answer->notes[note].ns, answer->findings.ns) < LISTED_FROM_SHARE)
			continue;
		output_styled(page->output, STYLE_WARNING, "  Note: ");
		print_wrapped(page, INDENT_WIDTH, STYLE_PLAIN,
			      wording_note(page->inquiry, note, &answer->notes[note]));
	}
	print_differences(page, &answer->instances);
}

static size_t count_gpus(const struct inquiry *inquiry)
{
	size_t count = 0;

	for (const struct subject *subject = inquiry->subjects; subject; subject = subject->next)
		count += subject->kind == SUBJECT_GPU;
	return count;
}

/* Of a cluster's GPUs, the two that differ most stand for all. */
static bool shows_only_extremes(const struct inquiry *inquiry)
{
	const struct ranks *const ranks = &inquiry->straggler.ranks;

	return count_gpus(inquiry) > LISTED_GPUS_MAX && ranks->straggling != STRAGGLING_UNKNOWN &&
	       ranks->least->gpu != RANK_UNKNOWN &&
	       filter_has_all_threads(reader_filter(inquiry->reader));
}

void print_why_text(struct inquiry *inquiry, struct output *output)
{
	struct page page = { inquiry, output, inquiry->subjects->next ? 1 : FULL_CAUSES_MAX };
	const struct ranks *const ranks = &inquiry->straggler.ranks;
	const bool is_brief = shows_only_extremes(inquiry);
	const char *separator = "";

	if (inquiry->straggler.verdict) {
		print_wrapped(&page, 0, STYLE_TITLE, inquiry->straggler.verdict);
		separator = "\n";
	}
	for (const struct subject *subject = inquiry->subjects; subject; subject = subject->next) {
		if (is_brief && subject->id != ranks->least->gpu && subject->id != ranks->most->gpu)
			continue;
		output_printf(output, "%s", separator);
		print_subject(&page, subject);
		separator = "\n";
	}
	if (is_brief)
		output_printf(
			output,
			"\nOf %zu GPUs, these waited least and most; --rank or --gpu shows others.\n",
			count_gpus(inquiry));
}
