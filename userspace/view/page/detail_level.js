// The line under the timeline that says whether events were merged, and how to get them.

// More would make a page that is slow to open.
const WHOLE_EVENTS_MAX = 2e6;

/**
 * @param {Events} events
 * @param {Viewport} view
 */
function fitsWhole(events, {from, to}) {
  let total = 0;
  for (const lane of events.lanes) {
    const [first, limit] = events.between(lane, from, to);
    for (let event = first; event < limit; event++) total += events.count[event];
    if (total > WHOLE_EVENTS_MAX) return false;
  }
  return true;
}

/**
 * @param {number} from
 * @param {number} to
 */
function makeRemedy(from, to) {
  return make(
      "span", "To see each, make the page again with ", make("code", formatWindow(from, to)));
}

/**
 * @param {Events} events
 * @param {Viewport} view
 * @param {boolean} showsCrowds
 */
function showDetailLevel(events, view, showsCrowds) {
  const line = byId("detail-level");
  if (events.total === events.length) {
    fill(line, events.total > 1 && `All ${formatCount(events.total)} events are here.`);
    return;
  }
  fill(
      line,
      make(
          "b",
          showsCrowds ? "Some events on the screen are merged. " :
                        "All events on the screen are whole. "),
      showsCrowds &&
          (fitsWhole(events, view) ? makeRemedy(view.from, view.to) :
                                     "Zoom in to learn the flag that gives a stretch whole."),
      make("br"),
      `To keep the page small, ${formatCount(events.total)} events are held as ` +
          `${formatCount(events.length)}. Short ones are merged, except around the worst stalls ` +
          "while there is room. The other sections count every event.");
}
