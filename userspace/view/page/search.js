// Finding events by their name or their detail, such as a file's path.

class Search {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.isActive = false;
    this.found = new Uint8Array(trace.events.length);
    this.count = 0;
  }

  /** @param {string} text */
  set(text) {
    const {events, data} = this.trace;
    const wanted = text.toLowerCase();
    const ids = new Set();
    this.isActive = wanted !== "";
    for (const id in this.isActive ? data.names : {}) {
      if (printable(this.trace.name(Number(id))).toLowerCase().includes(wanted))
        ids.add(Number(id));
    }
    this.count = 0;
    for (let event = 0; event < events.length; event++) {
      this.count += this.found[event] = Number(
          ids.has(events.name[event]) ||
          events.count[event] === 1 && ids.has(events.detail[event]));
    }
  }

  /** @param {number} event */
  matches(event) {
    return this.isActive && this.found[event] === 1;
  }

  /**
   * The match after an event in time, going round at the end, and its place among them all.
   * @param {number} current -1 for the first
   * @param {number} direction -1 for the match before
   */
  next(current, direction) {
    const {start} = this.trace.events;
    /** @type {(one: number, other: number) => boolean} */
    const precedes = (one, other) => (start[one] - start[other] || one - other) * direction < 0;
    let [best, first, passed] = [-1, -1, 0];
    for (let event = 0; event < start.length; event++) {
      if (!this.found[event]) continue;
      if (first < 0 || precedes(event, first)) first = event;
      if (current >= 0 && !precedes(current, event)) {
        passed++;
      } else if (best < 0 || precedes(event, best)) {
        best = event;
      }
    }
    if (best < 0) [best, passed] = [first, 0];
    return {event: best, place: direction > 0 ? passed + 1 : this.count - passed};
  }
}

/** @param {Timeline} timeline */
function attachSearch(timeline) {
  const {search, trace: {events}} = timeline;
  const input = inputById("search");
  const rest = events.total > events.length ? ", not counting merged events" : "";
  const update = () => {
    search.set(input.value);
    fill(
        byId("matches"), search.isActive && formatCounted(search.count, "match", "matches") + rest);
    timeline.surface.invalidate();
  };
  input.addEventListener("input", update);
  input.addEventListener("keydown", ({key, shiftKey}) => {
    if (key === "Escape") {
      input.value = "";
      update();
      timeline.scroller.focus({preventScroll: true});
    }
    if (key !== "Enter" || !search.count) return;
    const {event, place} = search.next(timeline.selected, shiftKey ? -1 : 1);
    fill(byId("matches"), `${formatCount(place)} of ${formatCount(search.count)}${rest}`);
    timeline.goTo(event);
  });
}
