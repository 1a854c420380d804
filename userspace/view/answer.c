/* What `gtrace why` says, and what lay behind the worst instance of each cause. */
#include <inttypes.h>
#include <stdlib.h>

#include "userspace/report/json.h"
#include "userspace/view/draft.h"
#include "userspace/why/print.h"
#include "userspace/why/subjects.h"
#include "userspace/why/wording.h"

/* A cause with less than a hundredth of the time is no stall. */
#define SLIGHTEST_PART 100

/* The page shows this part of a stall's length to either side of it. */
#define MARGIN_PART 5

static bool is_stall(const struct subject *subject, const struct finding *finding)
{
	return !subject_is_healthy(subject) &&
	       finding->ns >= subject->answer.findings.ns / SLIGHTEST_PART;
}

/* The main culprit of a whole cause need not be that of its worst instance. */
static const struct culprit *worst_culprit(struct inquiry *inquiry, const struct subject *subject,
					   const struct finding *finding, struct answer *scratch)
{
	const struct window window = { finding->worst.start, finding->worst.end };

	*scratch = (struct answer){ 0 };
	if (is_stall(subject, finding) && finding->count > 1)
		(subject->kind == SUBJECT_GPU ? why_gpu : why_thread)(&inquiry->evidence,
								      subject->id, window, scratch);
	for (size_t i = 0; i < scratch->findings.count; i++) {
		if (scratch->findings.causes[i].cause == finding->cause)
			return &scratch->findings.causes[i].culprits[0];
	}
	return &finding->culprits[0];
}

static void write_chain(struct inquiry *inquiry, struct output *json, const struct chain *chain)
{
	output_printf(json, ", \"chain\": [");
	for (size_t i = 0; i < chain->length; i++) {
		const struct link *const link = &chain->links[i];

		output_printf(json, "%s{\"thread_id\": %" PRId64, i ? ", " : "", link->thread);
		json_text_member(json, "call", inquiry_name(inquiry, link->name));
		json_text_member(json, "site", wording_site(inquiry, link->stack));
		output_printf(json, "}");
	}
	output_printf(json, "]");
}

static int write_stall(struct draft *draft, struct inquiry *inquiry, const struct finding *finding,
		       const struct culprit *culprit)
{
	struct output *const json = &draft->json;
	const struct chain chain = wording_chain(culprit);
	const int64_t stack = culprit->blame.stack ?: VALUE_NONE;

	output_printf(json, "{\"ns\": %" PRId64, finding->worst.ns);
	json_text_member(json, "usual_site",
			 wording_site(inquiry, finding->culprits[0].blame.stack));
	json_text_member(json, "detail", wording_detail(inquiry, culprit));
	json_text_member(json, "site", wording_site(inquiry, culprit->blame.stack));
	json_text_member(json, "advice", wording_advice(inquiry, culprit));
	draft_value(draft, "stack", stack);
	write_chain(inquiry, json, &chain);
	output_printf(json, "}");
	return mentions_add(&draft->stacks, stack);
}

static int write_stalls(struct draft *draft, struct inquiry *inquiry)
{
	struct answer *const scratch = malloc(sizeof(*scratch));
	int err = 0;

	if (!scratch)
		return draft_out_of_memory();
	output_printf(&draft->json, ", \"stalls\": [");
	for (const struct subject *subject = inquiry->subjects; subject; subject = subject->next) {
		output_printf(&draft->json, "[");
		for (size_t i = 0; !err && i < subject->answer.findings.count; i++) {
			const struct finding *const finding = &subject->answer.findings.causes[i];

			output_printf(&draft->json, "%s", i ? ", " : "");
			err = write_stall(draft, inquiry, finding,
					  worst_culprit(inquiry, subject, finding, scratch));
		}
		output_printf(&draft->json, "]%s", subject->next ? ", " : "");
	}
	output_printf(&draft->json, "]");
	free(scratch);
	return err;
}

static void keep_stall(struct lanes *lanes, const struct subject *subject, size_t place)
{
	const struct finding *const finding = &subject->answer.findings.causes[place];
	const struct stretch *const worst = &finding->worst;
	const int64_t margin = (worst->end - worst->start) / MARGIN_PART;

	if (place < subject->answer.findings.count && is_stall(subject, finding))
		lanes_keep(lanes, worst->start - margin, worst->end + margin);
}

static bool is_straggler(const struct inquiry *inquiry, const struct subject *subject)
{
	const struct ranks *const ranks = &inquiry->straggler.ranks;

	return ranks->straggling == STRAGGLING_CLEAR && subject->thread == ranks->least->thread;
}

/* The straggler's come first, and then each subject's largest cause before any one's second. */
static void keep_stalls(struct lanes *lanes, const struct inquiry *inquiry)
{
	for (size_t turn = 0; turn < 2 * CAUSES; turn++) {
		for (const struct subject *each = inquiry->subjects; each; each = each->next) {
			if (is_straggler(inquiry, each) == (turn < CAUSES))
				keep_stall(lanes, each, turn % CAUSES);
		}
	}
}

int answer_write(struct draft *draft)
{
	const struct question usual = { 0 };
	struct inquiry inquiry;

	inquiry_open(&inquiry, draft->reader);
	/* With nothing to explain there is still a page. */
	(void)subjects_add(&inquiry, &usual);
	output_printf(&draft->json, ", \"why\": ");
	print_why_json(&inquiry, &draft->json);
	keep_stalls(&draft->lanes, &inquiry);

	int err = write_stalls(draft, &inquiry);

	if (!err)
		err = reader_check(draft->reader, inquiry.store.error);
	inquiry_close(&inquiry);
	return err;
}
