// Colours. Those of events are light in either scheme, so that one ink is legible on all of them.

const INK = "#14181f";

const NAME_COLOURS = [
  "#8fb8ef", "#f0b27e", "#86d0c4", "#d9a3dc", "#b9d47c", "#f09fb0", "#b3aaf0", "#e6cd74", "#7fcbe8",
  "#d6b79c", "#9ed5a0"
];

/** @type {Record<string, string|undefined>} */
const CAUSE_COLOURS = {
  "cpu": "#5cbf82",
  "gc": "#a6c95c",
  "spin": "#cfc655",
  "cpu-contention": "#f2b53c",
  "throttled": "#e0974a",
  "lock": "#ee7b73",
  "gil": "#ee8fb4",
  "file-io": "#6ba6f0",
  "page-fault": "#9aa0f2",
  "memory-pressure": "#b99bea",
  "network": "#58c4dd",
  "sleep": "#8fb0c9",
  "stopped": "#c7a0bd",
  "cuda-api": "#55c2b3",
  "gpu-sync": "#d58ee0",
  "launch-latency": "#c9ae86",
  "stream-wait": "#a9c7f5",
  "collective": "#f59462",
  "tracer": "#b8b39f",
};

/** @type {Record<string, [number, number]|undefined>} hue and saturation */
const FRAME_TINTS = {
  native: [32, 80],
  kernel: [4, 68],
  python: [208, 68]
};

/** @param {string} text */
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x1000193);
  return hash >>> 8;
}

/** @param {string} name */
function nameColour(name) {
  return NAME_COLOURS[hashOf(name) % NAME_COLOURS.length];
}

/** @param {string} cause */
function causeColour(cause) {
  return CAUSE_COLOURS[cause] ?? "#a5adb9";
}

/**
 * @param {string} kind
 * @param {string} name
 */
function frameColour(kind, name) {
  const [hue, saturation] = FRAME_TINTS[kind] ?? [215, 12];
  const hash = hashOf(name);
  return `hsl(${hue + hash % 12} ${saturation}% ${70 + (hash >> 4) % 10}%)`;
}

// The present scheme's variables in style.css.
function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const names = ["card", "band", "line", "text", "faint", "accent", "stall", ...STATES];
  return Object.fromEntries(names.map(name => [name, style.getPropertyValue(`--${name}`).trim()]));
}
