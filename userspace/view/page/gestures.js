// The mouse and the keys on the timeline.

// A press that moves less than this is a click.
const DRAG_PIXELS = 4;

/** @param {Timeline} timeline */
function attachPointer(timeline) {
  const {view, scroller, surface, surface: {canvas}} = timeline;
  /** @type {{x: number, y: number, sweeps: boolean, hasMoved: boolean}|null} */
  let press = null;

  canvas.addEventListener("pointerdown", event => {
    if (event.button) return;
    const point = surface.pointOf(event);
    press = {...point, sweeps: event.shiftKey || point.y < RULER_HEIGHT, hasMoved: false};
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", event => {
    const {x, y} = surface.pointOf(event);
    showTip(event, press ? null : describePoint(timeline, {x, y}));
    if (!press || !press.hasMoved && Math.hypot(x - press.x, y - press.y) < DRAG_PIXELS) return;
    press.hasMoved = true;
    if (press.sweeps) {
      timeline.sweep = [press.x, x].map(each => clamp(view.timeOf(each), view.from, view.to));
    } else {
      view.pan(press.x - x);
      scroller.scrollTop += press.y - y;
      Object.assign(press, {x, y});
    }
    surface.invalidate();
  });
  canvas.addEventListener("pointerup", () => {
    const {sweep} = timeline;
    if (sweep && sweep[0] !== sweep[1]) view.show(Math.min(...sweep), Math.max(...sweep));
    if (press && !press.hasMoved) clickAt(timeline, press);
  });
  canvas.addEventListener("lostpointercapture", () => {
    press = timeline.sweep = null;
    surface.invalidate();
  });
  canvas.addEventListener("pointerleave", event => showTip(event, null));
  canvas.addEventListener("dblclick", event => {
    if (timeline.hit(surface.pointOf(event)).event >= 0) frameSelection(timeline);
  });
  canvas.addEventListener("wheel", event => turnWheel(timeline, event), {passive: false});
  scroller.addEventListener("scroll", () => surface.invalidate());
}

/**
 * @param {Timeline} timeline
 * @param {{x: number, y: number}} point
 */
function describePoint(timeline, point) {
  const {trace, trace: {events}} = timeline;
  const {row, event} = timeline.hit(point);
  timeline.surface.canvas.style.cursor = point.y < RULER_HEIGHT ? "col-resize" :
      event >= 0 || row?.children                               ? "pointer" :
                                                                  "";
  if (event < 0 || !row?.lane) return row?.lane && point.x < timeline.view.left ? row.label : null;
  const name = events.count[event] > 1 ? `${formatCount(events.count[event])} events, merged` :
                                         trace.shortName(row.lane.track, event);
  return events.duration(event) ? `${name}: ${formatDuration(events.duration(event))}` : name;
}

/**
 * @param {Timeline} timeline
 * @param {{x: number, y: number}} point
 */
function clickAt(timeline, point) {
  const {row, event} = timeline.hit(point);
  if (!row?.children) {
    timeline.select(event);
    return;
  }
  timeline.rows.toggle(row);
  timeline.fitRows();
}

/**
 * A pinch comes as a turn with Ctrl. A plain turn is left to scroll.
 * @param {Timeline} timeline
 * @param {WheelEvent} event
 */
function turnWheel({view, surface}, event) {
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  if (event.ctrlKey || event.metaKey) {
    const time = clamp(view.timeOf(surface.pointOf(event).x), view.from, view.to);
    view.zoom(2 ** clamp(event.deltaY * pixels / 100, -1, 1), time);
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    view.pan((event.deltaX || event.deltaY) * pixels);
  } else {
    return;
  }
  event.preventDefault();
  surface.invalidate();
}

/** @param {Timeline} timeline */
function frameSelection({view, surface, selected, trace: {events}}) {
  if (selected >= 0) view.frame(events.start[selected], events.end[selected]);
  surface.invalidate();
}

/** @param {Timeline} timeline */
function attachKeys(timeline) {
  const {view, trace, surface} = timeline;
  const zoomIn = () => view.zoom(1 / 2);
  const zoomOut = () => view.zoom(2);
  const showAll = () => view.show(trace.from, trace.to);
  const left = () => view.pan(-view.width / 5);
  const right = () => view.pan(view.width / 5);
  /** @type {Record<string, (() => void)|undefined>} */
  const keys = {
    "w": zoomIn,
    "+": zoomIn,
    "=": zoomIn,
    "s": zoomOut,
    "-": zoomOut,
    "a": left,
    "arrowleft": left,
    "d": right,
    "arrowright": right,
    "0": showAll,
    "f": () => frameSelection(timeline),
    "/": () => byId("search").focus(),
    "escape": () => timeline.selected < 0 ? timeline.showFinding(null) : timeline.select(-1),
  };
  document.addEventListener("keydown", event => {
    const act = keys[event.key.toLowerCase()];
    const isElsewhere = event.target instanceof Element &&
        event.target.closest("[type=search], #flames, #summaries");
    if (!act || isElsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
    surface.invalidate();
  });

  const buttons = {"zoom-in": zoomIn, "zoom-out": zoomOut, "zoom-all": showAll};
  for (const [id, act] of Object.entries(buttons)) byId(id).addEventListener("click", act);
  for (const id of [...Object.keys(buttons), "arrows"]) {
    byId(id).addEventListener("click", () => surface.invalidate());
  }
}
