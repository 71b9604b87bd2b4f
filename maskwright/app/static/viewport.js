// Which part of the photo the canvas shows, and at what scale.

import { clamp } from "./page.js";

const MARGIN = { side: 16, bottom: 40 };
const LEAST_SHOWN = 40; // screen pixels of the photo that panning leaves in sight

export class Viewport {
  scale = 1;
  x = 0;
  y = 0;
  #isFitted = true;
  #leastScale = 1;
  #photo;

  constructor(canvas, onChange) {
    Object.assign(this, { canvas, onChange });
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.pan(0, 0))).observe(canvas);
  }

  /** The part of the photo on the screen, as [left, top, right, bottom]. */
  get visible() {
    return [...this.toPhoto([0, 0]), ...this.toPhoto([this.canvas.clientWidth, this.canvas.clientHeight])];
  }

  toPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  fit(photo = this.#photo) {
    [this.#photo, this.#isFitted] = [photo, true];
    const { clientWidth: width, clientHeight } = this.canvas;
    if (!photo || !width) return; // a hidden canvas is fitted when it appears
    const height = clientHeight - MARGIN.bottom + MARGIN.side;
    const room = (length) => Math.max(1, length - 2 * MARGIN.side);
    this.scale = Math.min(room(width) / photo.width, room(height) / photo.height);
    this.#leastScale = this.scale / 2;
    [this.x, this.y] = [(width - this.scale * photo.width) / 2, (height - this.scale * photo.height) / 2];
    this.onChange();
  }

  /** Zoom about a point of the canvas, by default its middle. */
  zoom(factor, [x, y] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    const scale = clamp(this.scale * factor, this.#leastScale, Math.max(32, 8 * this.#leastScale));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  pan(right, down) {
    const { clientWidth, clientHeight } = this.canvas;
    if (!this.#photo || !clientWidth) return;
    const { width, height } = this.#photo;
    this.x = clamp(this.x + right, LEAST_SHOWN - this.scale * width, clientWidth - LEAST_SHOWN);
    this.y = clamp(this.y + down, LEAST_SHOWN - this.scale * height, clientHeight - LEAST_SHOWN);
    this.#isFitted = false;
    this.onChange();
  }
}
