#include "userspace/why/print.h"

#include <inttypes.h>

#include "userspace/report/json.h"
#include "userspace/why/differences.h"
#include "userspace/why/wording.h"

static const char *const kinds[] = {
	[SUBJECT_GPU] = "gpu",
	[SUBJECT_THREAD] = "thread",
	[SUBJECT_RANGE] = "range",
	[SUBJECT_FUNCTION] = "function",
};

static void print_id(struct output *output, const char *key, int64_t id)
{
	if (id < 0)
		json_text_member(output, key, NULL);
	else
		json_number_member(output, key, id);
}

static void print_identity(struct inquiry *inquiry, struct output *output, int64_t thread)
{
	const struct identity who = inquiry_identify(inquiry, thread);

	print_id(output, "process_id", who.process_id);
	print_id(output, "thread_id", who.thread_id);
	print_id(output, "pid", who.pid);
	print_id(output, "tid", who.tid);
	json_text_member(output, "comm", who.comm);
	json_text_member(output, "label", who.label);
	print_id(output, "rank", who.rank);
	json_text_member(output, "host", who.host);
}

static void print_site(struct inquiry *inquiry, struct output *output, int64_t stack)
{
	const struct place *const site = inquiry_site(inquiry, stack);

	output_printf(output, ", \"site\": %s", site ? "" : "null");
	if (site)
		json_frame(output, site);
}

static void print_chain(struct inquiry *inquiry, struct output *output,
			const struct culprit *culprit)
{
	const struct chain chain = wording_chain(culprit);

	output_printf(output, ",\n       \"chain\": [");
	for (size_t i = 0; i < chain.length; i++) {
		const char *const call = inquiry_name(inquiry, chain.links[i].name);

		output_printf(output, "%s{\"call\": %s", i ? ", " : "", call ? "" : "null");
		if (call)
			json_string(output, call);
		print_identity(inquiry, output, chain.links[i].thread);
		print_site(inquiry, output, chain.links[i].stack);
		output_printf(output, "}");
	}
	output_printf(output, "]");
}

static void print_culprit(struct inquiry *inquiry, struct output *output,
			  const struct culprit *culprit)
{
	const struct blame *const blame = &culprit->blame;

	json_text_member(output, "root_cause", cause_name(reason_cause(blame->reason)));
	json_text_member(output, "detail", wording_detail(inquiry, culprit));
	print_identity(inquiry, output, blame->thread);
	json_text_member(output, "call", inquiry_name(inquiry, blame->name));
	json_text_member(output, "path", inquiry_path(inquiry, blame->file));
	print_site(inquiry, output, blame->stack);
}

static void print_culprits(struct inquiry *inquiry, struct output *output,
			   const struct finding *finding)
{
	output_printf(output, ",\n       \"culprits\": [");
	for (size_t i = 0; i < finding->culprit_count; i++) {
		const struct culprit *const culprit = &finding->culprits[i];

		output_printf(output, "%s{\"ns\": %" PRId64, i ? ", " : "", culprit->ns);
		json_number_member(output, "threads", culprit->thread_count);
		print_culprit(inquiry, output, culprit);
		output_printf(output, "}");
	}
	output_printf(output, "]");
}

/* Leaves the object open. */
static void print_finding(struct inquiry *inquiry, struct output *output,
			  const struct finding *finding, bool needs_advice)
{
	const struct culprit *const culprit = &finding->culprits[0];

	output_printf(output, "\n      {\"cause\": \"%s\"", cause_name(finding->cause));
	json_number_member(output, "ns", finding->ns);
	json_number_member(output, "count", finding->count);
	json_number_member(output, "worst_start_ns", finding->worst.start);
	json_number_member(output, "worst_end_ns", finding->worst.end);
	print_culprit(inquiry, output, culprit);
	json_text_member(output, "advice",
			 needs_advice ? wording_advice(inquiry, culprit) : "None needed.");
	output_printf(output, ",\n       \"stack\": ");
	json_stack(output, inquiry_stack(inquiry, culprit->blame.stack));
	print_chain(inquiry, output, culprit);
	print_culprits(inquiry, output, finding);
}

static void print_notes(struct inquiry *inquiry, struct output *output, const struct answer *answer)
{
	const char *separator = "";

	output_printf(output, ",\n    \"notes\": [");
	for (enum note note = 0; note < NOTES; note++) {
		const struct note_total *const total = &answer->notes[note];

		if (!total->count)
			continue;
		output_printf(output, "%s\n      {\"code\": \"%s\"", separator,
			      wording_note_code(note));
		json_number_member(output, "count", total->count);
		json_number_member(output, "ns", total->ns);
		json_text_member(output, "message", wording_note(inquiry, note, total));
		output_printf(output, "}");
		separator = ",";
	}
	output_printf(output, "]");
}

static void print_instances(struct inquiry *inquiry, struct output *output,
			    const struct instances *instances)
{
	struct difference differences[CAUSES];
	const size_t count = differences_find(instances, differences);

	json_number_member(output, "instances", instances->count);
	json_number_member(output, "median_ns", instances->median_ns);
	json_number_member(output, "max_ns", instances->longest_ns);
	json_number_member(output, "max_start_ns", instances->longest_start);
	output_printf(output, ",\n    \"slowest\": {\"count\": %" PRId64, instances->slow_count);
	print_id(output, "mean_ns",
		 instances->slow_count ? instances->slow.ns / instances->slow_count : -1);
	output_printf(output, ", \"causes\": [");
	for (size_t i = 0; i < count; i++) {
		output_printf(output, "%s", i ? "," : "");
		print_finding(inquiry, output, differences[i].finding, true);
		json_number_member(output, "extra_ns", differences[i].extra_ns);
		output_printf(output, "}");
	}
	output_printf(output, "]}");
}

static void print_subject(struct inquiry *inquiry, struct output *output,
			  const struct subject *subject)
{
	const struct answer *const answer = &subject->answer;
	const bool is_healthy = subject_is_healthy(subject);

	output_printf(output, "\n  {\"kind\": \"%s\"", kinds[subject->kind]);
	json_text_member(output, "name", subject->name);
	if (subject->kind == SUBJECT_GPU) {
		const struct identity user = inquiry_identify(inquiry, subject->thread);

		json_number_member(output, "gpu_id", subject->id);
		print_id(output, "rank", user.rank);
		json_text_member(output, "host", user.host);
	}
	if (subject->kind == SUBJECT_THREAD)
		print_identity(inquiry, output, subject->id);
	json_number_member(output, "window_ns", subject_window_ns(subject));
	json_number_member(output, "total_ns", answer->findings.ns);
	output_printf(output, ", \"healthy\": %s,\n    \"causes\": [",
		      is_healthy ? "true" : "false");
	for (size_t i = 0; i < answer->findings.count; i++) {
		output_printf(output, "%s", i ? "," : "");
		print_finding(inquiry, output, &answer->findings.causes[i], !is_healthy);
		output_printf(output, "}");
	}
	output_printf(output, "]");
	print_notes(inquiry, output, answer);
	if (subject->kind == SUBJECT_RANGE)
		print_instances(inquiry, output, &answer->instances);
	output_printf(output, "}");
}

static void print_straggler(struct inquiry *inquiry, struct output *output)
{
	const struct ranks *const ranks = &inquiry->straggler.ranks;
	const bool is_clear = ranks->straggling == STRAGGLING_CLEAR;

	output_printf(output, ",\n\"straggler\": {\"found\": %s", is_clear ? "true" : "false");
	json_text_member(output, "detail", inquiry->straggler.verdict);
	print_identity(inquiry, output, is_clear ? ranks->least->thread : 0);
	print_id(output, "waited_ns", is_clear ? ranks->least->waited_ns : -1);
	print_id(output, "usual_ns", is_clear ? ranks->usual_ns : -1);
	json_number_member(output, "start_ns", ranks->span.start);
	json_number_member(output, "end_ns", ranks->span.end);
	output_printf(output, "}");
}

void print_why_json(struct inquiry *inquiry, struct output *output)
{
	output_printf(output, "{\"subjects\": [");
	for (const struct subject *subject = inquiry->subjects; subject; subject = subject->next) {
		print_subject(inquiry, output, subject);
		output_printf(output, "%s", subject->next ? "," : "");
	}
	output_printf(output, "\n]");
	if (inquiry->straggler.verdict)
		print_straggler(inquiry, output);
	output_printf(output, "}\n");
}
