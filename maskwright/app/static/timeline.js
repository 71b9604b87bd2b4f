// The open clip's frames on a line, to scrub and play. It shows the marked and doubtful ones.

import { element, freshContext, make, onClicks } from "./page.js";

const COLOURS = { result: "#3a4555", empty: "#1a1f27", doubtful: "#f0a040", marked: "#4cbcf5", error: "#ff7b72" };

const clock = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(2).padStart(5, "0")}`;

export class Timeline {
  #clip;
  #index;
  #playing = null;

  /** `seek(index)` resolves once that frame is on the canvas. */
  constructor({ photos, clips }, seek) {
    Object.assign(this, { photos, seek });
    this.setClips(clips);
    element("clip").onchange = element("scrub").oninput = ({ target }) => {
      this.pause();
      seek(Number(target.value));
    };
    onClicks({ play: () => (this.#playing ? this.pause() : this.#play()) });
    new ResizeObserver(() => this.#paint()).observe(element("ticks"));
  }

  setClips(clips) {
    this.clips = clips;
    element("clip").replaceChildren(...clips.map(({ name, start }) => make("option", { value: start }, name)));
    element("clip").hidden = clips.length < 2;
  }

  pause() {
    this.#playing = null;
    element("play").ariaPressed = false;
  }

  render(index) {
    this.#index = index;
    this.#clip = this.clips.find(({ start, times }) => index >= start && index < start + times.length);
    element("timeline").hidden = !this.#clip;
    if (!this.#clip) return;
    const { start, times, isVideo } = this.#clip;
    Object.assign(element("scrub"), { min: start, max: start + times.length - 1, value: index });
    element("clip").value = start;
    element("time").textContent = isVideo ? clock(times[index - start]) : `${index - start + 1} of ${times.length}`;
    this.#paint();
  }

  /** Play at the clip's own pace, and leave out the frames that cannot be loaded in time. */
  async #play() {
    const [turn, { start, times }] = [(this.#playing = {}), this.#clip];
    const last = times.length - 1;
    let place = this.#index - start < last ? this.#index - start : 0;
    const begun = performance.now() / 1000 - times[place];
    element("play").ariaPressed = true;
    while (this.#playing === turn) {
      await this.seek(start + place);
      await new Promise(requestAnimationFrame);
      if (place === last && this.#playing === turn) this.pause();
      while (place < last && times[place + 1] <= performance.now() / 1000 - begun) place += 1;
    }
  }

  #paint() {
    if (!this.#clip) return;
    const { start, times } = this.#clip;
    const { clientWidth, clientHeight } = element("ticks");
    const [pen, step] = [freshContext(element("ticks")), (clientWidth - 4) / Math.max(1, times.length - 1)];
    const width = Math.max(step + 0.5, 3);
    for (const [kind, colour] of Object.entries(COLOURS)) { // the rarer kinds go on top
      pen.fillStyle = colour;
      times.forEach((_, place) => {
        if (this.photos[start + place][kind]) pen.fillRect(2 + place * step - width / 2, 0, width, clientHeight);
      });
    }
  }
}
