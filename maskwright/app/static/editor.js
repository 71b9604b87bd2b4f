// One photo: loads it, and sends its edits to the server, one after another.

import { Hover, preview } from "./hover.js";
import { Instances } from "./instances.js";
import { complain, element, enable, get, onClicks, post } from "./page.js";
import { LOOKS, traced } from "./scene.js";
import { Stage } from "./stage.js";
import { Tools } from "./tools.js";

const SCREEN_SIDE = 2048; // of the first picture; the full one is loaded when the zoom needs it
const LINGER = 250; // milliseconds: someone who only leafs through photos needs no embeddings

export class Editor {
  index = null;
  unsaved = 0; // edits that were sent and are not yet answered
  #shown = null; // the index of the photo on the canvas
  #view = null;
  #failure = null;
  #queue = Promise.resolve();
  #aim = {}; // where the next gesture goes: to the object `target`, or to a `fresh` one
  #last = null; // the latest gesture, while another part or whole can replace it
  #hasFullPicture = false;
  #lingering;

  /** `next` returns the photo that is likely to be opened after this one. */
  constructor(photos, classes, { onEdit, next }) {
    Object.assign(this, { photos, classes, onEdit, next });
    const listener = {
      onGesture: (gesture) => this.#draw(gesture),
      onPick: (object, adds) => this.#pick(object, adds),
      onNew: () => this.#select([], true),
      onAct: (action, details) => this.act(action, details),
      onHover: () => this.#renewHover(false),
      onViewport: () => this.#viewportMoved(),
    };
    this.stage = new Stage((number) => classes.of(number), listener);
    this.scene = this.stage.scene;
    this.tools = new Tools(this.stage, () => this.#toolChanged());
    this.instances = new Instances(this.scene, classes, listener);
    this.hover = new Hover(this.stage, () => {
      const gesture = !this.unsaved && this.stage.hovered;
      return gesture && [this.index, { ...gesture, ...this.#aim }];
    });
    const actions = ["undo", "redo", "keep", "empty", "unmark"].map((id) => [id, () => this.act(id)]);
    onClicks({ ...Object.fromEntries(actions), whole: () => this.#stepChoice() });
  }

  get photo() {
    return this.photos[this.index];
  }

  /** Resolves once every edit so far is saved, and the open photo is on the canvas. */
  get settled() {
    return this.#queue;
  }

  open(index, keepsZoom = false) {
    if (index === this.index) return this.catchUp();
    [this.index, this.#view, this.#failure] = [index, null, null];
    this.stage.abandon();
    this.#select([]);
    this.#then(() => this.#load(index, keepsZoom));
  }

  /** Load the photo again if that failed, or if its mask has changed elsewhere. */
  catchUp() {
    const { index } = this;
    if (index === null) return;
    this.#then(() => this.#view?.stamp !== this.photo.stamp && this.#load(index, true));
    this.render();
  }

  /** Change a photo's objects without a gesture. */
  act(action, details = {}, index = this.index) {
    this.#last = null;
    return this.#edit(index, () => post(`photos/${index}/${action}`, details));
  }

  /** Select no object. Return whether that changed anything. */
  deselect() {
    const hadAim = this.scene.selected.size > 0 || this.#aim.fresh;
    this.#select([]);
    return hadAim;
  }

  render() {
    const { photo } = this;
    if (!photo) return;
    const isLocked = !this.#view;
    this.stage.locked = isLocked;
    this.scene.showsExact = this.stage.tool === "eraser";
    const enabled = {
      undo: this.#view?.canUndo || this.unsaved,
      redo: this.#view?.canRedo,
      whole: true,
      keep: photo.result && !photo.marked,
      empty: true,
      unmark: photo.marked,
    };
    for (const [id, isOn] of Object.entries(enabled)) enable(id, isOn && !isLocked);
    this.tools.render();
    this.classes.render(this.stage.number);
    this.instances.render(isLocked, Boolean(this.#aim.fresh));
    const facts = [`${photo.width} × ${photo.height}`];
    if (photo.confidence !== null) facts.push(`${Math.round(100 * photo.confidence)}% certain`);
    element("photo-name").textContent = photo.name;
    element("photo-facts").textContent = facts.join("  ·  ");
    element("saved").textContent = this.unsaved ? "Saving…" : photo.marked ? "Saved" : "";
    element("hint").textContent = this.#hint();
    element("hint").classList.toggle("warning", Boolean(photo.error || this.#failure));
    element("stage").ariaBusy = this.unsaved > 0 || !(this.#view || this.#failure);
    this.stage.draw();
  }

  #hint() {
    const { photo, stage } = this;
    if (photo.error ?? this.#failure) return photo.error ?? this.#failure;
    if (photo.retouched) return "This mask was retouched in another program. It guides the others, and you can mend it here too.";
    if (this.#aim.fresh) return "Click on the new object, paint on it, or draw a box around it.";
    if (stage.tool === "box") return "Drag a box around the object.";
    if (stage.tool === "select") return "Click an object to select it. Hold Shift to select several.";
    if (stage.tool === "eraser") return "Touch a stroke to take back what it did.";
    if (stage.exact) return "The exact brush changes only the pixels that it touches.";
    if (this.#view?.awaitsObject) return "Applying will look for the object here, except where you painted background.";
    if (photo.marked && photo.empty) return "This photo is marked as having no object. Click on it if it is there.";
    if (this.#last) return "Click again to correct the mask. W steps through part and whole, and N starts another object.";
    if (photo.marked) return "Add clicks where the mask is wrong. When it looks right, apply it to all the photos.";
    if (photo.result) return "Click on what is missing, or use the background brush on what does not belong.";
    return "Click or paint on the object. One click is enough to start.";
  }

  #then(step) {
    return (this.#queue = this.#queue.then(step).catch(complain));
  }

  async #load(index, keepsZoom) {
    if (index !== this.index) return;
    const version = `${index}:${this.photo.file}`;
    const isNew = version !== this.#shown;
    const [view, image] = await Promise.allSettled([
      get(`photos/${index}/view`),
      isNew ? this.#picture("screen") : this.scene.image,
    ]);
    if (isNew) {
      const [before, photo] = [this.scene.photo, { ...this.photos[index] }];
      Object.assign(this.scene, { photo, image: image.value, objects: [], missing: [], strokes: [], gestures: [] });
      [this.#shown, this.#hasFullPicture] = [image.value && version, false];
      if (keepsZoom && before?.width === photo.width && before.height === photo.height) this.#viewportMoved();
      else this.stage.viewport.fit(photo);
    }
    if (view.value) this.#trace(view.value); // also of a frame that the timeline has passed
    if (index !== this.index) return this.stage.draw();
    this.#failure = view.reason?.message ?? (image.reason ? "This photo cannot be read. Copy or save it again." : null);
    this.#view = this.#failure ? null : view.value;
    this.#last = null;
    this.tools.follow(this.scene.objects);
    this.render();
  }

  async #picture(size) {
    const image = new Image();
    image.src = `api/photos/${this.index}/picture?size=${size}&file=${this.photo.file}`;
    await image.decode();
    return image;
  }

  #trace({ objects, missing, strokes }) {
    const selected = new Set([...objects, ...missing].map(({ id }) => id).filter((id) => this.scene.selected.has(id)));
    Object.assign(this.scene, { objects: objects.map(traced), missing, strokes: strokes.map(traced), selected });
  }

  #edit(index, send, gesture) {
    this.unsaved += 1;
    this.hover.renew(true);
    if (this.scene.look === "Photo") this.tools.setLook(LOOKS[0]);
    this.render();
    return this.#then(async () => {
      const view = await send().catch(complain);
      this.stage.forget(gesture);
      if (view && index === this.index) this.#trace((this.#view = view));
      await this.onEdit();
      this.unsaved -= 1;
      this.render();
    });
  }

  #draw(gesture, again = false) {
    const [index, aim] = [this.index, this.#aim];
    const isSmart = gesture.tool === "box" || !(gesture.exact || gesture.tool === "eraser");
    gesture.choice ??= this.hover.choice;
    if (!again) gesture.change = this.hover.answerTo(gesture);
    [this.#last, this.hover.choice] = [isSmart ? gesture : null, 0];
    const send = async () => {
      gesture.aim ??= { ...aim }; // known only now, when the gestures before it are answered
      const request = { ...gesture, ...gesture.aim, again, change: null };
      if (isSmart && !again) gesture.change ??= await preview(index, request);
      this.stage.draw();
      if (gesture.change) element("stage").dispatchEvent(new Event("previewed")); // for benchmarks
      const view = await post(`photos/${index}/stroke`, request);
      if (view.target === null) return view;
      Object.assign(aim, { target: view.target, fresh: false });
      if (aim === this.#aim) this.scene.selected = new Set([view.target]);
      return view;
    };
    this.#edit(index, send, gesture);
  }

  /** Step through part and whole: of the hovered click if one is shown, and else of the last one. */
  #stepChoice() {
    if (this.scene.hover) {
      this.hover.choice += 1;
      this.hover.renew();
    } else if (this.#last) {
      this.#last.choice += 1;
      this.#draw(this.#last, true);
    }
  }

  #pick(object, adds) {
    const ids = new Set(adds ? this.scene.selected : []);
    if (object && !ids.delete(object.id)) ids.add(object.id);
    if (object && ids.size === 1 && ids.has(object.id)) this.stage.number = object.number;
    this.#select(ids);
  }

  #select(ids, fresh = false) {
    const selected = (this.scene.selected = new Set(ids));
    this.#aim = { target: selected.size === 1 ? [...selected][0] : null, fresh };
    if (fresh) this.tools.pickClass(this.stage.number);
    this.#renewHover(true);
    this.render();
  }

  #toolChanged() {
    this.#renewHover(true);
    this.render();
  }

  #renewHover(isWrong) {
    this.hover.choice = 0;
    this.hover.renew(isWrong);
  }

  #viewportMoved() {
    const { viewport } = this.stage;
    element("zoom-fit").textContent = `${Math.round(100 * viewport.scale)}%`;
    this.#renewHover(true);
    clearTimeout(this.#lingering);
    this.#lingering = setTimeout(() => this.#linger(), LINGER);
  }

  async #linger() {
    const { index, photo } = this;
    const { scale, visible } = this.stage.viewport;
    if (!this.#view) return;
    post(`photos/${index}/prepare`, { view: visible, next: this.next() }).then(() => this.hover.renew(), () => {});
    const needed = Math.max(photo.width, photo.height) * Math.min(1, scale * devicePixelRatio);
    if (this.#hasFullPicture || needed <= SCREEN_SIDE) return;
    this.#hasFullPicture = true;
    const image = await this.#picture("full").catch(() => null);
    if (image && index === this.index) this.scene.image = image;
    this.stage.draw();
  }
}
