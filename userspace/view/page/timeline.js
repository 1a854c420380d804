// The timeline: what is on the screen, what is chosen, and how a frame is put together.

const RULER_HEIGHT = 24;
const INDENT = 10;

/** @typedef {{subject: Subject, cause: Cause, stall: Stall}} Finding */

class Timeline {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.rows = new Rows(trace);
    this.view = new Viewport(trace);
    this.search = new Search(trace);
    this.scroller = byId("scroller");
    this.surface = new Surface("tracks", this.scroller, () => this.draw());
    this.selected = -1;
    /** @type {Link[]} of the selected event */
    this.links = [];
    /** @type {Finding|null} */
    this.finding = null;
    /** @type {number[]|null} the two times between which the user is dragging */
    this.sweep = null;
    this.fitRows();
    this.select(-1);
  }

  fitRows() {
    byId("extent").style.height = `${RULER_HEIGHT + this.rows.height}px`;
    this.surface.invalidate();
  }

  /** @param {number} event -1 for none */
  select(event) {
    const {cause, effects} = event < 0 ? {cause: null, effects: []} : linksOf(this.trace, event);
    this.selected = event;
    this.links = cause ? [cause, ...effects] : effects;
    const details = new Details(this);
    if (event >= 0) {
      details.showEvent(event, cause, effects);
    } else if (this.finding) {
      details.showFinding(this.finding);
    } else {
      details.showHelp();
    }
    this.surface.invalidate();
  }

  /**
   * Selects an event, and brings it on the screen at a size that can be seen.
   * @param {number} event
   */
  goTo(event) {
    const {view, scroller, trace: {events}} = this;
    const [start, end] = [events.start[event], events.end[event]];
    const span = end > start ? Math.min(view.span(), 40 * (end - start)) : view.span();
    const edge = view.span() / 10;
    if (span < view.span() || end < view.from + edge || start > view.to - edge) {
      const from = start - Math.max(span - (end - start), span / 2) / 2;
      view.show(from, from + span);
    }
    const row = this.rows.reveal(events.laneOf(event));
    this.fitRows();
    const room = scroller.clientHeight - RULER_HEIGHT - LANE_HEIGHT;
    if (row && (row.y < scroller.scrollTop || row.y > scroller.scrollTop + room)) {
      scroller.scrollTop = row.y - room / 2;
    }
    this.select(event);
  }

  /**
   * Zooms to a cause's worst instance, and lights up its chain.
   * @param {Finding|null} finding
   */
  showFinding(finding) {
    this.finding = finding;
    if (finding) this.view.frame(finding.cause.worst_start_ns, finding.cause.worst_end_ns);
    this.rows.light(finding && this.chainOf(finding));
    this.fitRows();
    this.select(-1);
    if (!finding) return;
    this.scroller.scrollTop = 0;
    this.scroller.focus({preventScroll: true});
    byId("timeline").scrollIntoView({block: "nearest"});
  }

  /** @param {number} threadId */
  showThread(threadId) {
    const lane = this.trace.threadTracks.get(threadId)?.[0].lanes[0];
    this.showFinding(null);
    const row = lane && this.rows.reveal(lane);
    this.fitRows();
    this.scroller.scrollTop = (row?.y ?? 0) - 2 * HEADING_HEIGHT;
    byId("timeline").scrollIntoView({block: "nearest"});
  }

  /** @param {Finding} finding */
  chainOf({subject, cause, stall}) {
    const threads = stall.chain.map(link => link.thread_id);
    return {
      title: `Chain of the worst ${cause.cause} stall of ${subject.name}`,
      gpu: subject.gpu_id,
      threads: subject.thread_id ? [subject.thread_id, ...threads] : threads,
      from: this.view.from,
      to: this.view.to,
    };
  }

  /** @param {PlacedRow} row */
  topOf(row) {
    return RULER_HEIGHT + row.y - this.scroller.scrollTop;
  }

  /**
   * What is at a point of the canvas.
   * @param {{x: number, y: number}} point
   */
  hit({x, y}) {
    const {view} = this;
    const down = y - RULER_HEIGHT + this.scroller.scrollTop;
    const row = y < RULER_HEIGHT ? undefined : this.rows.between(down, down).at(0);
    const slack = 3 * view.span() / view.width;
    const isOnLane = row?.lane && x >= view.left;
    return {
      row,
      event: isOnLane && row.lane ? this.trace.events.nearest(row.lane, view.timeOf(x), slack) : -1
    };
  }

  draw() {
    const {surface, view, scroller: {clientWidth: width, clientHeight: height, scrollTop}} = this;
    view.left = Math.round(Math.min(220, width / 3));
    view.width = Math.max(width - view.left - 8, 1);
    surface.begin(width, height);

    const rows = this.rows.between(scrollTop, scrollTop + height - RULER_HEIGHT);
    const painter = new LanePainter(this.trace, surface, view, this.search);
    const ticks = view.ticks();
    if (this.finding) painter.namesFrom = view.xOf(this.finding.cause.worst_start_ns);
    for (const time of ticks.times) {
      surface.box(surface.theme.band, Math.round(view.xOf(time)), 0, 1, height);
    }
    for (const row of rows) {
      if (row.lane) painter.paint(row.lane, this.topOf(row) + 1, row.height - 2);
    }
    if (this.finding) this.drawFinding(this.finding, rows, height);
    for (const row of rows) this.drawLabel(row, width);
    if (!rows.length) surface.text("No events", surface.theme.faint, view.left, 48, width);

    surface.context.save();
    surface.context.beginPath();
    surface.context.rect(view.left, 0, view.width, height);
    surface.context.clip();
    this.drawLinks(rows);
    this.drawSelection(rows, painter);
    surface.context.restore();
    this.drawRuler(ticks, width, height);
    fill(byId("window"), formatWindow(view.from, view.to));
    showDetailLevel(this.trace.events, view, painter.sawCrowd);
  }

  /**
   * @param {PlacedRow} row
   * @param {number} width
   */
  drawLabel(row, width) {
    const {surface, surface: {theme}} = this;
    const top = this.topOf(row);
    const x = 10 + INDENT * (row.depth + Number(!!row.isMinor));
    const colour = row.isMinor ? theme.faint : row.isLit ? theme.stall : theme.text;
    const label = row.children ? `${row.isOpen ? "\u25be" : "\u25b8"} ${row.label}` : row.label;
    if (row.children) surface.box(theme.band, 0, top, width, row.height - 1);
    if (row.isLit) surface.box(theme.stall, 0, top - 3, 3, row.height + 3);
    surface.setFont(row.children ? "bold" : "normal");
    const right = row.lane ? this.view.left - 6 : width;
    surface.text(label, colour, x, top + row.height / 2, right - x);
    surface.setFont();
  }

  /**
   * Veils all but the chain's tracks during the stall.
   * @param {Finding} finding
   * @param {PlacedRow[]} rows
   * @param {number} height
   */
  drawFinding({cause}, rows, height) {
    const {surface, view, surface: {theme}} = this;
    const [left, right] = [cause.worst_start_ns, cause.worst_end_ns].map(
        time => Math.round(clamp(view.xOf(time), view.left - 1, view.left + view.width + 1)));
    surface.context.globalAlpha = 0.55;
    for (const row of rows.filter(each => each.lane)) {
      /** @type {(from: number, to: number) => void} */
      const veil = (from, to) =>
          surface.box(theme.card, from, this.topOf(row), to - from, row.height);
      veil(view.left, left);
      if (!row.isLit) veil(left, right);
      veil(right, view.left + view.width);
    }
    surface.context.globalAlpha = 1;
    for (const x of [left, right]) {
      if (x === clamp(x, view.left, view.left + view.width))
        surface.box(theme.stall, x, 0, 1, height);
    }
  }

  /** @param {PlacedRow[]} rows */
  drawLinks(rows) {
    const {context, theme} = this.surface;
    if (!inputById("arrows").checked) return;
    context.globalAlpha = this.finding ? 0.85 : 0.45;
    const lanes = rows.flatMap(row => (row.isLit || !this.finding) && row.lane || []);
    for (const link of linksAmong(this.trace, this.view, new Set(lanes))) {
      this.drawLink(link, theme.text);
    }
    context.globalAlpha = 1;
    context.lineWidth = 1.5;
    for (const link of this.links) this.drawLink(link, theme.accent);
  }

  /**
   * @param {Link} link
   * @param {string} colour
   */
  drawLink(link, colour) {
    const origin = originLane(this.trace, link);
    const [from, to] = [origin && this.rows.byLane.get(origin), this.rows.byLane.get(link.lane)];
    if (!from || !to) return;
    const arrival = arrivalOf(this.trace, link);
    drawArrow(
        this.surface, colour, {x: this.view.xOf(link.time), y: this.topOf(from) + from.height / 2},
        {x: this.view.xOf(arrival), y: this.topOf(to) + to.height / 2});
  }

  /**
   * @param {PlacedRow[]} rows
   * @param {LanePainter} painter
   */
  drawSelection(rows, painter) {
    if (this.selected < 0) return;
    const {context, theme} = this.surface;
    const lane = this.trace.events.laneOf(this.selected);
    const [x, width] = painter.extentOf(this.selected);
    context.strokeStyle = theme.text;
    context.lineWidth = 2;
    for (const row of rows.filter(each => each.lane === lane && width >= 0)) {
      context.strokeRect(x, this.topOf(row) + 1, Math.max(width, 1), row.height - 2);
    }
  }

  /**
   * @param {{step: number, times: number[]}} ticks
   * @param {number} width
   * @param {number} height
   */
  drawRuler({step, times}, width, height) {
    const {surface, view, surface: {theme}} = this;
    const middle = RULER_HEIGHT / 2;
    surface.box(theme.card, 0, 0, width, RULER_HEIGHT);
    surface.box(theme.line, 0, RULER_HEIGHT - 1, width, 1);
    const span = this.sweep ? Math.abs(this.sweep[1] - this.sweep[0]) : view.span();
    surface.text(`${formatDuration(span)} across`, theme.faint, 10, middle, view.left - 16);
    for (const time of times) {
      const x = Math.round(view.xOf(time));
      surface.box(theme.line, x, 6, 1, RULER_HEIGHT - 6);
      const label = `${formatInstant(time, step)} s`;
      const fits = x + 4 + surface.context.measureText(label).width < width;
      if (fits) surface.text(label, theme.faint, x + 4, middle, width);
    }
    if (!this.sweep) return;
    const [one, other] = this.sweep.map(time => view.xOf(time));
    surface.context.globalAlpha = 0.2;
    surface.box(theme.accent, one, 0, other - one, height);
  }
}
