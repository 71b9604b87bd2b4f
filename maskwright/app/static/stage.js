// The canvas's input: turns the mouse, a pen or fingers into gestures, panning and zooming.

import { element } from "./page.js";
import { Scene } from "./scene.js";
import { Viewport } from "./viewport.js";

const [LEFT, MIDDLE, RIGHT] = [0, 1, 2];
const CLICK_REACH = 3; // screen pixels that a click may slip

const distance = ([x, y], [otherX, otherY]) => Math.hypot(x - otherX, y - otherY);

export class Stage {
  tool = "object"; // or "background", "box", "eraser", "select", "pan"
  number = 1; // the class that the brush and the box mark
  exact = false;
  size = 14; // on the screen
  locked = false;
  spaceHeld = false;
  pointer = null; // where the mouse rests, on the canvas
  #canvas = element("canvas");
  #pressed = new Map(); // pointer id -> its place on the canvas
  #gesture;
  #frame;

  /** `listener` has onGesture(gesture), onPick(object, adds), onHover() and onViewport(). */
  constructor(classOf, listener) {
    const canvas = this.#canvas;
    this.listener = listener;
    this.scene = new Scene(canvas, classOf);
    this.viewport = new Viewport(canvas, () => {
      listener.onViewport();
      this.draw();
    });
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#release(event);
    canvas.onpointercancel = (event) => this.#pressed.delete(event.pointerId) && this.abandon();
    canvas.onpointerleave = () => this.#rest(null);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** The click that the resting mouse would make, if the tool finds outlines by itself. */
  get hovered() {
    const isSmart = ["object", "background"].includes(this.tool) && !this.exact && !this.#pans();
    return isSmart && this.pointer && !this.#pressed.size ? this.#begin(this.tool, this.pointer) : null;
  }

  /** Drop the gesture that is being drawn. Return whether there was one. */
  abandon() {
    const gesture = this.#gesture;
    this.#gesture = null;
    this.forget(gesture);
    return Boolean(gesture);
  }

  forget(gesture) {
    this.scene.gestures = this.scene.gestures.filter((other) => other !== gesture);
    this.draw();
  }

  /** Show the current tool under the pointer. */
  showTool() {
    const brush = element("brush");
    this.#canvas.dataset.tool = this.#pans() ? "pan" : this.tool;
    brush.hidden = !this.pointer || ["pan", "select", "box"].includes(this.#canvas.dataset.tool);
    if (brush.hidden) return;
    const [left, top, side] = [...this.pointer, this.size + 4].map((length) => `${length}px`);
    Object.assign(brush.style, { left, top, width: side, height: side, color: this.scene.colourOf(this) });
  }

  draw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      this.scene.paint(this.viewport);
    });
  }

  #pans() {
    return this.tool === "pan" || this.spaceHeld || this.locked;
  }

  #place(event) {
    const box = this.#canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #begin(tool, place) {
    const { number, exact, viewport } = this;
    const [width, points] = [this.size / viewport.scale, [viewport.toPhoto(place)]];
    return { tool, number, exact, width, points, view: viewport.visible };
  }

  #press(event) {
    if (![LEFT, MIDDLE, RIGHT].includes(event.button)) return;
    const place = this.#place(event);
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pressed.set(event.pointerId, place);
    if (this.#pressed.size > 1) return this.abandon(); // a second finger makes it a pinch
    if (this.#pans() || event.button === MIDDLE) return;
    const tool = event.button === RIGHT ? "background" : this.tool;
    if (tool === "select") {
      return this.listener.onPick(this.scene.objectAt(this.viewport.toPhoto(place)), event.shiftKey);
    }
    this.#gesture = this.#begin(tool, place);
    this.scene.gestures.push(this.#gesture);
    this.draw();
  }

  #move(event) {
    const [place, before] = [this.#place(event), this.#pressed.get(event.pointerId)];
    if (event.pointerType !== "touch") this.#rest(place);
    if (!before) return;
    this.#pressed.set(event.pointerId, place);
    const other = [...this.#pressed.values()].find((one) => one !== place);
    if (this.#gesture) {
      this.#extend(this.#gesture.points, this.viewport.toPhoto(place));
    } else if (other) {
      const middle = [(place[0] + other[0]) / 2, (place[1] + other[1]) / 2];
      this.viewport.pan((place[0] - before[0]) / 2, (place[1] - before[1]) / 2);
      this.viewport.zoom((distance(place, other) + 1) / (distance(before, other) + 1), middle);
    } else {
      this.viewport.pan(place[0] - before[0], place[1] - before[1]);
    }
  }

  #extend(points, point) {
    const hasSlipped = points.length === 1 && distance(points[0], point) * this.viewport.scale < CLICK_REACH;
    if (this.#gesture.exact || !hasSlipped) points.push(point);
    this.draw();
  }

  #release(event) {
    const gesture = this.#gesture;
    if (!this.#pressed.delete(event.pointerId) || !gesture) return;
    if (gesture.tool === "box" && gesture.points.length === 1) return this.abandon();
    this.#gesture = null;
    this.listener.onGesture(gesture);
  }

  #rest(place) {
    if (String(place) === String(this.pointer)) return;
    this.pointer = place;
    this.showTool();
    this.listener.onHover();
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.viewport.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), this.#place(event));
  }
}
