// The panel beside the timeline.

/** @typedef {[string|undefined, Content]} Fact left out unless it has both */

const EFFECTS_LISTED = 5;

/** @type {Fact[]} */
const HELP = [
  ["Zoom", "Ctrl + wheel, W and S, or drag on the ruler"],
  ["Pan", "Drag, or A and D"],
  ["Fit", "Double-click, or F"],
  ["Show all", "0"],
  ["Search", "/, then Enter for the next"],
  ["Clear", "Esc"],
];

class Details {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.trace = timeline.trace;
  }

  /** @param {...Content} content */
  show(...content) {
    fill(byId("details"), ...content).scrollTop = 0;
  }

  showHelp() {
    const hasStates = this.trace.events.tracks.some(track => track.kind === "state");
    this.show(
        make("h3", "Click an event, or a stall above"), makeFacts(HELP),
        hasStates &&
            make(
                "p.legend",
                ...STATES.map(each => make("span", makeSwatch(`var(--${each})`), each))),
        make(
            "p.faint",
            "Arrows lead from a launch to its work, and from a waker to the wait that it ended. " +
                "They appear once they are few enough to tell apart."));
  }

  /** @param {Finding} finding */
  showFinding({cause, stall}) {
    const links = stall.chain.map(
        ({thread_id, call, site}) => make(
            "li", this.threadButton(thread_id, cause.worst_start_ns + stall.ns / 2),
            call && ` in ${call}`, site && make("p.faint", site)));
    this.show(
        make(
            "h3", makeSwatch(causeColour(cause.cause)),
            `${cause.cause}: ${formatDuration(stall.ns)}, `,
            `the worst of ${formatCount(cause.count)}`),
        make("p", stall.detail, stall.site && `, at ${stall.site}`),
        links.length > 1 && make("p.faint", "Each waited for the next:"),
        links.length > 1 && make("ol.chain", ...links), make("p", make("b", "Try: "), stall.advice),
        make("p", makeButton("button.link.clear", () => this.timeline.showFinding(null), "Clear")),
        this.makeStack(stall.stack));
  }

  /**
   * @param {number} event
   * @param {Link|null|undefined} cause
   * @param {Link[]} effects
   */
  showEvent(event, cause, effects) {
    const {trace, trace: {events}} = this;
    const {track} = events.laneOf(event);
    const kind = KINDS[track.kind];
    /** @type {Fact[]} */
    const place = [
      ["Start", `${formatInstant(events.start[event], 1)} s`],
      ["Duration", events.duration(event) > 0 && formatDuration(events.duration(event))],
      ["Thread", kind.owner === "thread" && trace.threadTitle(track.owner)],
      ["On", kind.owner === "gpu" && trace.gpuName(track.owner)],
      [kind.label, track.unit !== null && String(track.unit)],
    ];
    if (events.count[event] > 1) {
      this.showCrowd(event, track, place);
      return;
    }
    const [number, thread] = [events.number[event], events.thread[event]];
    const isBystander = thread >= 0 && cause?.event !== event;
    this.show(
        make("h3", trace.name(events.name[event]) || "?"), make("p.faint", kind.noun), makeFacts([
          ...place,
          [kind.detail, trace.name(events.detail[event])],
          [kind.number?.[0], !Number.isNaN(number) && (kind.number?.[1](number) ?? null)],
          [kind.thread, isBystander && this.threadButton(thread, events.start[event])],
          ...cause ? this.causeFacts(cause) : [],
          ...this.effectFacts(effects),
        ]),
        this.makeStack(events.stack[event]));
  }

  /**
   * @param {number} event
   * @param {Track} track
   * @param {Fact[]} place
   */
  showCrowd(event, track, place) {
    const {trace, trace: {events}} = this;
    const labels = track.kind === "state" ? STATES.slice(0, CROWD_PARTS) : ["In them"];
    /** @type {Fact[]} */
    const parts = labels.map((label, part) => {
      const ns = events.crowdParts[part][event];
      return [label[0].toUpperCase() + label.slice(1), ns > 0 && formatDuration(ns)];
    });
    const [name, longest] = [trace.shortName(track, event), events.crowdLongest[event]];
    this.show(
        make("h3", `${formatCount(events.count[event])} events, merged`), makeFacts([
          ...place,
          ...parts,
          ["Longest", longest > 0 && `${name}, ${formatDuration(longest)}`],
        ]),
        make("p", makeRemedy(events.start[event], events.end[event] + 1)));
  }

  /**
   * @param {Link} link
   * @returns {Fact[]}
   */
  causeFacts({isLaunch, thread, time, event}) {
    const button = this.threadButton(thread, time, isLaunch ? "cuda" : "state");
    if (!isLaunch) return [["Woken by", button]];
    return [["Launched by", button], ["After", formatDuration(this.trace.events.lead[event])]];
  }

  /**
   * @param {Link[]} links
   * @returns {Fact[]}
   */
  effectFacts(links) {
    const {trace} = this;
    return [...groupBy(links, link => link.isLaunch)].map(([isLaunch, own]) => {
      const buttons = own.slice(0, EFFECTS_LISTED).map(({event, lane: {track}}) => {
        const name = isLaunch ? trace.shortName(track, event) : trace.threadTitle(track.owner);
        return make("p", makeButton("button.link", () => this.timeline.goTo(event), name));
      });
      const more = own.length > EFFECTS_LISTED && make("p.faint", "and more");
      return [isLaunch ? "Launched" : "Woke", make("div", ...buttons, more)];
    });
  }

  /**
   * Leads to what the thread did at that time, if the page has that.
   * @param {number} thread
   * @param {number} time
   */
  threadButton(thread, time, kind = "state") {
    const lane = this.trace.threadLane(thread, kind);
    const event = lane ? this.trace.events.nearest(lane, time) : -1;
    const name = this.trace.threadTitle(thread);
    return event < 0 ? name : makeButton("button.link", () => this.timeline.goTo(event), name);
  }

  /** @param {number|null} id */
  makeStack(id) {
    const frames = this.trace.stack(id);
    if (!frames) return (id ?? NaN) >= 0 && make("p.faint", "Its stack did not fit in the page.");
    return make(
        "div.stack",
        ...frames.map(frame => make("p", `${frame.name} `, make("span.faint", framePlace(frame)))));
  }
}

/** @param {Fact[]} facts */
function makeFacts(facts) {
  return make(
      "dl",
      ...facts.flatMap(
          ([name, value]) => name && value ? [make("dt", name), make("dd", value)] : []));
}
