// Numbers for people to read, as userspace/report/units.c writes them.

/**
 * @param {number} value
 * @param {string[]} units
 */
function inThousands(value, units) {
  if (!value) return "0";
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  const decimals = unit && Number(Math.abs(value) < 99.95) + Number(Math.abs(value) < 9.995);
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} ns */
function formatDuration(ns) {
  return inThousands(ns, ["ns", "us", "ms", "s"]);
}

/** @param {number} bytes */
function formatBytes(bytes) {
  return inThousands(bytes, ["B", "kB", "MB", "GB", "TB"]);
}

/** @param {number} count */
function formatCount(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} one
 */
function formatCounted(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole, decimals = 0) {
  return `${(whole > 0 ? 100 * part / whole : 0).toFixed(decimals)}%`;
}

/**
 * In seconds, with the digits that tell apart instants `step` apart.
 * @param {number} ns
 * @param {number} step
 */
function formatInstant(ns, step) {
  return (ns / 1e9).toFixed(clamp(9 - Math.floor(Math.log10(step) + 1e-9), 0, 9));
}

/**
 * The flag that chooses at least this stretch.
 * @param {number} from
 * @param {number} to
 */
function formatWindow(from, to) {
  const step = 10 ** clamp(Math.floor(Math.log10(to - from)) - 3, 0, 9);
  return `--time ${formatInstant(Math.max(Math.floor(from / step) * step, 0), step)}s,` +
      `${formatInstant(Math.max(Math.ceil(to / step), 1) * step, step)}s`;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
