// Shows what a click would do while the mouse rests, with one request under way at a time.

import { post } from "./page.js";
import { traced } from "./scene.js";

const REST = 40; // milliseconds

/** Ask what a gesture would add or remove. Nothing is saved. */
export async function preview(index, gesture) {
  const outline = await post(`photos/${index}/preview`, gesture).catch(() => null);
  const { tool, number, points, choice } = gesture;
  return outline && traced({ tool, number, points, choice, outline });
}

export class Hover {
  choice = 0; // how often the user has asked for another part or whole
  #timer;
  #asking = Promise.resolve();
  #turn = 0;

  /** `next` returns the [photo, gesture] to preview, or nothing. */
  constructor(stage, next) {
    Object.assign(this, { stage, next });
  }

  /** Ask again. The old preview stays until then, unless it is known to be wrong. */
  renew(isWrong = false) {
    const turn = ++this.#turn;
    if (isWrong || !this.next()) this.#show(null);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => (this.#asking = this.#asking.then(() => this.#ask(turn))), REST);
  }

  /** Return the preview on show, if it is that of this very gesture. */
  answerTo(gesture) {
    const shown = this.stage.scene.hover;
    const isSame = (key) => String(shown[key]) === String(gesture[key]);
    return shown && ["tool", "number", "points", "choice"].every(isSame) ? shown : null;
  }

  async #ask(turn) {
    const request = turn === this.#turn && this.next();
    if (!request) return;
    const change = await preview(request[0], { ...request[1], choice: this.choice, hover: true });
    if (turn === this.#turn) this.#show(change);
  }

  #show(change) {
    if (change === this.stage.scene.hover) return;
    this.stage.scene.hover = change;
    this.stage.draw();
  }
}
