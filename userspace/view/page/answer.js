// The answer: how busy each GPU was, and the stalls by cause, as `gtrace why` tells them.

// These are shares, as in userspace/why/print_text.c.
const LISTED_FROM = 0.01;
const ADVISED_FROM = 0.1;
const SOLE_CULPRIT_FROM = 0.8;

// Further ones would push the timeline far down.
const GPUS_SHOWN = 8;
const SUBJECTS_SHOWN = 3;

/**
 * @param {[string, number, string][]} parts each with a colour, a size and a name
 * @param {number} whole
 */
function makeShares(parts, whole) {
  return make("div.shares", ...parts.map(([colour, size, name]) => {
    const part = make("span");
    Object.assign(part.style, {background: colour, width: formatShare(size, whole, 2)});
    part.title = `${name}: ${formatDuration(size)}`;
    return part;
  }));
}

/**
 * A report's rows, by their columns' keys.
 * @param {Trace} trace
 * @param {string} name
 */
function reportRows(trace, name) {
  const {columns, rows} = trace.data.summaries.find(each => each.name === name) ?? {};
  return (rows ?? [])
      .map(({cells}) => Object.fromEntries(cells.map(({value}, at) => [columns?.[at].key, value])));
}

/**
 * @param {Trace} trace
 * @param {Record<string, any>} row of the report `gpus`
 */
function makeGpu(trace, {gpu_id, host, span_ns, busy_ns, idle_ns, unknown_ns}) {
  // Not green, which just below is idle time whose cause is `cpu`.
  /** @type {[string, number, string][]} */
  const parts = [["var(--accent)", busy_ns, "busy"], ["var(--unknown)", unknown_ns, "unknown"]];
  const name = make("span.faint", `\u00b7 ${trace.gpuName(gpu_id)}`, host && ` on ${host}`);
  const times = `${formatDuration(busy_ns)} busy, ${formatDuration(idle_ns)} idle`;
  return make(
      "div.card.gpu", make("p", make("b.used", formatShare(busy_ns, span_ns)), "busy ", name),
      makeShares(parts, span_ns),
      make("p.faint", times, unknown_ns > 0 && `, ${formatDuration(unknown_ns)} unknown`));
}

/**
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} cards
 * @param {number} shown
 * @param {string} plural
 */
function fillSome(parent, cards, shown, plural) {
  const showAll = () => void fill(parent, ...cards);
  fill(
      parent, ...cards.slice(0, shown),
      cards.length > shown &&
          makeButton("button.link.more", showAll, `Show all ${cards.length} ${plural}`));
}

/** @param {Subject} subject */
function subjectTitle({name, gpu_id, total_ns, window_ns, healthy}) {
  if (!window_ns) return `${name} has no time in this stretch`;
  if (gpu_id === undefined) return `${name} took ${formatDuration(total_ns)}`;
  return `${name} was idle for ${formatDuration(total_ns)} of ${formatDuration(window_ns)} ` +
      `(${formatShare(total_ns, window_ns)})${healthy ? ": nothing held it up" : ""}`;
}

/**
 * @param {Timeline} timeline
 * @param {Finding} finding
 */
function makeCause(timeline, finding) {
  const {subject, cause, stall} = finding;
  const isSole = cause.culprits[0].ns >= SOLE_CULPRIT_FROM * cause.ns;
  return makeButton(
      "button.cause", () => timeline.showFinding(finding),
      make("b.figure", formatShare(cause.ns, subject.total_ns)),
      make("span.figure", formatDuration(cause.ns)),
      make("b", makeSwatch(causeColour(cause.cause)), cause.cause),
      make(
          "span", !isSole && `${formatShare(cause.culprits[0].ns, cause.ns)} of it: `, cause.detail,
          stall.usual_site && `, at ${stall.usual_site}`,
          cause.ns >= ADVISED_FROM * subject.total_ns && make("span.advice.faint", cause.advice)),
      make("span.link", `worst: ${formatDuration(stall.ns)} \u2192`));
}

/**
 * @param {Timeline} timeline
 * @param {Subject} subject
 * @param {Stall[]} stalls
 */
function makeSubject(timeline, subject, stalls) {
  const {total_ns, healthy} = subject;
  const isOfRank = !!timeline.trace.data.why.straggler && subject.rank !== null;
  const causes = healthy ? [] : subject.causes;
  const listed = causes.filter(cause => cause.ns >= LISTED_FROM * total_ns);
  const rest = causes.slice(listed.length);
  const notes = subject.notes.filter(note => !healthy && note.ns >= LISTED_FROM * total_ns);
  const shares = makeShares(causes.map(({cause, ns}) => [causeColour(cause), ns, cause]), total_ns);
  return make(
      "details.card.subject",
      make(
          "summary", causes.length > 0 && shares,
          make("h2", isOfRank && `Rank ${subject.rank}: `, subjectTitle(subject))),
      ...listed.map((cause, at) => makeCause(timeline, {subject, cause, stall: stalls[at]})),
      rest.length > 0 &&
          make(
              "p.faint", "Under 1% each: ",
              rest.map(({cause, ns}) => `${cause} ${formatDuration(ns)}`).join(", ")),
      ...notes.map(note => make("p.warning", make("b", "Note: "), note.message)));
}

/** @param {Timeline} timeline */
function showAnswer(timeline) {
  const {trace} = timeline;
  const {why: {subjects, straggler}, stalls} = trace.data;
  /** @param {number} at */
  const weigh = at =>
      straggler?.found && subjects[at].rank === straggler.rank ? 1e18 : subjects[at].total_ns;
  const worstFirst = [...subjects.keys()].sort((one, other) => weigh(other) - weigh(one));
  const cards = worstFirst.map(at => makeSubject(timeline, subjects[at], stalls[at]));
  cards[0]?.setAttribute("open", "");
  const gpus = reportRows(trace, "gpus").map(row => makeGpu(trace, row));
  fillSome(byId("gpus"), gpus, GPUS_SHOWN, "GPUs");
  byId("spin-note").hidden = !subjects.some(
      ({gpu_id, causes}) =>
          gpu_id !== undefined && causes.some(each => each.cause === "collective"));
  fillSome(byId("answer"), cards, SUBJECTS_SHOWN, "answers");
}
