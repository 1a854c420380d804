// A canvas that is sharp at any pixel ratio, follows the colour scheme, and redraws once a frame.

class Surface {
  /**
   * @param {string} id
   * @param {HTMLElement} box whose size it follows
   * @param {() => void} draw
   */
  constructor(id, box, draw) {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.theme = readTheme();
    this.draw = draw;
    this.isStale = false;
    new ResizeObserver(() => this.invalidate()).observe(box);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.theme = readTheme();
      this.invalidate();
    });
  }

  invalidate() {
    // What it names may be about to move from under the pointer.
    byId("tip").hidden = true;
    if (this.isStale) return;
    this.isStale = true;
    requestAnimationFrame(() => {
      this.isStale = false;
      this.draw();
    });
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  begin(width, height) {
    const {canvas, context} = this;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    this.setFont();
  }

  setFont(weight = "normal") {
    this.context.font = `${weight} 11px system-ui, sans-serif`;
  }

  /**
   * @param {string|CanvasPattern} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  box(colour, x, y, width, height) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  /**
   * Writes as much as fits in `room`.
   * @param {string} text
   * @param {string} colour
   * @param {number} x
   * @param {number} middle
   * @param {number} room
   */
  text(text, colour, x, middle, room) {
    if (room < 18) return;
    const {context} = this;
    // No character is under two pixels wide, and a kernel's name can have thousands.
    const whole = printable(text.slice(0, room / 2));
    let shown = whole;
    for (let length = whole.length, width; (width = context.measureText(shown).width) > room;) {
      length = Math.min(length - 1, Math.floor(length * room / width));
      if (length < 2) return;
      shown = `${whole.slice(0, length)}\u2026`;
    }
    context.fillStyle = colour;
    context.fillText(shown, x, middle + 0.5);
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return {x: event.clientX - left, y: event.clientY - top};
  }
}
