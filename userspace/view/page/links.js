// What led to what: a launch to its GPU operation, and a waker to the wait that it ended.

/**
 * @typedef {object} Link
 * @property {boolean} isLaunch
 * @property {number} thread that launched or woke
 * @property {number} time at which it did
 * @property {number} event the operation, or the state
 * @property {Lane} lane of that event
 */

const LINKS_MAX = 120;

/** @param {Lane} lane */
function canBeLinked({track: {kind}}) {
  return kind === "stream" || kind === "state";
}

/**
 * @param {Trace} trace
 * @param {Lane} lane
 * @param {number} event
 * @returns {Link|null}
 */
function linkTo(trace, lane, event) {
  const {events} = trace;
  const thread = events.thread[event];
  if (events.count[event] > 1 || Number.isNaN(events.lead[event])) return null;
  if (lane.track.kind === "stream") {
    return {isLaunch: true, thread, time: events.start[event] - events.lead[event], event, lane};
  }
  // A wake-up that overtook the thread on its way to sleep has no wait to end.
  const time = (trace.name(events.name[event]) === "runnable" ? events.start : events.end)[event];
  return {isLaunch: false, thread, time, event, lane};
}

/**
 * The links that end in a lane within a stretch. It stops once they are over LINKS_MAX.
 * @param {Trace} trace
 * @param {Lane} lane
 * @param {number} from
 * @param {number} to
 */
function linksInto(trace, lane, from, to) {
  if (!canBeLinked(lane)) return [];
  const [first, limit] = trace.events.between(lane, from, to);
  const links = [];
  for (let event = first; event < limit && links.length <= LINKS_MAX; event++) {
    const link = linkTo(trace, lane, event);
    if (link && link.time >= from && link.time <= to) links.push(link);
  }
  return links;
}

/**
 * Those that are drawn unasked: on the screen, with both ends in these lanes, and few.
 * @param {Trace} trace
 * @param {Viewport} view
 * @param {Set<Lane|undefined>} lanes
 */
function linksAmong(trace, view, lanes) {
  const lists = [...lanes].map(lane => lane ? linksInto(trace, lane, view.from, view.to) : []);
  const links = lists.some(list => list.length > LINKS_MAX) ? [] : lists.flat();
  // Of those that would be drawn over each other, one is enough.
  const apart = new Map();
  for (const link of links.filter(each => lanes.has(originLane(trace, each)))) {
    const place = Math.round(view.xOf(arrivalOf(trace, link)) / 8);
    apart.set(`${link.thread} ${link.lane.first} ${place}`, link);
  }
  return apart.size > LINKS_MAX / 2 ? [] : [...apart.values()];
}

/**
 * What an event was caused by, and the first launches and wakes of its thread during it.
 * @param {Trace} trace
 * @param {number} event
 */
function linksOf(trace, event) {
  const {events} = trace;
  const own = events.laneOf(event);
  const [from, to] = [events.start[event], events.end[event]];
  const thread = KINDS[own.track.kind].owner === "thread" ? own.track.owner : NaN;
  const states = own.track.kind === "call" && trace.threadLane(thread, "state");
  const wakes = states ? linksInto(trace, states, from, to) : [];
  const cause = wakes.length && wakes.length <= LINKS_MAX ? wakes.pop() : linkTo(trace, own, event);

  const caused = events.lanes.filter(canBeLinked).flatMap(lane => {
    // Work can start long after its launch and, by a clock's error, before it.
    const [first, limit] =
        lane.track.kind === "stream" ? [lane.first, lane.limit] : events.between(lane, from, to);
    const links = [];
    for (let other = first; other < limit && links.length < LINKS_MAX; other++) {
      const link = events.thread[other] === thread && linkTo(trace, lane, other);
      if (link && link.time >= from && (link.time < to || link.time === from)) links.push(link);
    }
    return links;
  });
  caused.sort((one, other) => one.time - other.time);
  const effects = [true, false].flatMap(
      isLaunch => caused.filter(link => link.isLaunch === isLaunch).slice(0, LINKS_MAX));
  return {cause, effects};
}

/**
 * @param {Trace} trace
 * @param {Link} link
 */
function originLane(trace, link) {
  return trace.threadLane(link.thread, link.isLaunch ? "cuda" : "state");
}

/**
 * @param {Trace} trace
 * @param {Link} link
 */
function arrivalOf({events}, link) {
  return link.isLaunch ? events.start[link.event] : link.time;
}

/**
 * @param {Surface} surface
 * @param {string} colour
 * @param {{x: number, y: number}} from
 * @param {{x: number, y: number}} to
 */
function drawArrow({context}, colour, from, to) {
  const angle = Math.atan2(to.y - from.y, to.x - from.x);
  context.strokeStyle = context.fillStyle = colour;
  context.beginPath();
  context.moveTo(from.x, from.y);
  context.lineTo(to.x, to.y);
  context.stroke();
  context.beginPath();
  context.arc(from.x, from.y, 2, 0, 2 * Math.PI);
  context.moveTo(to.x, to.y);
  for (const side of [angle - 0.4, angle + 0.4]) {
    context.lineTo(to.x - 8 * Math.cos(side), to.y - 8 * Math.sin(side));
  }
  context.fill();
}
