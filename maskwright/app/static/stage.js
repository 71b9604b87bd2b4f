// The canvas: draws a photo with its mask and strokes, and turns the pointer into strokes.

import { element } from "./page.js";

export const ERASER = 0;
export const BACKGROUND = 2;
export const PAN = -1;
export const BACKGROUND_COLOUR = "#ff4545";
export const LOOKS = ["Tint", "Cut-out", "Photo"];
const MARGIN = { side: 16, bottom: 40 };

/** Strokes number the objects 1, 3, 4, ... and masks 1, 2, 3, ... */
export const strokeOf = (label) => (label === 1 ? 1 : label + 1);
const labelOf = (stroke) => (stroke === 1 ? 1 : stroke - 1);

/** Turn the server's polygons into paths in the photo's pixels. */
function toPaths(outlines, photo) {
  if (!outlines) return [];
  const [sx, sy] = [photo.width / outlines.width, photo.height / outlines.height];
  return Object.entries(outlines.shapes).map(([value, polygons]) => {
    const path = new Path2D();
    for (const xy of polygons) {
      path.moveTo((xy[0] + 0.49) * sx, (xy[1] + 0.5) * sy); // a lone pixel needs some length
      for (let i = 0; i < xy.length; i += 2) path.lineTo((xy[i] + 0.5) * sx, (xy[i + 1] + 0.5) * sy);
      path.closePath();
    }
    return { value: Number(value), path, pixel: sx };
  });
}

export class Stage {
  tool = 1;
  size = 14; // on the screen
  look = LOOKS[0];
  locked = false;
  spaceHeld = false;
  pending = []; // strokes that the server has not answered yet
  #canvas = element("canvas");
  #mask = [];
  #strokes = [];
  #view = { scale: 1, x: 0, y: 0, fitted: true };
  #photo;
  #image;
  #drag;
  #frame;

  constructor(colours, onStroke, onZoom) {
    Object.assign(this, { colours, onStroke, onZoom });
    const canvas = this.#canvas;
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = () => this.#release();
    canvas.onpointercancel = () => this.abandon();
    canvas.onpointerleave = () => (element("brush").hidden = true);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => (this.#view.fitted ? this.fit() : this.draw())).observe(canvas);
  }

  get isReady() {
    return Boolean(this.#image);
  }

  setPhoto(photo) {
    [this.#photo, this.#image, this.#drag] = [photo, null, null];
    [this.#mask, this.#strokes, this.pending] = [[], [], []];
    this.fit();
  }

  setImage(image) {
    if (image.width > (this.#image?.width ?? 0)) this.#image = image;
    this.draw();
  }

  setView({ mask, strokes }) {
    [this.#mask, this.#strokes] = [toPaths(mask, this.#photo), toPaths(strokes, this.#photo)];
    this.draw();
  }

  fit() {
    const { clientWidth: width, clientHeight } = this.#canvas;
    if (!this.#photo || !width) return;
    const height = clientHeight - MARGIN.bottom + MARGIN.side;
    const scale = Math.min(
      (width - 2 * MARGIN.side) / this.#photo.width,
      (height - 2 * MARGIN.side) / this.#photo.height,
    );
    const [x, y] = [width - scale * this.#photo.width, height - scale * this.#photo.height];
    this.#view = { scale, x: x / 2, y: y / 2, fitted: true, least: scale / 2 };
    this.onZoom(scale);
    this.draw();
  }

  /** Zoom about a point of the canvas, by default its middle. */
  zoom(factor, x = this.#canvas.clientWidth / 2, y = this.#canvas.clientHeight / 2) {
    const view = this.#view;
    const scale = Math.min(Math.max(view.scale * factor, view.least), Math.max(32, 8 * view.least));
    view.x = x - ((x - view.x) * scale) / view.scale;
    view.y = y - ((y - view.y) * scale) / view.scale;
    Object.assign(view, { scale, fitted: false });
    this.onZoom(scale);
    this.draw();
  }

  /** Drop the stroke that is being drawn. Return whether there was one. */
  abandon() {
    const wasDrawing = Boolean(this.#drag?.points);
    this.#drag = null;
    this.draw();
    return wasDrawing;
  }

  /** Show the current tool under the pointer. */
  showTool() {
    this.#canvas.classList.toggle("pans", this.#pans());
    const { style } = element("brush");
    style.width = style.height = `${this.size + 4}px`;
    style.color = this.#strokeColour(this.tool);
    element("brush").hidden ||= this.#pans();
  }

  draw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      this.#paint();
    });
  }

  #pans() {
    return this.tool === PAN || this.spaceHeld || this.locked;
  }

  #strokeColour(value) {
    if (value === BACKGROUND) return BACKGROUND_COLOUR;
    return value > ERASER ? this.colours[labelOf(value)] : "#ffffff";
  }

  #position(event) {
    const box = this.#canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #inPhoto(event) {
    const [x, y] = this.#position(event);
    return [(x - this.#view.x) / this.#view.scale, (y - this.#view.y) / this.#view.scale];
  }

  #press(event) {
    if (this.#drag || !this.#image) return;
    this.#canvas.setPointerCapture(event.pointerId);
    if (this.#pans() || event.button === 1) {
      this.#drag = { from: this.#position(event) };
    } else {
      const value = event.button === 2 ? BACKGROUND : this.tool;
      this.#drag = { value, width: this.size / this.#view.scale, points: [this.#inPhoto(event)] };
    }
    this.draw();
  }

  #move(event) {
    const [x, y] = this.#position(event);
    element("brush").hidden = this.#pans();
    Object.assign(element("brush").style, { left: `${x}px`, top: `${y}px` });
    if (!this.#drag) return;
    if (this.#drag.points) {
      this.#drag.points.push(this.#inPhoto(event));
    } else {
      this.#view.x += x - this.#drag.from[0];
      this.#view.y += y - this.#drag.from[1];
      [this.#drag.from, this.#view.fitted] = [[x, y], false];
    }
    this.draw();
  }

  #release() {
    const stroke = this.#drag;
    this.#drag = null;
    if (!stroke?.points) return;
    this.pending.push(stroke);
    this.onStroke(stroke);
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), ...this.#position(event));
  }

  #paint() {
    const [canvas, { scale, x, y }, ratio] = [this.#canvas, this.#view, devicePixelRatio];
    canvas.width = Math.round(canvas.clientWidth * ratio);
    canvas.height = Math.round(canvas.clientHeight * ratio);
    if (!this.#image) return;
    const { width, height } = this.#photo;
    const pen = canvas.getContext("2d");
    pen.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
    pen.rect(0, 0, width, height);
    pen.clip();
    pen.drawImage(this.#image, 0, 0, width, height);
    pen.lineCap = pen.lineJoin = "round";
    if (this.look === "Cut-out") this.#paintCutOut(pen);
    if (this.look === "Tint") this.#paintTint(pen);
    for (const stroke of [...this.pending, this.#drag]) {
      if (stroke?.points) this.#paintLine(pen, stroke);
    }
  }

  #paintCutOut(pen) {
    const outside = new Path2D();
    outside.rect(0, 0, this.#photo.width, this.#photo.height);
    for (const { path } of this.#mask) outside.addPath(path);
    pen.fillStyle = "#1a1f27ee";
    pen.fill(outside, "evenodd");
  }

  #paintTint(pen) {
    const trace = (path, colour, width) => {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width });
      pen.stroke(path);
    };
    const point = 1 / this.#view.scale;
    for (const { value, path } of this.#mask) {
      pen.fillStyle = `${this.colours[value]}48`;
      pen.fill(path, "evenodd");
      trace(path, "#00000080", 3.5 * point);
      trace(path, this.colours[value], 1.75 * point);
    }
    for (const { value, path, pixel } of this.#strokes) {
      pen.fillStyle = this.#strokeColour(value);
      trace(path, "#ffffff", pixel + 2.5 * point);
      trace(path, pen.fillStyle, pixel);
      pen.fill(path, "evenodd");
    }
  }

  #paintLine(pen, { value, width, points }) {
    const colour = this.#strokeColour(value) + (value === ERASER ? "70" : "");
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.beginPath();
    pen.moveTo(points[0][0] - 0.01, points[0][1]);
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
  }
}
