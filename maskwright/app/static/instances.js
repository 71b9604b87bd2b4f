// The open photo's objects, as a list in which to select, reclass, merge and delete them.

import { element, enable, make, onClicks, Rows } from "./page.js";

export class Instances {
  #rows;
  #choices;

  /** `listener` has onPick(object, adds), onNew() and onAct(action, details). */
  constructor(scene, classes, listener) {
    Object.assign(this, { scene, classes });
    const pick = (id, adds) => listener.onPick(this.#object(id), adds);
    const act = (action, details) => listener.onAct(action, { ids: [...scene.selected], ...details });
    const create = (id) =>
      make(
        "li",
        {},
        make("input", { type: "checkbox", onchange: () => pick(id, true) }),
        make("button", { className: "row", onclick: (event) => pick(id, event.shiftKey || event.ctrlKey || event.metaKey) },
          make("i", { className: "dot" }), make("span", { className: "name" })),
      );
    this.#rows = new Rows(element("objects"), create, (row, id) => this.#fill(row, id));
    this.#choices = new Rows(
      element("reclass"),
      (number) => make("option", { value: number, disabled: !number }),
      (option, number) => (option.textContent = number ? classes.of(number).name : "Change class to…"),
    );
    onClicks({ "add-object": listener.onNew, merge: () => act("merge"), remove: () => act("delete") });
    element("reclass").onchange = ({ target }) => act("reclass", { number: Number(target.value) });
  }

  render(isLocked, isAdding) {
    const chosen = isLocked ? 0 : this.scene.objects.filter(({ id }) => this.scene.selected.has(id)).length;
    this.#rows.show(this.#all.map(({ id }) => id));
    this.#choices.show([0, ...this.classes.list.map(({ number }) => number)]);
    Object.assign(element("reclass"), { value: 0, disabled: !chosen });
    enable("add-object", !isLocked);
    element("add-object").ariaPressed = isAdding;
    enable("merge", chosen > 1);
    enable("remove", chosen > 0);
  }

  get #all() {
    return [...this.scene.objects, ...this.scene.missing].sort((a, b) => a.id - b.id);
  }

  #object(id) {
    return this.#all.find((object) => object.id === id);
  }

  #fill(row, id) {
    const [box, button] = row.children;
    const object = this.#object(id);
    const { name, colour } = this.classes.of(object.number);
    const alike = this.#all.filter(({ number }) => number === object.number);
    button.firstChild.style.background = colour;
    button.lastChild.textContent = alike.length > 1 ? `${name} #${alike.indexOf(object) + 1}` : name;
    row.classList.toggle("missing", !object.path);
    button.title = object.path ? "" : "Not seen in this frame. Select it, and click on it if it is there.";
    box.ariaLabel = `Select ${button.textContent}`;
    button.ariaPressed = box.checked = this.scene.selected.has(id);
  }
}
