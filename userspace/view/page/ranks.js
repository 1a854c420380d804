// The straggler, and how long each rank waited for the others.

/**
 * @param {Timeline} timeline
 * @param {Record<string, any>} row of the report `ranks`
 * @param {number} longest
 */
function makeWait(timeline, {rank, pid, waited_ns}, longest) {
  const {trace} = timeline;
  const isLate = rank === trace.data.why.straggler?.rank;
  const show = () => {
    const thread = trace.data.threads.find(
        ({tid, thread_id}) => tid === pid && trace.processOf(thread_id)?.rank === rank);
    if (thread) timeline.showThread(thread.thread_id);
  };
  return makeButton(
      "button.wait", show, make(isLate ? "b.link" : "span.link", `rank ${rank}`),
      make("span.faint", ` waited ${formatDuration(waited_ns)}`),
      makeShares([[causeColour("collective"), waited_ns, "in collectives"]], longest));
}

/** @param {Timeline} timeline */
function showStraggler(timeline) {
  const {straggler} = timeline.trace.data.why;
  if (!straggler) return;
  const rows = reportRows(timeline.trace, "ranks").filter(row => row.waited_ns !== null);
  const longest = Math.max(...rows.map(row => row.waited_ns));
  const card = fill(
      byId("straggler"), make(straggler.found ? "h2" : "p", straggler.detail),
      make("div.waits", ...rows.map(row => makeWait(timeline, row, longest))));
  card.classList.toggle("even", !straggler.found);
  card.hidden = false;
}
