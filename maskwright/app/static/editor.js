// One photo: its tools, and the edits that go to the server, one after another.

import { element, get, make, post, toast } from "./page.js";
import { BACKGROUND, BACKGROUND_COLOUR, ERASER, LOOKS, PAN, Stage, strokeOf } from "./stage.js";

const SCREEN_SIDE = 1536; // pictures come at least this large before the full one is needed

export class Editor {
  index = null;
  #objects = 1;
  #view = null;
  #failure = null;
  #queue = Promise.resolve();
  #edits = 0; // sent, and not yet answered
  #hasFullPicture = false;

  constructor(set, onEdit) {
    Object.assign(this, { set, onEdit });
    const stage = new Stage(
      set.colours,
      (stroke) => this.#edit("stroke", stroke),
      (scale) => this.#zoomed(scale),
    );
    this.stage = stage;
    const clicks = {
      "add-object": () => this.pickObject(this.#objects + 1),
      "tool-background": () => this.#pick(BACKGROUND),
      "tool-eraser": () => this.#pick(ERASER),
      "tool-pan": () => this.#pick(PAN),
      "zoom-in": () => stage.zoom(1.5),
      "zoom-out": () => stage.zoom(1 / 1.5),
      "zoom-fit": () => stage.fit(),
      look: () => this.#setLook(LOOKS[(LOOKS.indexOf(stage.look) + 1) % LOOKS.length]),
    };
    for (const action of ["undo", "redo", "keep", "empty", "unmark"]) {
      clicks[action] = () => this.#edit(action);
    }
    for (const [id, click] of Object.entries(clicks)) element(id).onclick = click;
    element("size").oninput = () => this.resizeBrush(1);
    element("tool-background").firstChild.style.background = BACKGROUND_COLOUR;
    this.#setLook(LOOKS[0]);
    this.#pick(1);
  }

  get photo() {
    return this.set.photos[this.index];
  }

  /** Resolves once every edit so far is saved. */
  get settled() {
    return this.#queue;
  }

  open(index) {
    if (index === this.index) return;
    [this.index, this.#view, this.#failure, this.#hasFullPicture] = [index, null, null, false];
    this.stage.setPhoto(this.photo);
    this.#loadPicture("screen");
    this.reload();
    // Someone who only leafs through the photos needs no features for them.
    setTimeout(() => index === this.index && post(`photos/${index}/prepare`).catch(() => {}), 250);
    this.render();
  }

  reload() {
    const index = this.index;
    this.#queue = this.#queue.then(async () => {
      if (index !== this.index) return;
      try {
        this.#show(index, await get(`photos/${index}/view`));
      } catch (error) {
        if (index === this.index) this.#failure = error.message;
        this.render();
      }
    });
  }

  pickObject(label) {
    if (label > Math.min(this.#objects + 1, this.set.colours.length - 2)) return;
    this.#objects = Math.max(this.#objects, label);
    this.#pick(strokeOf(label));
  }

  resizeBrush(factor) {
    const size = Number(element("size").value);
    element("size").value = (factor > 1 ? Math.ceil : Math.floor)(size * factor);
    this.stage.size = Number(element("size").value);
    this.stage.showTool();
  }

  render() {
    const { photo, stage } = this;
    const isLocked = (stage.locked = photo.retouched || this.#failure !== null);
    stage.showTool();
    const enabled = {
      undo: this.#view?.canUndo || this.#edits,
      redo: this.#view?.canRedo,
      keep: photo.result && !photo.marked,
      empty: photo.result || photo.marked,
      unmark: photo.marked,
    };
    for (const [id, isOn] of Object.entries(enabled)) element(id).disabled = isLocked || !isOn;
    const facts = [`${photo.width} × ${photo.height}`];
    if (photo.result && !photo.marked && !photo.retouched) {
      facts.push(`${Math.round(100 * photo.confidence)}% certain`);
    }
    element("photo-name").textContent = photo.name;
    element("photo-facts").textContent = facts.join("  ·  ");
    element("saved").textContent = this.#edits ? "Saving…" : photo.marked ? "Saved" : "";
    element("hint").textContent = this.#hint();
    element("hint").classList.toggle("warning", isLocked || Boolean(photo.error));
    element("stage").ariaBusy = this.#edits > 0 || !((this.#view && stage.isReady) || this.#failure);
  }

  #hint() {
    const { photo } = this;
    if (photo.error ?? this.#failure) return photo.error ?? this.#failure;
    if (photo.retouched) {
      return "This mask was retouched in another program. It stays as it is, and guides the others.";
    }
    if (!photo.marked && photo.result) {
      return "Paint on what is missing, or use the background brush on what does not belong.";
    }
    if (!photo.marked) return "Click or paint on the object. One stroke is enough to start.";
    if (this.#view?.mask && !Object.keys(this.#view.mask.shapes).length) {
      return "No object is marked here. Paint on it, or leave the mask empty if it is absent.";
    }
    return "Add strokes where the mask is wrong. When it looks right, apply it to all the photos.";
  }

  #edit(action, stroke) {
    const index = this.index;
    this.#edits += 1;
    if (this.stage.look === "Photo") this.#setLook(LOOKS[0]);
    this.#queue = this.#queue.then(async () => {
      const view = await post(`photos/${index}/${action}`, stroke).catch((error) => {
        toast(error.message, true);
      });
      this.stage.pending = this.stage.pending.filter((other) => other !== stroke);
      this.stage.draw();
      if (view) this.#show(index, view);
      await this.onEdit();
      this.#edits -= 1;
      this.render();
    });
    this.render();
  }

  #show(index, view) {
    if (index !== this.index) return;
    this.#view = view;
    this.stage.setView(view);
    const labels = Object.keys(view.mask?.shapes ?? {}).map(Number);
    this.#objects = Math.max(this.#objects, ...labels);
    this.#pick(this.stage.tool);
    this.render();
  }

  #pick(tool) {
    this.stage.tool = tool;
    this.stage.showTool();
    const buttons = Array.from({ length: this.#objects }, (_, place) => {
      const label = place + 1;
      const dot = make("i", { className: "dot" });
      dot.style.background = this.set.colours[label];
      const name = this.#objects > 3 ? label : `Object ${this.#objects > 1 ? label : ""}`;
      const title = `Paint on object ${label}${label < 10 ? ` (${label})` : ""}`;
      const onclick = () => this.pickObject(label);
      return make("button", { title, onclick, ariaPressed: tool === strokeOf(label) }, dot, name);
    });
    element("objects").replaceChildren(...buttons);
    const others = { "tool-background": BACKGROUND, "tool-eraser": ERASER, "tool-pan": PAN };
    for (const [id, value] of Object.entries(others)) element(id).ariaPressed = tool === value;
  }

  #setLook(look) {
    element("look").lastChild.textContent = this.stage.look = look;
    this.stage.draw();
  }

  #zoomed(scale) {
    element("zoom-fit").textContent = `${Math.round(100 * scale)}%`;
    const side = Math.max(this.photo.width, this.photo.height);
    const needed = side * Math.min(1, scale * devicePixelRatio);
    if (!this.#hasFullPicture && side > 2048 && needed > 1.3 * SCREEN_SIDE) {
      this.#hasFullPicture = true;
      this.#loadPicture("full");
    }
  }

  #loadPicture(size) {
    const [index, image] = [this.index, new Image()];
    image.onload = () => {
      if (index === this.index) this.stage.setImage(image);
      this.render();
    };
    image.onerror = () => {
      if (index === this.index) this.#failure = "This photo cannot be read. Copy or save it again.";
      this.render();
    };
    image.src = `api/photos/${index}/picture?size=${size}`;
  }
}
