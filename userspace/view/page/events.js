// The timeline's events, a column for each of their figures. An event is an index into them.
// One whose count is over 1 is a crowd: several that were merged, as lanes.h describes.

/**
 * @typedef {object} Lane a range of events, in the order of their starts
 * @property {Track} track
 * @property {number} first
 * @property {number} limit
 */

/** @typedef {TrackEntry & {lanes: Lane[]}} Track */

const CROWD_PARTS = 4;

class Events {
  /**
   * @param {Data} data
   * @param {Uint8Array} bytes
   */
  constructor(data, bytes) {
    /** @type {Lane[]} */
    this.lanes = [];
    this.length = 0;
    this.tracks = data.tracks.map(entry => {
      /** @type {Track} */
      const track = {...entry, lanes: []};
      while (track.lanes.length < entry.lane_count) {
        const first = this.length;
        this.length += data.lane_sizes[this.lanes.length];
        const lane = {track, first, limit: this.length};
        track.lanes.push(lane);
        this.lanes.push(lane);
      }
      return track;
    });

    // None is NaN.
    const read = columnReader(bytes, this.length);
    this.start = read();
    this.end = read();
    this.name = read();
    this.count = read();
    this.detail = read();
    this.number = read();
    this.thread = read();
    this.lead = read();
    this.stack = read();
    this.crowdParts = [this.detail, this.number, this.thread, this.lead];
    this.crowdLongest = this.stack;

    // The latest end so far in the lane, which unlike the ends is in order.
    this.reach = new Float64Array(this.length);
    this.total = 0;
    for (const lane of this.lanes) this.makeAbsolute(lane);
  }

  /** @param {Lane} lane */
  makeAbsolute({first, limit}) {
    const {start, end, reach, count} = this;
    for (let event = first, time = 0, latest = -Infinity; event < limit; event++) {
      start[event] = time += start[event];
      end[event] += time;
      reach[event] = latest = Math.max(latest, end[event]);
      this.total += count[event];
    }
  }

  /**
   * The events of a lane that may touch a stretch, as their first and their limit.
   * @param {Lane} lane
   * @param {number} from
   * @param {number} to
   */
  between(lane, from, to) {
    const first = firstWhere(lane.first, lane.limit, event => this.reach[event] >= from);
    return [first, firstWhere(first, lane.limit, event => this.start[event] > to)];
  }

  /**
   * The last to start of the events at a time, or else the nearest within `slack`, or else -1.
   * @param {Lane} lane
   * @param {number} time
   */
  nearest(lane, time, slack = 0) {
    const [first, limit] = this.between(lane, time - slack, time + slack);
    let best = -1;
    let least = slack;
    for (let event = first; event < limit; event++) {
      const distance = Math.max(this.start[event] - time, time - this.end[event], 0);
      if (distance <= least) [best, least] = [event, distance];
    }
    return best;
  }

  /** @param {number} event */
  laneOf(event) {
    return this.lanes[firstWhere(0, this.lanes.length, index => this.lanes[index].limit > event)];
  }

  /** @param {number} event */
  duration(event) {
    return this.end[event] - this.start[event];
  }
}

/**
 * Reads the numbers that tracks.c wrote, a column with each call.
 * @param {Uint8Array} bytes
 * @param {number} length
 */
function columnReader(bytes, length) {
  let next = 0;
  return () => {
    const column = new Float64Array(length);
    let at = next;
    for (let index = 0; index < length; index++) {
      let byte = bytes[at++];
      const isNegative = !(byte & 1);
      let size = (byte & 0x7f) >> 1;
      for (let scale = 64; byte & 0x80; scale *= 128) size += ((byte = bytes[at++]) & 0x7f) * scale;
      column[index] = isNegative ? -size || NaN : size;
    }
    next = at;
    return column;
  };
}

/**
 * Binary search. `limit` if it holds nowhere.
 * @param {number} first
 * @param {number} limit
 * @param {(index: number) => boolean} holds from some index on
 */
function firstWhere(first, limit, holds) {
  while (first < limit) {
    const middle = (first + limit) >>> 1;
    if (holds(middle)) {
      limit = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}
