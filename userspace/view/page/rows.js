// The timeline's rows: tracks under their hosts, GPUs, ranks, processes and threads.

/**
 * @typedef {object} Row
 * @property {string} label
 * @property {number} height
 * @property {boolean} [isFirst] of a thread, or of a GPU's or a host's tracks
 * @property {boolean} [isMinor]
 * @property {Lane} [lane]
 * @property {Row[]} [children] if it is a heading
 * @property {boolean} [isOpen]
 */

/** @typedef {Row & {y: number, depth: number, isLit: boolean}} PlacedRow */

/**
 * @typedef {object} Chain
 * @property {string} title
 * @property {number|undefined} gpu
 * @property {number[]} threads
 * @property {number} from
 * @property {number} to
 */

/**
 * @typedef {object} Member a process that has tracks
 * @property {Process} process
 * @property {Thread[]} threads
 * @property {(number|null)[]} gpus
 * @property {boolean} isOpen
 */

const LANE_HEIGHT = 18;
const HEADING_HEIGHT = 22;
const OPEN_PROCESSES_MAX = 16;
const OPEN_THREADS_MAX = 6;
const OPEN_CPUS_MAX = 16;

// A launcher's helpers would push the job off the screen. These are shares.
const BRIEF_LIFE = 0.1;
const SLIGHT_WORK = 0.01;

class Rows {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.tree = this.plant();
    /** @type {Row|null} */
    this.chain = null;
    /** @type {PlacedRow[]} */
    this.placed = [];
    /** @type {Map<Lane, PlacedRow>} */
    this.byLane = new Map();
    /** @type {Map<PlacedRow, Row>} */
    this.headings = new Map();
    this.height = 0;
    this.place();
  }

  plant() {
    const {trace} = this;
    const threads = trace.data.threads.filter(thread => trace.threadTracks.has(thread.thread_id));
    const threadsOf = groupBy(threads, thread => thread.process_id);
    const streams = trace.events.tracks.filter(track => track.kind === "stream");
    const streamsOf = groupBy(streams, track => track.process_id);
    const everyone = trace.data.processes.map(process => {
      const own = threadsOf.get(process.process_id) ?? [];
      const gpus = (streamsOf.get(process.process_id) ?? []).map(track => track.owner);
      const isLate = process.process_id === trace.data.why.straggler?.process_id;
      const work = (isLate ? 1e20 : 0) + (process.rank === null ? 0 : 1e14) + this.workOf(own);
      return {process, threads: own, gpus, work, isOpen: false};
    });
    const members = everyone.filter(member => member.threads.length || member.gpus.length);
    const busiest = [...members].sort((one, other) => other.work - one.work);
    const allRunning = threads.reduce((sum, thread) => sum + (thread.running_ns ?? 0), 0);
    const isSlight = (/** @type {typeof members[0]} */ member) => !member.gpus.length &&
        member.work < SLIGHT_WORK * allRunning && member.threads.every(each => this.isBrief(each));
    const notable = busiest.filter((member, at) => !at || !isSlight(member));
    for (const member of notable.slice(0, OPEN_PROCESSES_MAX)) member.isOpen = true;
    members.sort(
        (one, other) => (one.process.rank ?? Infinity) - (other.process.rank ?? Infinity) ||
            Math.sign(other.gpus.length) - Math.sign(one.gpus.length));

    const byHost = groupBy(members, member => member.process.host ?? "");
    const gpusLeft = new Set(trace.gpuTracks.keys());
    const hosts = [...byHost].map(
        ([host, own]) => heading(`Host ${host || "?"}`, this.hostRows(host, own, gpusLeft)));
    return [
      ...hosts.length > 1 ? hosts : hosts[0]?.children ?? [],
      ...[...gpusLeft].map(id => heading(trace.gpuName(id), this.gpuRows(id))),
    ];
  }

  /** @param {Thread} thread */
  isBrief({thread_id}) {
    const {trace, trace: {events}} = this;
    const lane = trace.threadLane(thread_id, "state");
    return !!lane &&
        events.reach[lane.limit - 1] - events.start[lane.first] <
        BRIEF_LIFE * (trace.to - trace.from);
  }

  /**
   * A GPU comes just before the first process that uses it.
   * @param {string} host
   * @param {Member[]} members
   * @param {Set<number|null>} gpusLeft
   */
  hostRows(host, members, gpusLeft) {
    const {trace} = this;
    /** @type {Row[][]} */
    const [rows, lesser] = [[], []];
    for (const {process, threads, gpus, isOpen} of members) {
      for (const id of gpus) {
        if (gpusLeft.delete(id)) rows.push(heading(trace.gpuName(id), this.gpuRows(id), isOpen));
      }
      const isLesser = !isOpen && process.rank === null && !gpus.length;
      (isLesser ? lesser : rows)
          .push(heading(trace.processName(process), this.processRows(process, threads), isOpen));
    }
    const more = formatCounted(lesser.length, "more process", "more processes");
    if (lesser.length) rows.push(heading(more, lesser, false));
    for (const [name, tracks] of trace.hostTracks) {
      if (trace.name(name) !== host) continue;
      const cpus = tracks.flatMap(track => trackRows(track));
      rows.push(heading("CPUs", cpus, cpus.length <= OPEN_CPUS_MAX));
    }
    return rows;
  }

  /**
   * Threads that use CUDA or NVTX count for more than any that only compute.
   * @param {Thread[]} threads
   */
  workOf(threads) {
    const {trace} = this;
    return threads.reduce((work, {thread_id, running_ns}) => {
      const isMarked = trace.threadLane(thread_id, "cuda") ?? trace.threadLane(thread_id, "range");
      return work + (running_ns ?? 0) + (isMarked ? 1e15 : 0);
    }, 0);
  }

  /**
   * @param {Process} process
   * @param {Thread[]} threads
   */
  processRows(process, threads) {
    const order = new Map(threads.map(
        thread => [thread, thread.tid === process.pid ? Infinity : this.workOf([thread])]));
    const rows = [...order]
                     .sort((one, other) => other[1] - one[1])
                     .map(([{thread_id}]) => this.threadRows(thread_id, false));
    if (rows.length <= OPEN_THREADS_MAX + 1) return rows.flat();
    const rest = rows.splice(OPEN_THREADS_MAX);
    return [...rows.flat(), heading(`${rest.length} more threads`, rest.flat(), false)];
  }

  /**
   * A thread's name stands beside its states.
   * @param {number} id
   * @param {boolean} isAway from its process
   * @returns {Row[]}
   */
  threadRows(id, isAway) {
    const {trace} = this;
    const lack = trace.threads.get(id)?.traced ? "" : ", which was not recorded";
    const label = isAway ? trace.threadTitle(id) + lack : trace.threadName(id);
    const others = (trace.threadTracks.get(id) ?? []).filter(track => track.kind !== "state");
    return [
      {label, height: LANE_HEIGHT, isFirst: true, lane: trace.threadLane(id, "state")},
      ...others.flatMap(track => trackRows(track, true)),
    ];
  }

  /** @param {number|null} id */
  gpuRows(id) {
    const tracks = this.trace.gpuTracks.get(id) ?? [];
    const isShared = new Set(tracks.flatMap(track => track.process_id ?? [])).size > 1;
    return tracks.flatMap(track => {
      const rows = trackRows(track);
      const process = this.trace.processes.get(track.process_id ?? NaN);
      for (const row of rows) row.label += isShared && process ? ` of ${process.pid}` : "";
      return rows;
    });
  }

  /**
   * Repeats a chain's tracks at the top, without the lanes that are empty during its stall.
   * @param {Chain|null} chain
   */
  light(chain) {
    this.chain = chain && heading(chain.title, this.chainRows(chain));
    this.place();
  }

  /** @param {Chain} chain */
  chainRows({gpu, threads, from, to}) {
    const rows = [...new Set(threads)].flatMap(id => this.threadRows(id, true));
    return [...this.gpuRows(gpu ?? NaN), ...rows].filter(({isFirst, lane}) => {
      const [first, limit] = lane ? this.trace.events.between(lane, from, to) : [0, 0];
      return isFirst || first < limit;
    });
  }

  place() {
    this.placed = [];
    this.byLane.clear();
    this.headings.clear();
    this.height = 0;
    if (this.chain) this.placeRow(this.chain, 0, true);
    for (const row of this.tree) this.placeRow(row, 0, false);
  }

  /**
   * @param {Row} row
   * @param {number} depth
   * @param {boolean} isLit
   */
  placeRow(row, depth, isLit) {
    const placed = {...row, y: this.height + (row.isFirst ? 3 : 0), depth, isLit};
    // A track's name is beside its first lane.
    if (row.lane && row.lane.track === this.placed.at(-1)?.lane?.track) placed.label = "";
    this.placed.push(placed);
    this.height = placed.y + row.height;
    if (row.lane && !this.byLane.has(row.lane)) this.byLane.set(row.lane, placed);
    if (row.children) this.headings.set(placed, row);
    if (!row.children || !row.isOpen) return;
    this.height += 2;
    for (const child of row.children) this.placeRow(child, depth + 1, isLit);
    this.height += 4;
  }

  /** @param {PlacedRow} placed */
  toggle(placed) {
    const row = this.headings.get(placed);
    if (row) row.isOpen = !row.isOpen;
    this.place();
  }

  /**
   * Opens the headings above a lane.
   * @param {Lane} lane
   */
  reveal(lane) {
    /** @type {(row: Row) => boolean} */
    const opens = row => row.lane === lane || !!row.children?.some(opens) && (row.isOpen = true);
    if (!this.byLane.has(lane) && this.tree.some(opens)) this.place();
    return this.byLane.get(lane);
  }

  /**
   * @param {number} top
   * @param {number} bottom
   */
  between(top, bottom) {
    const {placed} = this;
    const first = firstWhere(0, placed.length, at => placed[at].y + placed[at].height > top);
    return placed.slice(first, firstWhere(first, placed.length, at => placed[at].y > bottom));
  }
}

/**
 * @param {string} label
 * @param {Row[]} children
 * @returns {Row}
 */
function heading(label, children, isOpen = true) {
  return {label, height: HEADING_HEIGHT, children, isOpen};
}

/**
 * @param {Track} track
 * @returns {Row[]}
 */
function trackRows(track, isMinor = false) {
  const kind = KINDS[track.kind];
  const label = track.unit === null ? kind.label : `${kind.label} ${track.unit}`;
  const height = kind.height ?? LANE_HEIGHT;
  return track.lanes.map(lane => ({label, height, isMinor, lane}));
}
