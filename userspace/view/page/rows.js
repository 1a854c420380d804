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

const LANE_HEIGHT = 18;
const HEADING_HEIGHT = 22;
const OPEN_PROCESSES_MAX = 16;
const OPEN_THREADS_MAX = 6;
const OPEN_CPUS_MAX = 16;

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
    const processes = trace.data.processes.filter(
        ({process_id}) => threadsOf.has(process_id) || streamsOf.has(process_id));

    const work = new Map(
        processes.map(process => [process, this.workOf(threadsOf.get(process.process_id) ?? [])]));
    const busiest = [...work].sort((one, other) => other[1] - one[1]).slice(0, OPEN_PROCESSES_MAX);
    const open = new Set(busiest.map(([process]) => process));
    const straggler = trace.processes.get(trace.data.why.straggler?.process_id ?? NaN);
    if (straggler) open.add(straggler);
    processes.sort(
        (one, other) => (one.rank ?? Infinity) - (other.rank ?? Infinity) ||
            Number(streamsOf.has(other.process_id)) - Number(streamsOf.has(one.process_id)));

    /** @type {[string, Row][]} */
    const groups = [];
    const gpus = new Map(trace.gpuTracks);
    /** @type {(id: number|null, host: string|null|undefined) => void} */
    const addGpu = (id, host) => {
      if (gpus.delete(id)) groups.push([host ?? "", heading(trace.gpuName(id), this.gpuRows(id))]);
    };
    // A GPU comes just before the first process that uses it.
    for (const process of processes) {
      for (const {owner} of streamsOf.get(process.process_id) ?? []) addGpu(owner, process.host);
      const rows = this.processRows(process, threadsOf.get(process.process_id) ?? []);
      groups.push(
          [process.host ?? "", heading(trace.processName(process), rows, open.has(process))]);
    }
    for (const id of gpus.keys()) addGpu(id, trace.gpus.get(id ?? NaN)?.host);
    for (const [host, tracks] of trace.hostTracks) {
      const rows = tracks.flatMap(track => trackRows(track));
      groups.push([trace.name(host), heading("CPUs", rows, tracks.length <= OPEN_CPUS_MAX)]);
    }
    if (trace.hosts.size < 2) return groups.map(([, row]) => row);
    return [...groupBy(groups, ([host]) => host)].map(
        ([host, own]) => heading(`Host ${host || "?"}`, own.map(([, row]) => row)));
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
    const label = isAway ? trace.threadTitle(id) : trace.threadName(id);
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
