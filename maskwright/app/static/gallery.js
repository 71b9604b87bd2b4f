// The set's cards: a strip beside the editor, and the grid of the review.
// Only the rows in sight exist, so a set of any size scrolls alike.

import { clamp, element, make, Rows } from "./page.js";

const KINDS = {
  failed: "Failed",
  retouched: "Retouched",
  marked: "Marked",
  empty: "No object",
  doubtful: "Doubtful",
};
const [GAP, CAPTION, SPARE_ROWS] = [12, 32, 2];

const isOfKind = (photo, kind) => !kind || Boolean(kind === "failed" ? photo.error : photo[kind]);

/** Failures first, then results by rising certainty, then the marked, then those with no mask. */
function doubtRank(photo) {
  if (photo.error) return -1;
  return photo.marked ? 2 : (photo.confidence ?? 3);
}

export class Gallery {
  current = null; // the photo that is open in the editor
  isApplying = false;
  isClip = false; // the strip then keeps the frames in their order
  #isGrid = false;
  #order; // all the photos, sorted
  #matches = []; // those that pass the filters
  #kind = "";
  #columns = 1;
  #rowHeight = 1;
  #cards;
  #chips;
  #classChoices;

  constructor({ photos, unreadable }, classes, onOpen) {
    Object.assign(this, { photos, classes });
    this.#order = photos.map((_, index) => index);
    this.#cards = new Rows(element("cards"), (index) => this.#card(index, onOpen), (card, index) => this.#fill(card, index));
    this.#chips = new Rows(element("chips"), (kind) => this.#chip(kind), (chip, kind) => {
      chip.lastChild.textContent = this.#count(kind);
      chip.ariaPressed = kind === this.#kind;
    });
    this.#classChoices = new Rows(
      element("class-filter"),
      (number) => make("option", { value: number }),
      (option, number) => (option.textContent = number ? classes.of(number).name : "Any class"),
    );
    element("unreadable").append(...unreadable.map((why) => make("li", {}, `Left out: ${why}`)));
    element("order").onchange = () => this.sort();
    element("search").oninput = element("class-filter").onchange = () => this.#filter();
    element("set").onscroll = () => this.#layOut();
    new ResizeObserver(() => this.#layOut()).observe(element("set"));
  }

  /** The photos on show, in order. The filters narrow the strip only around a photo that passes. */
  get shown() {
    if (this.isClip && !this.#isGrid) return [...this.photos.keys()];
    return this.#isGrid || this.#matches.includes(this.current) ? this.#matches : this.#order;
  }

  /** The photo whose card has the keyboard's focus, or else is under the mouse. */
  get pointed() {
    const cards = [...this.#cards.nodes];
    const find = (state) => cards.find(([, card]) => card.matches(state))?.[0];
    return find(":focus") ?? find(":hover");
  }

  /** Show what has changed in the photos and classes. No card moves. */
  update() {
    const kinds = Object.keys(KINDS).filter((kind) => kind === this.#kind || this.#count(kind));
    this.#chips.show(["", ...kinds]);
    this.#classChoices.show([0, ...this.classes.list.map(({ number }) => number)]);
    element("class-filter").hidden = this.classes.list.length < 2;
    this.#layOut();
  }

  /** Cards move only here and with the filters, so that none jumps away under the pointer. */
  sort() {
    const rank = element("order").value === "doubt" ? doubtRank : () => 0;
    this.#order.sort((a, b) => rank(this.photos[a]) - rank(this.photos[b]) || a - b);
    this.#filter();
  }

  /** Show the grid or the strip, scrolled to the open photo. */
  show(isGrid, current) {
    const isBack = isGrid && !this.#isGrid;
    [this.#isGrid, this.current] = [isGrid, current];
    if (isBack) this.#filter(); // the photos that were edited may now pass, or no longer
    this.#reveal(current);
  }

  /** Move the keyboard's focus from the pointed card, by some cards and rows. */
  moveFocus(cards, rows = 0) {
    const place = this.shown.indexOf(this.pointed);
    const index = this.shown[place < 0 ? 0 : clamp(place + cards + rows * this.#columns, 0, this.shown.length - 1)];
    this.#reveal(index);
    this.#cards.nodes.get(index)?.focus();
  }

  #count(kind) {
    return this.photos.reduce((total, photo) => total + isOfKind(photo, kind), 0);
  }

  #filter() {
    const [text, number] = [element("search").value.toLowerCase(), Number(element("class-filter").value)];
    this.#matches = this.#order.filter((index) => {
      const photo = this.photos[index];
      const hasClass = !number || photo.classes.includes(number);
      return hasClass && isOfKind(photo, this.#kind) && photo.name.toLowerCase().includes(text);
    });
    this.update();
  }

  #reveal(index) {
    this.#layOut();
    const [list, place] = [element("set"), this.shown.indexOf(index)];
    if (place < 0) return;
    const top = element("cards").offsetTop + Math.floor(place / this.#columns) * this.#rowHeight;
    const highest = top - GAP - element("filters").offsetHeight;
    list.scrollTop = clamp(list.scrollTop, top + this.#rowHeight - list.clientHeight, highest);
    this.#layOut();
  }

  #layOut() {
    const [list, cards, { shown }] = [element("set"), element("cards"), this];
    const [room, least] = [cards.clientWidth + GAP, this.photos.length > 12 ? 200 : 300];
    const fitting = Math.max(Math.floor(room / (least + GAP)), room > 300 ? 2 : 1);
    const columns = (this.#columns = this.#isGrid ? fitting : 1);
    const height = (this.#rowHeight = Math.round(0.75 * (room / columns - GAP)) + CAPTION + GAP);
    const rows = Math.ceil(shown.length / columns);
    const first = clamp(Math.floor((list.scrollTop - cards.offsetTop) / height) - SPARE_ROWS, 0, rows);
    const last = list.clientHeight && first + Math.ceil(list.clientHeight / height) + 2 * SPARE_ROWS + 1;
    Object.assign(cards.style, {
      gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))`,
      gridAutoRows: `${height - GAP}px`,
      gap: `${GAP}px`,
      paddingTop: `${first * height}px`,
      height: `${rows * height}px`,
    });
    this.#cards.show(shown.slice(first * columns, last * columns));
    element("no-match").hidden = shown.length > 0;
  }

  #chip(kind) {
    const onclick = () => {
      this.#kind = kind;
      this.#filter();
    };
    return make("button", { onclick }, KINDS[kind] ?? "All", make("small"));
  }

  #card(index, onOpen) {
    const part = (className, ...children) => make("span", { className }, ...children);
    const image = make("img", { loading: "lazy", alt: "", draggable: false });
    const caption = part("caption", part("name", this.photos[index].name), part("score"));
    const card = make("button", { className: "card", onclick: () => onOpen(index) }, image, part("tag"), caption);
    image.onload = image.onerror = ({ type }) => card.classList.toggle("broken", type === "error");
    return card;
  }

  #fill(card, index) {
    const photo = this.photos[index];
    const [image, tag, caption] = card.children;
    const source = `api/photos/${index}/thumbnail?stamp=${photo.stamp}&colours=${this.classes.colours}`;
    if (image.getAttribute("src") !== source) image.src = source;
    const kinds = Object.keys(KINDS).filter((kind) => isOfKind(photo, kind) && !(kind === "marked" && photo.retouched));
    card.dataset.kind = kinds[0] ?? "";
    card.title = photo.error ?? photo.name;
    card.ariaCurrent = index === this.current;
    card.classList.toggle("waiting", this.isApplying && photo.stale);
    setText(tag, kinds.map((kind) => KINDS[kind]).join(" · "));
    setText(caption.lastChild, photo.confidence === null ? "" : `${Math.round(100 * photo.confidence)}%`);
  }
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
