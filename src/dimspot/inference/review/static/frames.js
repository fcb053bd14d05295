// The view of frames: stepping through any source, and adding a target that the model missed.

import {$, COLOURS, Panel, ask, changed, counted, element, loaded, say, showAbsence, tile} from "./shared.js";

// In screen pixels: a shorter drag is a click, and a click may miss its target by this much.
const LEAST_DRAG = 6, CLICK_SLACK = 6;
const LOUPE_REACH = 16, PLAY_FPS = 25, LONG_STEP = 10;

const section = $("#frames"), list = $("#source"), slider = $("#slider");
const close = new Panel($(".close", section), draw), scene = new Panel($(".scene", section), draw);
const loupe = element("canvas").getContext("2d", {willReadFrequently: true});
let source = null, wanted = 0, loading = null, playing = false;
let frame = null, pointer = null, pressed = null, proposal = null;

const middle = ([x, y, w, h]) => [x + w / 2, y + h / 2];
const between = (a, b) => [...a.map((at, axis) => Math.min(at, b[axis])), ...a.map((at, axis) => Math.abs(at - b[axis]))];
const proposed = () => Object.keys(proposal.boxes).map(Number);
const report = error => say(error.message, true);

/** Stretches the grey levels of the place, since a missed target is often too faint for the whole frame's. */
function magnify([x, y], reach) {
  const {picture, size} = frame, side = 2 * reach + 1, scale = picture.width / size[0];
  const [left, top] = [x, y].map(at => Math.floor(at) - reach);
  loupe.canvas.width = loupe.canvas.height = side;
  loupe.drawImage(picture, left * scale, top * scale, side * scale, side * scale, 0, 0, side, side);
  const pixels = loupe.getImageData(0, 0, side, side), {data} = pixels;
  let low = 255, high = 0;
  data.forEach((value, at) => {
    if (at % 4 < 3 && data[at | 3]) low = Math.min(low, value), high = Math.max(high, value);
  });
  data.forEach((value, at) => { if (at % 4 < 3) data[at] = 255 * (value - low) / (high - low || 1); });
  loupe.putImageData(pixels, 0, 0);
  close.show(loupe.canvas, [left, top, side, side]);
}

function draw() {
  if (section.hidden || !frame?.picture) return close.clear(), scene.clear();
  const box = proposal?.boxes[frame.number];
  scene.show(frame.picture, [0, 0, ...frame.size]);
  for (const {box, kind, name} of frame.boxes) scene.box(box, COLOURS[kind], 5, kind === "rejected" ? "" : name);
  if (proposal) scene.path(Object.values(proposal.boxes).map(each => middle(each).map(at => at - 0.5)), COLOURS.added, box);
  if (pressed) scene.box(between(pressed, pointer), COLOURS.added, 0);
  if (box && !pressed) {
    magnify(middle(box), Math.max(Math.round(1.5 * Math.max(box[2], box[3])), LOUPE_REACH));
    close.box(box, COLOURS.added, 0);
    scene.box(box, COLOURS.added, 7);
  } else {
    magnify(pointer ?? frame.size.map(side => side / 2), Math.max(LOUPE_REACH, Math.round(LOUPE_REACH / scene.scale)));
  }
}

/** Frames are fetched one at a time, and those that a quick hand has passed are never asked for. */
async function catchUp() {
  while (frame?.source !== source || frame.number !== wanted) {
    const place = {source, number: wanted};
    const answer = await ask("frame", place).catch(error => ({length: 1, absence: error.message}));
    frame = {...answer, ...place, picture: answer.picture && await loaded(answer.picture)};
    slider.max = frame.length - 1;
    slider.value = wanted;
    $("#number").textContent = `frame ${frame.number} / ${frame.length - 1}`;
    showAbsence(section, frame.absence);
    draw();
  }
}

function goTo(number) {
  wanted = number;
  return loading ??= catchUp().finally(() => (loading = null));
}

async function setPlaying(on) {
  const starts = on && !playing;
  playing = on;
  $("#play span").textContent = on ? "Pause" : "Play";
  while (starts && playing && !section.hidden && frame?.length > 1) {
    const numbers = proposal ? proposed() : [0, frame.length - 1], last = numbers.at(-1);
    const pause = new Promise(resolve => setTimeout(resolve, 1000 / PLAY_FPS));
    await Promise.all([goTo(wanted < numbers[0] || wanted >= last ? numbers[0] : wanted + 1), pause]);
  }
  if (starts) setPlaying(false);
}

function stepTo(number) {
  setPlaying(false);
  goTo(Math.min(Math.max(number, 0), slider.max));
}

function propose(found) {
  proposal = found;
  $("#proposal").hidden = !found;
  $("#hint").hidden = !!found;
  if (found) {
    const numbers = proposed(), span = numbers.length > 1 ? `, from ${numbers[0]} to ${numbers.at(-1)}` : "";
    $("#proposal b").textContent = `Seen in ${counted(numbers.length, "frame")}${span}. Give it a class to add it.`;
    $("#proposal .tiles").replaceChildren(...found.strip.filter(({number}) => number in found.boxes)
      .map(({number, closeUp}) => tile(closeUp, String(number), () => stepTo(number))));
  } else {
    setPlaying(false);
  }
  draw();
  changed();
}

function trim(keeps) {
  const kept = Object.entries(proposal?.boxes ?? {}).filter(([number]) => keeps(+number));
  if (kept.length) propose({...proposal, boxes: Object.fromEntries(kept)});
}

async function follow(place) {
  const asked = {source: frame.source, number: frame.number, place};
  propose(null);
  say("Following the target…");
  const found = await ask("follow", {...asked, slack: Math.min(Math.max(CLICK_SLACK / scene.scale, 2), 100)});
  say("");
  if (source === asked.source) propose(found);
}

function choose(key, number = 0) {
  list.value = source = key;
  propose(null);
  return goTo(number);
}

/** A folder can hold thousands of stills, so only those round `near` are listed. It stays chosen if it is there. */
async function listSources(near, number = 0) {
  const search = $("#search").value, {sources, total} = await ask("sources", {search, near});
  if (search !== $("#search").value) return;
  if (!search) $("#search").placeholder = `Find among ${total.toLocaleString("en")}`;
  list.replaceChildren(...sources.map(({key, name, events}) => new Option(`${name} (${counted(events, "event")})`, key)));
  if (sources.some(({key}) => key === near)) choose(near, number);
  else if (total) choose(sources[0].key);
}

async function stepSource(step) {
  if (!list.options[list.selectedIndex + step]) await listSources(source, wanted);
  const option = list.options[list.selectedIndex + step];
  if (option) choose(option.value);
}

scene.canvas.onpointerdown = event => {
  if (!frame?.picture || event.button) return;
  setPlaying(false);
  const place = scene.toFrame(event);
  if (place.some((at, axis) => at < 0 || at > frame.size[axis])) return;
  pressed = pointer = place;
  scene.canvas.setPointerCapture(event.pointerId);
};
scene.canvas.onpointermove = event => {
  if (!frame?.picture) return;
  pointer = scene.toFrame(event).map((at, axis) => Math.min(Math.max(at, 0), frame.size[axis]));
  draw();
};
scene.canvas.onpointerup = () => {
  if (!pressed) return;
  const box = between(pressed, pointer), dragged = Math.min(box[2], box[3]) >= Math.max(LEAST_DRAG / scene.scale, 1);
  follow(dragged ? box : pressed.map(at => at - 0.5)).catch(report);
  pressed = null;
};
slider.oninput = () => stepTo(+slider.value);
list.onchange = () => { list.blur(); choose(list.value); };
$("#search").oninput = () => listSources(source, wanted).catch(report);
$("#previous-source").onclick = () => stepSource(-1).catch(report);
$("#next-source").onclick = () => stepSource(1).catch(report);
$("#play").onclick = () => setPlaying(!playing);
$("#cut-start").onclick = () => trim(number => number >= frame.number);
$("#cut-end").onclick = () => trim(number => number <= frame.number);
$("#discard").onclick = () => propose(null);

export const frames = {
  section,
  open(event) {
    if (event) $("#search").value = "";
    frame = null;
    return listSources(event?.source ?? source, event?.number ?? wanted);
  },
  offers: () => (proposal ? {confirm: "Add as", needsName: true} : {}),
  async confirm(name) {
    const {step} = await ask("add", {source, boxes: proposal.boxes, name});
    say(`Added a target as ${name}, in ${counted(proposed().length, "frame")}.`);
    await frames.open();
    return {step};
  },
  press({key, shiftKey}) {
    const step = {ArrowLeft: -1, ArrowRight: 1}[key];
    if (step) stepTo(wanted + step * (shiftKey ? LONG_STEP : 1));
    return step;
  },
};
