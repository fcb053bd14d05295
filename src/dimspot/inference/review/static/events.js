// The view of events: one group of look-alikes at a time, with one of its members playing.

import {$, COLOURS, Panel, ask, changed, counted, loaded, markCurrent, say, showAbsence, tile} from "./shared.js";

// Exposures play slowly enough to be seen, and fast video no faster than a screen shows it.
const SLOWEST_FPS = 5, FASTEST_FPS = 30;
const KEPT_LOOPS = 6, MEAN_SHARE = 0.28;

const section = $("#events"), tiles = $("#alike .tiles");
const close = new Panel($(".close", section), draw), scene = new Panel($(".scene", section), draw);
const skipped = new Set(), takenOut = new Set(), loops = new Map();
let group = [], current = 0, loop = null, tick = 0, timer = null, paused = false;

const chosen = () => group.filter(event => !takenOut.has(event));
const keys = events => events.map(event => event.key);
const subject = events => counted(events.length, "event");

async function fetchLoop(key) {
  const own = await ask("loop", {event: key});
  const load = async (holder, name) => { if (holder[name]) holder[name] = await loaded(holder[name]); };
  own.thumbnail &&= `thumbnail?event=${key}`;
  await Promise.all([load(own, "mean"), load(own, "thumbnail"),
                     ...own.frames.flatMap(frame => [load(frame, "closeUp"), load(frame, "scene")])]);
  return own;
}

function loopOf({key}) {
  if (!loops.has(key)) {
    loops.set(key, fetchLoop(key).catch(error => (loops.delete(key), {frames: [], absence: error.message})));
    if (loops.size > KEPT_LOOPS) loops.delete(loops.keys().next().value);
  }
  return loops.get(key);
}

function draw() {
  const frame = loop?.frames[tick], whole = image => [0, 0, image.width, image.height];
  if (frame?.scene) {
    const {side, size, path, mean} = loop;
    close.show(frame.closeUp, [...frame.centre.map(at => at - (side - 1) / 2), side, side]);
    scene.show(frame.scene, [0, 0, ...size]);
    scene.path(path, COLOURS.unjudged, frame.box);
    if (frame.box) close.box(frame.box, COLOURS.unjudged, 8);
    scene.box(frame.box ?? [...frame.centre, 1, 1], frame.box ? COLOURS.unjudged : "#fffc", 7);
    if (mean) {
      const inset = MEAN_SHARE * side * close.scale, bottom = close.canvas.clientHeight;
      close.pen.drawImage(mean, 0, bottom - inset, inset, inset);
      close.label("mean", 4, bottom - 5, "#fff");
    }
  } else {
    const still = frame?.closeUp ?? loop?.tile;
    still ? close.show(still, whole(still)) : close.clear();
    loop?.thumbnail ? scene.show(loop.thumbnail, whole(loop.thumbnail)) : scene.clear();
  }
  $("#playing").textContent = frame?.scene && loop.frames.length > 1
    ? `frame ${frame.number} · Space ${paused ? "plays" : "pauses"}` : "";
}

function describe(event) {
  const {name, probability, score, verdict, first, last, track, time, sourceName} = event;
  const figure = value => value.toLocaleString("en", {maximumSignificantDigits: 3});
  $("#name").textContent = name;
  $("#facts").textContent = [
    probability < 1 && `${Math.round(100 * probability)}% sure of the class`,
    score !== null && `score ${figure(score)}`,
    last > first && counted(last - first + 1, "frame"),
    verdict && `now ${verdict[0]}${verdict[1] ? ` as ${verdict[1]}` : ""}`,
  ].filter(Boolean).join(" · ");
  $("#where").textContent = [sourceName, track && `track ${track}`, last > first && `frames ${first} to ${last}`,
                             time && (time.includes("T") ? time : `${time} s in`)].filter(Boolean).join(", ");
}

function describeGroup() {
  $("#alike b").textContent = `Same place, same look: one key judges ${chosen().length} of these ${group.length}.`;
  $("#out span").textContent = takenOut.has(group[current]) ? "Put this one back" : "Take this one out";
  group.forEach((event, at) => tiles.children[at]?.classList.toggle("out", takenOut.has(event)));
  markCurrent(tiles.children, current);
  changed();
}

async function play(at) {
  const event = group[current = at];
  clearInterval(timer);
  describe(event);
  describeGroup();
  tiles.children[at]?.scrollIntoView({block: "nearest"});
  showAbsence(section, null);
  const waiting = loop = {frames: []};
  draw();
  // The stored close-up comes at once, while a long video is still being sought.
  loaded(`tile?event=${event.key}`).then(image => { if (loop === waiting) loop.tile = image, draw(); }, () => {});
  const own = await loopOf(event);
  if (loop !== waiting) return;
  [loop, tick] = [Object.assign(waiting, own), 0];
  showAbsence(section, loop.absence);
  draw();
  const fps = Math.min(Math.max(loop.fps ?? (loop.absence ? FASTEST_FPS : 0), SLOWEST_FPS), FASTEST_FPS);
  if (loop.frames.length > 1) timer = setInterval(advance, 1000 / fps);
}

function advance() {
  if (paused || section.hidden) return;
  tick = (tick + 1) % loop.frames.length;
  draw();
}

/** Shows a group. The promise is kept once its first member plays. */
export async function present(events) {
  group = events;
  takenOut.clear();
  $("#event").hidden = !group.length;
  $("#done").hidden = !!group.length;
  $("#unskip").hidden = !skipped.size;
  $("#alike").hidden = group.length < 2;
  tiles.replaceChildren(...(group.length < 2 ? [] : group).map((event, at) =>
    tile(`tile?event=${event.key}`, event.name, () => play(at))));
  if (group.length) return play(0);
  clearInterval(timer);
  changed();
}

async function next() {
  const {groups: [first = [], second]} = await ask("queue", {skip: [...skipped]});
  present(first).then(() => second && loopOf(second[0]));
}

async function judge(address, body, describeIt) {
  const events = chosen();
  try {
    const {step} = await ask(address, {events: keys(events), ...body});
    say(describeIt(subject(events)));
    return {step};
  } finally {
    await next().catch(error => say(error.message, true));
  }
}

$("#out").onclick = () => {
  if (group.length < 2) return;
  if (takenOut.delete(group[current])) return describeGroup();
  takenOut.add(group[current]);
  // The next key judges those that are left, so one of them must be on show.
  play(group.indexOf(chosen().find(event => group.indexOf(event) > current) ?? chosen()[0] ?? group[current]));
};
$("#unskip").onclick = () => { skipped.clear(); return next(); };

export const events = {
  section,
  open: next,
  /** The event on show and its frame, for the view of frames to begin at. */
  place: () => group[current] && {...group[current], number: loop.frames[tick]?.number ?? group[current].first},
  offers() {
    const names = [...new Set(chosen().map(event => event.name))], count = chosen().length;
    const all = count > 1 ? ` all ${count}` : "";
    const confirm = `Confirm${all} as ${names.length > 1 ? "named" : names[0]}`;
    return count ? {confirm, reject: group[0].added ? "Remove" : `Reject${all}`, skip: true} : {};
  },
  confirm: name => judge("confirm", {name}, what => `Confirmed ${what}${name ? ` as ${name}` : ""}.`),
  reject: () => judge("reject", {}, what => (group[0].added ? "Removed the target." : `Rejected ${what}.`)),
  async skip() {
    const own = chosen();
    keys(own).forEach(key => skipped.add(key));
    await next();
    say(`Skipped ${subject(own)}.`);
    return {unskip: () => (keys(own).forEach(key => skipped.delete(key)), own)};
  },
  press({key}) {
    const step = {ArrowLeft: -1, ArrowRight: 1}[key];
    if (step && group.length > 1) play((current + step + group.length) % group.length);
    if (key === " ") paused = !paused, draw();
    return step || key === " ";
  },
};
