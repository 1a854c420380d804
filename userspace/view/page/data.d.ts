// What the C files one folder up put in a page. It is private: a page carries its own viewer.

interface Data {
  version: string;

  // facts.c
  warnings: string;
  from_ns: number|null;
  to_ns: number|null;
  all_threads: number;
  meta: {key: string, value: string|number}[];
  processes: Process[];
  threads: Thread[];
  gpus: Gpu[];
  notes: {text: string}[];

  // answer.c. `why` is as in docs/why.md, and `stalls` has an entry for each of its causes.
  why: {subjects: Subject[], straggler?: Straggler};
  stalls: Stall[][];

  // tables.c and flames.c
  summaries: Summary[];
  on_cpu: Weight[];
  off_cpu: Weight[];

  // tracks.c. The tracks take their lanes from `lane_sizes` in turn.
  tracks: TrackEntry[];
  lane_sizes: number[];

  // dictionary.c. A name may be followed by a shorter one, and a stack has its innermost first.
  names: Record<number, string[]|undefined>;
  stacks: Record<number, number[]|undefined>;
  frames: Record<number, Frame>;
}

interface Process {
  process_id: number;
  pid: number|null;
  comm: string|null;
  host: string|null;
  rank: number|null;
  traced: number;
}

interface Thread {
  thread_id: number;
  process_id: number;
  tid: number|null;
  comm: string|null;
  label: string|null;
  traced: number;
  running_ns: number|null;
}

interface Gpu {
  gpu_id: number;
  name: string|null;
}

interface Straggler {
  found: boolean;
  detail: string;
  process_id: number|null;
  rank: number|null;
}

interface Subject {
  name: string;
  rank: number|null;
  gpu_id?: number;
  thread_id?: number;
  window_ns: number;
  total_ns: number;
  healthy: boolean;
  causes: Cause[];
  notes: {ns: number, message: string}[];
}

interface Cause {
  cause: string;
  ns: number;
  count: number;
  worst_start_ns: number;
  worst_end_ns: number;
  detail: string;
  advice: string;
  culprits: {ns: number}[];
}

// A cause's worst instance. Only `usual_site` is of the whole cause.
interface Stall {
  ns: number;
  usual_site: string|null;
  detail: string;
  site: string|null;
  advice: string;
  stack: number|null;
  chain: {thread_id: number, call: string|null, site: string|null}[];
}

interface Summary {
  name: string;
  title: string;
  apart_title: string|null;
  events: string|null;
  absence: string|null;
  row_count: number;
  columns: {key: string, heading: string, unit: string, sparse: number}[];
  rows: {apart: number, cells: Cell[]}[];
}

interface Cell {
  value: string|number|boolean|null;
  text?: string;
  cut?: number;
  estimated?: number;
}

interface Weight {
  weight: number;
  thread_id: number;
  state: string|null;
  stack: number|null;
  is_light: number;
}

interface TrackEntry {
  kind: string;
  owner: number|null;
  process_id: number|null;
  unit: number|null;
  lane_count: number;
}

interface Frame {
  kind: string;
  name: string;
  module: string|null;
  file: string|null;
  line: number;
}

// TypeScript 4.8 does not know it.
interface DecompressionStream extends GenericTransformStream {}
declare var DecompressionStream:
    {prototype: DecompressionStream; new (format: string): DecompressionStream;};
