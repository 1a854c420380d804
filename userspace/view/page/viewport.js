// The stretch of time on the screen.

const NARROWEST_NS = 100;

class Viewport {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.from = trace.from;
    this.to = trace.to;
    // Where that is on the canvas.
    this.left = 0;
    this.width = 1;
  }

  span() {
    return this.to - this.from;
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + (time - this.from) / this.span() * this.width;
  }

  /** @param {number} x */
  timeOf(x) {
    return this.from + (x - this.left) / this.width * this.span();
  }

  /**
   * Stays within the trace.
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const {trace} = this;
    const span = Math.min(Math.max(to - from, NARROWEST_NS), trace.to - trace.from);
    this.from = clamp((from + to - span) / 2, trace.from, trace.to - span);
    this.to = this.from + span;
  }

  /**
   * The margin is what answer.c keeps whole around a stall.
   * @param {number} from
   * @param {number} to
   */
  frame(from, to) {
    const margin = (to - from) / 5;
    this.show(Math.max(from - margin, this.trace.from), Math.min(to + margin, this.trace.to));
  }

  /**
   * @param {number} factor over 1 to zoom out
   * @param {number} time that stays where it is
   */
  zoom(factor, time = (this.from + this.to) / 2) {
    const scale = Math.max(factor, NARROWEST_NS / this.span());
    this.show(time - (time - this.from) * scale, time + (this.to - time) * scale);
  }

  /** @param {number} pixels */
  pan(pixels) {
    const ns = pixels / this.width * this.span();
    this.show(this.from + ns, this.to + ns);
  }

  // Round times some 110 pixels apart or more.
  ticks() {
    const least = Math.max(this.span() * 110 / this.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find(times => times * power >= least) ?? 10);
    const first = Math.ceil(this.from / step);
    const length = Math.floor(this.to / step) - first + 1;
    return {step, times: Array.from({length}, (_, index) => (first + index) * step)};
  }
}
