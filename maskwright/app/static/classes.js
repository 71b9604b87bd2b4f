// The workspace's classes: their list beside the canvas, and the dialog that names and colours one.

import { complain, element, enable, make, onClicks, post, Rows, toast } from "./page.js";

const form = element("class-form");

export class Classes {
  list = [];
  colours = 0; // changes with any class's colour, so that thumbnails are fetched again
  #unused; // the class that would be added next
  #hasClasses = false; // until then the list holds a stand-in, which the first new class replaces
  #edited;
  #rows;

  /** `listener` has onPick(number) and onChange(), which fetches the new list. */
  constructor(listener) {
    this.listener = listener;
    const create = (number) =>
      make(
        "li",
        {},
        make("button", { className: "row", onclick: () => listener.onPick(number) },
          make("i", { className: "dot" }), make("span", { className: "name" }), make("kbd")),
        make("button", { className: "icon", onclick: () => this.#edit(this.of(number)) }, "✎"),
      );
    this.#rows = new Rows(element("classes"), create, (row, number) => this.#fill(row, number));
    const finish = (saving) =>
      saving.then(() => element("class-dialog").close(), (error) => (element("class-note").textContent = error.message));
    onClicks({
      "add-class": () => this.#edit({ ...(this.#hasClasses ? this.#unused : this.list[0]), name: "" }),
      "remove-class": () => finish(post("classes/remove", { number: this.#edited }).then(listener.onChange)),
    });
    element("apart").onchange = ({ target }) => post("instances", { on: target.checked }).catch(complain).then(listener.onChange);
    form.onsubmit = (event) => {
      event.preventDefault();
      const { title, colour } = form.elements;
      finish(this.#save({ number: this.#edited, name: title.value, colour: colour.value }));
    };
  }

  of(number) {
    return this.list.find((one) => one.number === number) ?? { number, name: `object ${number}`, colour: "#ffffff" };
  }

  absorb({ classes, unusedClass, hasClasses, hasInstances }) {
    [this.list, this.#unused, this.#hasClasses] = [classes, unusedClass, hasClasses];
    element("apart").checked = hasInstances;
    this.colours = classes.reduce((sum, { colour }) => (31 * sum + parseInt(colour.slice(1), 16)) % 1e9, 0);
  }

  /** Pick the class at a place in the list, from 1. The place after the last one adds a class. */
  pickPlace(place) {
    if (place <= this.list.length) this.listener.onPick(this.list[place - 1].number);
    else if (place === this.list.length + 1) this.#save(this.#unused).catch(complain);
    else toast(`There is no class ${place} yet. Press C to add one.`, true);
  }

  render(current) {
    this.current = current;
    enable("add-class", this.#unused);
    this.#rows.show(this.list.map(({ number }) => number));
  }

  #fill(row, number) {
    const [pick, edit] = row.children;
    const [dot, name, key] = pick.children;
    const place = this.list.findIndex((one) => one.number === number) + 1;
    dot.style.background = this.of(number).colour;
    pick.title = name.textContent = this.of(number).name;
    pick.ariaPressed = number === this.current;
    Object.assign(key, { textContent: place, hidden: place > 9 });
    edit.title = edit.ariaLabel = `Rename or recolour ${name.textContent}`;
  }

  #edit({ number, name, colour }) {
    this.#edited = number;
    [form.elements.title.value, form.elements.colour.value] = [name, colour];
    element("class-title").textContent = name ? "Change the class" : "New class";
    element("class-note").textContent = "";
    element("remove-class").hidden = !name || this.list.length < 2;
    element("class-dialog").showModal();
    form.elements.title.select();
  }

  async #save(category) {
    await post("classes", category);
    await this.listener.onChange();
    this.listener.onPick(category.number);
  }
}
