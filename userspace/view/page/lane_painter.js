// Drawing a lane. Events that are wide enough get a box each. The others share columns of pixels,
// as high as the part of the time that they fill, so that a busy stretch differs from a sparse one.

const NARROWEST_BOX = 2;
const LOWEST_COLUMN = 0.3;
const DIMMED = 0.15;

class LanePainter {
  /**
   * Lasts for one frame.
   * @param {Trace} trace
   * @param {Surface} surface
   * @param {Viewport} view
   * @param {Search} search
   */
  constructor(trace, surface, view, search) {
    this.trace = trace;
    this.surface = surface;
    this.view = view;
    this.search = search;
    this.sawCrowd = false;
    // A box that reaches well beyond this has its name there, where it is not veiled.
    this.namesFrom = 0;
    /** @type {Map<number, string>} */
    this.nameColours = new Map();
    this.stateOfName = new Map();
    this.hatching = makeHatching(surface);

    // For each column: how much of it each part fills, and its weightiest event.
    const columns = Math.ceil(view.width) + 1;
    this.filled = STATES.map(() => new Float32Array(columns));
    this.chief = new Int32Array(columns);
    this.chiefWeight = new Float64Array(columns);
  }

  /**
   * @param {Lane} lane
   * @param {number} y
   * @param {number} height
   */
  paint(lane, y, height) {
    const {view, trace: {events}} = this;
    const [first, limit] = events.between(lane, view.from, view.to);
    const scale = view.width / view.span();
    const wide = [];
    for (const part of this.filled) part.fill(0);
    this.chiefWeight.fill(-1);
    for (let event = first; event < limit; event++) {
      const left = (events.start[event] - view.from) * scale;
      const right = (events.end[event] - view.from) * scale;
      if (right < 0) continue;
      if (events.count[event] > 1) this.sawCrowd = true;
      if (right - left >= NARROWEST_BOX) wide.push(event);
      if (right - left < NARROWEST_BOX || events.count[event] > 1) {
        this.spread(lane.track, event, Math.max(left, 0), Math.min(right, view.width));
      }
    }
    for (const event of wide) {
      if (events.count[event] > 1) continue;
      this.paintBox(lane.track, event, y, height);
      if (lane.track.kind === "state") this.fillEdges(event);
    }
    this.paintColumns(lane.track, y, height);
    for (const event of wide) {
      if (events.count[event] > 1) this.markCrowd(event, y, height);
    }
  }

  /**
   * @param {Track} track
   * @param {number} event
   * @param {number} left
   * @param {number} right
   */
  spread(track, event, left, right) {
    const {events} = this.trace;
    const duration = events.duration(event);
    const weight = duration + (this.search.matches(event) ? 1e18 : 0);
    for (let x = Math.floor(left); x === Math.floor(left) || x < right; x++) {
      const covered = Math.min(right, x + 1) - Math.max(left, x);
      if (events.count[event] === 1) {
        this.filled[track.kind === "state" ? this.stateOf(event) : 0][x] += covered;
      } else if (duration) {
        for (let part = 0; part < CROWD_PARTS; part++) {
          this.filled[part][x] += covered * events.crowdParts[part][event] / duration;
        }
      }
      if (weight > this.chiefWeight[x]) {
        this.chief[x] = event;
        this.chiefWeight[x] = weight;
      }
    }
  }

  /**
   * A column of states covers the box that it overlaps, so it has to show that one's part too.
   * @param {number} event
   */
  fillEdges(event) {
    const [x, width] = this.extentOf(event);
    const [left, right] = [x - this.view.left, x + width - this.view.left];
    const filled = this.filled[this.stateOf(event)];
    filled[Math.floor(left)] += Math.ceil(left) - left;
    filled[Math.floor(right)] += right - Math.floor(right);
  }

  /**
   * @param {Track} track
   * @param {number} y
   * @param {number} height
   */
  paintColumns(track, y, height) {
    const {surface, filled} = this;
    const bottom = y + height;
    for (let column = 0; column < this.view.width; column++) {
      if (this.chiefWeight[column] < 0) continue;
      const x = this.view.left + column;
      this.dimUnlessFound(this.chief[column]);
      if (track.kind !== "state") {
        const share = track.kind === "sample" ? 1 : clamp(filled[0][column], LOWEST_COLUMN, 1);
        const high = Math.round(share * height);
        surface.box(this.colourOf(track, this.chief[column]), x, bottom - high, 1, high);
        continue;
      }
      surface.box(surface.theme.sleeping, x, y, 1, height);
      for (let state = 0, top = bottom; state < STATES.length; state++) {
        const share = filled[state][column];
        if (!share || STATES[state] === "sleeping") continue;
        const high = Math.min(Math.max(share * height, state ? 0 : 2), top - y);
        surface.box(surface.theme[STATES[state]], x, top -= high, 1, high);
      }
    }
    surface.context.globalAlpha = 1;
  }

  /**
   * @param {Track} track
   * @param {number} event
   * @param {number} y
   * @param {number} height
   */
  paintBox(track, event, y, height) {
    const {surface} = this;
    const [x, width] = this.extentOf(event);
    const name = this.trace.shortName(track, event);
    const isState = track.kind === "state";
    this.dimUnlessFound(event);
    surface.box(this.colourOf(track, event), x, y, width - (width > 4 && !isState ? 1 : 0), height);
    const ink = isState && name === "sleeping" ? surface.theme.faint : INK;
    const left = x + width > this.namesFrom + 100 ? Math.max(x, this.namesFrom) : x;
    if (!isState || width > 56)
      surface.text(name, ink, left + 3, y + height / 2, x + width - left - 6);
    surface.context.globalAlpha = 1;
  }

  /**
   * A crowd's columns are even, which its events were not.
   * @param {number} event
   * @param {number} y
   * @param {number} height
   */
  markCrowd(event, y, height) {
    const [x, width] = this.extentOf(event);
    if (width > 6) this.surface.box(this.hatching, x, y, width, height);
  }

  /** @param {number} event */
  extentOf(event) {
    const {view, trace: {events}} = this;
    const left = view.xOf(Math.max(events.start[event], view.from));
    return [left, view.xOf(Math.min(events.end[event], view.to)) - left];
  }

  /** @param {number} event */
  dimUnlessFound(event) {
    const {search} = this;
    this.surface.context.globalAlpha = search.isActive && !search.matches(event) ? DIMMED : 1;
  }

  /** @param {number} event */
  stateOf(event) {
    const id = this.trace.events.name[event];
    let state = this.stateOfName.get(id);
    if (state === undefined) this.stateOfName.set(id, state = STATES.indexOf(this.trace.name(id)));
    return state;
  }

  /**
   * @param {Track} track
   * @param {number} event
   */
  colourOf(track, event) {
    const {theme} = this.surface;
    const id = this.trace.events.name[event];
    if (track.kind === "state") return theme[STATES[this.stateOf(event)]];
    if (track.kind === "idle") return causeColour(this.trace.name(id));
    if (track.kind === "loss") return theme.unknown;
    const colour = this.nameColours.get(id) ?? nameColour(this.trace.name(id));
    this.nameColours.set(id, colour);
    return colour;
  }
}

/** @param {Surface} surface */
function makeHatching({context, theme}) {
  const tile = Object.assign(document.createElement("canvas"), {width: 6, height: 6});
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = theme.card;
  for (let step = 0; step < 6; step++) pen.fillRect(step, 5 - step, 1, 1);
  return context.createPattern(tile, "repeat") ?? "transparent";
}
