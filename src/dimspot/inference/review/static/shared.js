// What the three views have in common. Users' text enters the page only through textContent and fillText.

export const $ = (selector, within = document) => within.querySelector(selector);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
// These are drawn on footage, so they stay the same in light and dark.
export const COLOURS = {unjudged: "#ffd200", confirmed: "#5aff7a", rejected: "#ff5a64", added: "#00dcff"};

/** Tells of "state", the progress that the server has sent, and of "change", in what the keys would do. */
export const news = new EventTarget();
export const changed = () => news.dispatchEvent(new Event("change"));

export async function ask(address, body = {}) {
  const options = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
  const response = await fetch(address, options).catch(() => {
    throw new Error("dimspot review does not answer. Start it again, and then repeat your last key.");
  });
  if (!response.ok) throw new Error(await response.text());
  const answer = await response.json();
  if (answer.state) news.dispatchEvent(new CustomEvent("state", {detail: answer.state}));
  return answer;
}

export function say(text, isError = false) {
  Object.assign($("#status"), {textContent: text, className: isError ? "error" : ""});
}

export function showAbsence(section, text) {
  Object.assign($(".absence", section), {textContent: text ?? "", hidden: !text});
}

export const loaded = src => new Promise((resolve, reject) => {
  const image = element("img", {onload: () => resolve(image), onerror: () => reject(new Error("A picture is damaged.")), src});
});

export function tile(src, text, onclick) {
  const button = element("button", {title: text, onclick});
  button.append(element("img", {loading: "lazy", alt: "", src}), text);
  return button;
}

export function markCurrent(nodes, current) {
  [...nodes].forEach((node, at) => node.setAttribute("aria-current", at === current));
}

/** A canvas that shows a rectangle of a frame as large as it fits, and is drawn on in the frame's pixels. */
export class Panel {
  constructor(canvas, redraw) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    new ResizeObserver(redraw).observe(canvas);
  }

  clear() {
    const {canvas} = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
  }

  show(image, [x, y, w, h]) {
    const {clientWidth, clientHeight} = this.canvas;
    this.clear();
    this.scale = Math.min(clientWidth / w, clientHeight / h);
    this.origin = [(clientWidth - w * this.scale) / 2 - x * this.scale, (clientHeight - h * this.scale) / 2 - y * this.scale];
    this.pen.imageSmoothingEnabled = w * this.scale < 3 * image.width;
    this.pen.imageSmoothingQuality = "high";
    this.pen.drawImage(image, ...this.toCanvas([x, y]), w * this.scale, h * this.scale);
  }

  toCanvas(point) {
    return point.map((at, axis) => this.origin[axis] + at * this.scale);
  }

  toFrame(pointer) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return [pointer.clientX - left, pointer.clientY - top].map((at, axis) => (at - this.origin[axis]) / this.scale);
  }

  /** Strokes in black and then in colour, which shows on any ground. */
  stroke(path, colour, width = 1.5) {
    for (const [strokeStyle, lineWidth] of [["#0009", width + 2], [colour, width]]) {
      Object.assign(this.pen, {strokeStyle, lineWidth, lineJoin: "round"}).stroke(path);
    }
  }

  /** The outline stands `gap` screen pixels off the box, so that it hides nothing of a point. */
  box([x, y, w, h], colour, gap, text) {
    const [left, top] = this.toCanvas([x, y]), path = new Path2D();
    path.rect(left - gap, top - gap, w * this.scale + 2 * gap, h * this.scale + 2 * gap);
    this.stroke(path, colour);
    if (text) this.label(text, left - gap, Math.max(top - gap - 5, 12), colour);
  }

  /** The line leaves out the `target`'s box, or that of a hovering target would hide it. */
  path(centres, colour, target) {
    const path = new Path2D(), outside = new Path2D();
    outside.rect(0, 0, this.canvas.width, this.canvas.height);
    if (target) outside.rect(...this.toCanvas(target.slice(0, 2)).map(at => at - 5), ...target.slice(2).map(side => side * this.scale + 10));
    this.pen.save();
    this.pen.clip(outside, "evenodd");
    for (const [x, y] of centres) path.lineTo(...this.toCanvas([x + 0.5, y + 0.5]));
    this.pen.globalAlpha = 0.55;
    this.stroke(path, colour, 1);
    this.pen.restore();
  }

  label(text, x, y, fillStyle) {
    Object.assign(this.pen, {font: "12px system-ui", strokeStyle: "#000", lineWidth: 3, fillStyle});
    this.pen.strokeText(text, x, y);
    this.pen.fillText(text, x, y);
  }
}
