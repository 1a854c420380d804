// A page's data, with what it refers to by id looked up.

class Trace {
  /**
   * @param {Data} data
   * @param {Uint8Array} bytes
   */
  constructor(data, bytes) {
    this.data = data;
    this.events = new Events(data, bytes);
    this.meta = new Map(data.meta.map(({key, value}) => [key, value]));
    this.processes = new Map(data.processes.map(process => [process.process_id, process]));
    this.threads = new Map(data.threads.map(thread => [thread.thread_id, thread]));
    this.gpus = new Map(data.gpus.map(gpu => [gpu.gpu_id, gpu]));
    this.hosts = new Set(data.processes.filter(each => each.traced).map(each => each.host ?? ""));

    const {tracks, lanes, start, reach} = this.events;
    /** @param {string} owner */
    const tracksOf = owner =>
        groupBy(tracks.filter(track => KINDS[track.kind].owner === owner), track => track.owner);
    this.threadTracks = tracksOf("thread");
    this.gpuTracks = tracksOf("gpu");
    this.hostTracks = tracksOf("host");

    // A CUDA call that reaches into the recording may have begun hours before it.
    const early = lanes.filter(lane => reach[lane.first] < 0);
    const first = early.reduce((time, lane) => Math.min(time, start[lane.first]), 0);
    const last = lanes.reduce(
        (time, lane) => Math.max(time, reach[lane.limit - 1]),
        Number(this.meta.get("duration_ns")) || 0);
    this.from = data.from_ns ?? first;
    // A stretch that begins after the last event is left as it was asked for.
    const to = Math.min(data.to_ns ?? last, this.from < last ? last : Infinity);
    this.to = Math.max(to, this.from + 1);
  }

  /** @param {number|null} id */
  name(id) {
    return this.data.names[id ?? NaN]?.[0] ?? "";
  }

  /**
   * What fits on an event's box.
   * @param {Track} track
   * @param {number} event
   */
  shortName(track, event) {
    const names = this.data.names[this.events.name[event]] ?? [""];
    return track.kind === "stream" ? names[names.length - 1] : names[0];
  }

  /**
   * What threads that do the same job have in common.
   * @param {number|null} id
   */
  threadRole(id) {
    const thread = this.threads.get(id ?? NaN);
    const comm = thread?.comm ?? "thread";
    return thread?.label && thread.label !== comm ? `${comm}/${thread.label}` : comm;
  }

  /** @param {number|null} id */
  threadName(id) {
    const tid = this.threads.get(id ?? NaN)?.tid;
    return this.threadRole(id) + (tid ? ` (${tid})` : "");
  }

  /**
   * Pids repeat from host to host, so this adds what tells such threads apart.
   * @param {number|null} id
   */
  threadTitle(id) {
    const process = this.processOf(id);
    const host = this.hosts.size > 1 && process?.host ? `${process.host}: ` : "";
    return ((process?.rank ?? null) === null ? host : `rank ${process?.rank}: `) +
        this.threadName(id);
  }

  /** @param {number|null} threadId */
  processOf(threadId) {
    return this.processes.get(this.threads.get(threadId ?? NaN)?.process_id ?? NaN);
  }

  /** @param {Process} process */
  processName({process_id, comm, pid, rank}) {
    const verdict = process_id === this.data.why.straggler?.process_id ? ", the straggler" : "";
    return `${rank === null ? "" : `rank ${rank}: `}${comm ?? "process"} (${pid ?? "?"})${verdict}`;
  }

  /** @param {number|null} id */
  gpuName(id) {
    const name = this.gpus.get(id ?? NaN)?.name;
    return `GPU ${id ?? "?"}${name ? `: ${name}` : ""}`;
  }

  /**
   * @param {number|null} threadId
   * @param {string} kind
   * @returns {Lane|undefined} the uppermost
   */
  threadLane(threadId, kind) {
    return this.threadTracks.get(threadId)?.find(track => track.kind === kind)?.lanes[0];
  }

  /**
   * Innermost first. Undefined if the page does not have it.
   * @param {number|null} id
   */
  stack(id) {
    return this.data.stacks[id ?? NaN]?.map(frame => this.data.frames[frame]);
  }
}

/** @param {Frame} frame */
function framePlace({file, line, module}) {
  return file ? file + (line ? `:${line}` : "") : module ?? "";
}

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
