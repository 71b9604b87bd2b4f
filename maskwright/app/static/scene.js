// What the canvas shows: a photo, its objects and strokes, and edits that are not saved yet.

import { freshContext } from "./page.js";

export const BACKGROUND_COLOUR = "#ff4545";
export const LOOKS = ["Tint", "Cut-out", "Photo"];

/** Give one of the server's outlines a path in the photo's pixels. */
export function traced(shape) {
  const { left, top, step, polygons } = shape.outline;
  const path = new Path2D();
  for (const xy of polygons) {
    path.moveTo(left + (xy[0] - 0.01) * step[0], top + xy[1] * step[1]); // a lone pixel needs a length
    for (let i = 0; i < xy.length; i += 2) {
      path.lineTo(left + xy[i] * step[0], top + xy[i + 1] * step[1]);
    }
    path.closePath();
  }
  return { ...shape, path };
}

export class Scene {
  photo;
  image;
  look = LOOKS[0];
  objects = [];
  missing = []; // objects that are marked in other frames of the clip, and not seen in this one
  showsExact = false; // exact strokes would hide what they did, so only the eraser shows them
  strokes = [];
  selected = new Set();
  gestures = []; // being drawn or saved; each gets a `change` once the server has previewed it
  hover = null; // the change that a click would make
  #pen;
  #point; // one screen pixel, in the photo's pixels

  constructor(canvas, classOf) {
    Object.assign(this, { canvas, classOf });
  }

  colourOf({ tool, number }) {
    if (tool === "background") return BACKGROUND_COLOUR;
    return tool === "eraser" ? "#ffffff" : this.classOf(number).colour;
  }

  /** Return the topmost object at a point of the photo. */
  objectAt([x, y]) {
    const pen = this.canvas.getContext("2d");
    pen.resetTransform();
    return this.objects.findLast(({ path }) => pen.isPointInPath(path, x, y, "evenodd"));
  }

  paint({ scale, x, y }) {
    const pen = (this.#pen = freshContext(this.canvas));
    if (!this.image) return;
    this.#point = 1 / scale;
    pen.transform(scale, 0, 0, scale, x, y);
    pen.rect(0, 0, this.photo.width, this.photo.height);
    pen.clip();
    pen.lineCap = pen.lineJoin = "round";
    this.#paintPhoto();
    if (this.look === "Cut-out") this.#paintCutOut();
    if (this.look === "Tint") this.#paintObjects();
    for (const { change } of this.gestures) if (change) this.#paintChange(change, false);
    if (this.hover) this.#paintChange(this.hover, true);
    if (this.look === "Tint") this.#paintStrokes();
    for (const gesture of this.gestures) this.#paintGesture(gesture);
  }

  #paintPhoto() {
    this.#pen.drawImage(this.image, 0, 0, this.photo.width, this.photo.height);
  }

  #fill(path, colour) {
    this.#pen.fillStyle = colour;
    this.#pen.fill(path, "evenodd");
  }

  #trace(path, colour, width) {
    Object.assign(this.#pen, { strokeStyle: colour, lineWidth: width });
    this.#pen.stroke(path);
  }

  #paintCutOut() {
    this.#pen.fillStyle = "#1a1f27ee";
    this.#pen.fillRect(0, 0, this.photo.width, this.photo.height);
    for (const { path } of this.objects) this.#uncover(path);
  }

  #uncover(path) {
    this.#pen.save();
    this.#pen.clip(path, "evenodd");
    this.#paintPhoto();
    this.#pen.restore();
  }

  #paintObjects() {
    for (const object of this.objects) {
      const colour = this.colourOf(object);
      const standsOut = this.selected.has(object.id) && this.objects.length > 1;
      this.#fill(object.path, colour + (standsOut ? "68" : "48"));
      this.#trace(object.path, standsOut ? "#ffffff" : "#00000080", (standsOut ? 5 : 3.5) * this.#point);
      this.#trace(object.path, colour, 1.75 * this.#point);
    }
  }

  #paintChange(change, isHover) {
    const colour = this.colourOf(change);
    if (change.tool !== "background") this.#fill(change.path, colour + "48");
    else if (isHover) this.#fill(change.path, `${colour}48`);
    else return this.#uncover(change.path);
    this.#trace(change.path, "#00000080", 3.5 * this.#point);
    this.#pen.setLineDash(isHover ? [5 * this.#point, 5 * this.#point] : []);
    this.#trace(change.path, isHover ? "#ffffff" : colour, 1.75 * this.#point);
    this.#pen.setLineDash([]);
  }

  #paintStrokes() {
    for (const stroke of this.strokes) {
      if (stroke.exact && !this.showsExact) continue;
      const colour = this.colourOf(stroke);
      if (stroke.tool === "box") {
        this.#trace(stroke.path, `${colour}c0`, this.#point);
        continue;
      }
      this.#trace(stroke.path, "#ffffff", 3 * this.#point);
      this.#fill(stroke.path, colour);
    }
  }

  #paintGesture(gesture) {
    const { tool, exact, width, points } = gesture;
    const [path, [x, y], [right, bottom]] = [new Path2D(), points[0], points.at(-1)];
    if (tool === "box") {
      path.rect(x, y, right - x, bottom - y);
      return this.#trace(path, this.colourOf(gesture), 2 * this.#point);
    }
    path.moveTo(x - 0.01, y);
    for (const point of points) path.lineTo(...point);
    this.#trace(path, this.colourOf(gesture) + (tool === "eraser" || exact ? "70" : ""), width);
  }
}
