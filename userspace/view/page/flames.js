// Flame graphs, with callers above their callees.

/**
 * @typedef {object} Call a function in one chain of callers
 * @property {string} name
 * @property {string} kind
 * @property {string} place
 * @property {number} weight
 * @property {Call|null} caller
 * @property {Map<string, Call>} callees
 */

/** @typedef {{call: Call, x: number, width: number, depth: number}} Flame */

const FLAME_HEIGHT = 18;
const NARROWEST_FLAME = 2;

/**
 * @param {Trace} trace
 * @param {Weight[]} weights
 */
function growCalls(trace, weights) {
  /** @type {(caller: Call|null, name: string, kind: string, place: string) => Call} */
  const newCall = (caller, name, kind, place) =>
      ({name, kind, place, weight: 0, caller, callees: new Map()});
  const root = newCall(null, "all", "group", "");
  const keys = new Map(Object.values(trace.data.frames).map(frame => {
    const place = (frame.kind === "python" ? frame.file : frame.module) ?? "";
    return [frame, {place, key: `${frame.name}\0${place}`}];
  }));
  for (const {weight, thread_id, state, stack, is_light} of weights) {
    let call = root;
    /** @type {(name: string, kind?: string, place?: string, key?: string) => void} */
    const descend = (name, kind = "group", place = "", key = name) => {
      const callee = call.callees.get(key) ?? newCall(call, name, kind, place);
      if (!callee.weight) call.callees.set(key, callee);
      callee.weight += weight;
      call = callee;
    };
    const frames = trace.stack(stack);
    root.weight += weight;
    descend(trace.threadRole(thread_id));
    if (state) descend(`[${state}]`);
    if (!frames) descend(stack === null && !is_light ? "[no stack]" : "[stacks that did not fit]");
    for (const frame of frames?.reverse() ?? []) {
      descend(frame.name, frame.kind, keys.get(frame)?.place, keys.get(frame)?.key);
    }
  }
  return root;
}

class Flames {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.box = byId("flame-box");
    this.surface = new Surface("flame", this.box, () => this.draw());
    this.isOffCpu = false;
    this.root = this.focus = growCalls(trace, []);
    /** @type {Flame[]} */
    this.flames = [];

    const {canvas} = this.surface;
    canvas.addEventListener("click", event => this.zoom(this.hit(event) ?? this.focus));
    canvas.addEventListener("pointermove", event => showTip(event, this.describe(this.hit(event))));
    canvas.addEventListener("pointerleave", event => showTip(event, null));
    byId("flame-search").addEventListener("input", () => this.surface.invalidate());
    byId("flame-idle").addEventListener("change", () => this.show(true));
    fillTabs(
        byId("flame-tabs"),
        [["On CPU", () => this.show(false)], ["Off CPU", () => this.show(true)]]);
  }

  /** @param {boolean} isOffCpu */
  show(isOffCpu) {
    const {on_cpu, off_cpu} = this.trace.data;
    const showsIdle = inputById("flame-idle").checked;
    const weights = isOffCpu ? off_cpu.filter(row => showsIdle || row.state !== "idle") : on_cpu;
    this.isOffCpu = isOffCpu;
    this.root = growCalls(this.trace, weights);
    this.zoom(this.root);
    this.box.scrollTop = 0;
    byId("flame-idle-label").hidden = !isOffCpu || !off_cpu.some(row => row.state === "idle");
    const legend = [["python", "Python"], ["native", "native"], ["kernel", "kernel"]].map(
        ([kind, name]) => make("span", makeSwatch(frameColour(kind, "")), name));
    fill(
        byId("flame-note"),
        weights.length > 0 &&
            make(
                "span.legend", ...legend,
                "Click a function to zoom, and one above it to go back."));
  }

  /** @param {Call} call */
  zoom(call) {
    this.focus = call;
    this.surface.invalidate();
  }

  /** @param {MouseEvent} event */
  hit(event) {
    const {x, y} = this.surface.pointOf(event);
    const depth = Math.floor(y / FLAME_HEIGHT);
    return this.flames.find(each => each.depth === depth && x >= each.x && x < each.x + each.width)
        ?.call;
  }

  /** @param {Call|undefined} call */
  describe(call) {
    if (!call) return null;
    const weight =
        this.isOffCpu ? formatDuration(call.weight) : formatCounted(call.weight, "sample");
    return `${call.name}${call.place && ` (${call.place})`}: ${weight}, ` +
        formatShare(call.weight, this.root.weight, 1);
  }

  /** @param {number} width */
  arrange(width) {
    const path = [];
    for (let call = this.focus.caller; call; call = call.caller) path.unshift(call);
    this.flames = path.map((call, depth) => ({call, x: 0, width, depth}));
    const scale = width / this.focus.weight;
    const pending = [{call: this.focus, x: 0, width, depth: path.length}];
    for (const flame of this.root.weight ? pending : []) {
      this.flames.push(flame);
      let {x} = flame;
      for (const call of [...flame.call.callees.values()].sort((a, b) => b.weight - a.weight)) {
        if (call.weight * scale < NARROWEST_FLAME) break;
        pending.push({call, x, width: call.weight * scale, depth: flame.depth + 1});
        x += call.weight * scale;
      }
    }
  }

  draw() {
    const {surface, box: {clientWidth}} = this;
    const wanted = inputById("flame-search").value.toLowerCase();
    /** @param {Call} call */
    const matches = call =>
        !wanted || call !== this.root && printable(call.name).toLowerCase().includes(wanted);
    this.arrange(clientWidth);
    surface.begin(clientWidth, Math.max((this.flames.at(-1)?.depth ?? 0) + 1, 3) * FLAME_HEIGHT);
    for (const {call, x, width, depth} of this.flames) {
      const y = depth * FLAME_HEIGHT;
      surface.context.globalAlpha = matches(call) ? 1 : 0.25;
      surface.box(
          frameColour(call.kind, call.name), x, y, width - (width > 3 ? 1 : 0), FLAME_HEIGHT - 1);
      const name = /^0x/.test(call.name) && call.place ? `${call.name} (${call.place})` : call.name;
      const label = call === this.focus ? this.describe(call) : name;
      surface.text(label ?? "", INK, x + 4, y + (FLAME_HEIGHT - 1) / 2, width - 8);
    }
    if (!this.flames.length) surface.text(this.absence(), surface.theme.faint, 16, 27, clientWidth);

    // A function that calls itself counts once.
    /** @type {(call: Call) => number} */
    const weigh = call => matches(call) ?
        call.weight :
        [...call.callees.values()].reduce((sum, callee) => sum + weigh(callee), 0);
    fill(
        byId("flame-matches"),
        wanted && `${formatShare(weigh(this.root), this.root.weight, 1)} of all`);
  }

  absence() {
    const name = this.isOffCpu ? "offcpu" : "cpu";
    const summary = this.trace.data.summaries.find(each => each.name === name);
    if (!summary || summary.row_count) return "Only idle threads waited.";
    return `No ${summary.events}${summary.absence ? `: ${summary.absence}` : ""}.`;
  }
}
