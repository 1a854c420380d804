// How each kind of track in sources.c is shown.

/**
 * @typedef {object} Kind
 * @property {"gpu"|"thread"|"host"} owner
 * @property {string} label of its row, before the track's unit
 * @property {string} noun for one event
 * @property {number} [height] if not the usual
 * @property {string} [detail] what an event's detail is
 * @property {[string, (value: number) => string]} [number] likewise, and how it is written
 * @property {string} [thread] likewise
 */

/** @type {Record<string, Kind>} */
const KINDS = {
  stream: {
    owner: "gpu",
    label: "Stream",
    noun: "GPU operation",
    detail: "Kind",
    number: ["Size", formatBytes],
  },
  idle: {
    owner: "gpu",
    label: "Idle, by cause",
    noun: "Idle GPU",
    detail: "In",
    number: ["Idle", formatDuration],
    thread: "Culprit",
  },
  loss: {owner: "gpu", label: "Work may be missing", noun: "GPU work may be missing here"},
  state: {
    owner: "thread",
    label: "State",
    noun: "Thread state",
    detail: "Note",
    number: ["CPU", String],
    thread: "Behind",
  },
  range: {owner: "thread", label: "NVTX", noun: "NVTX range or mark", detail: "Note"},
  cuda: {
    owner: "thread",
    label: "CUDA calls",
    noun: "CUDA call",
    detail: "API",
    number: ["Returned", String],
  },
  call: {
    owner: "thread",
    label: "OS calls",
    noun: "OS runtime call",
    detail: "Syscall",
    number: ["Returned", value => value > 0xffffffff ? `0x${value.toString(16)}` : String(value)],
  },
  memory: {owner: "thread", label: "Memory", noun: "Wait for memory", detail: "File"},
  sample: {owner: "thread", label: "Samples", noun: "Sample", height: 13, number: ["CPU", String]},
  cpu: {owner: "host", label: "CPU", noun: "Turn on a CPU", thread: "Thread"},
};

// A crowd of states has the time of the first four, in this order.
const STATES = ["running", "runnable", "blocked", "unknown", "sleeping", "stopped"];
