// The set's cards: a strip beside the editor, and the grid of the review.

import { element, make } from "./page.js";

const KINDS = {
  doubtful: "Doubtful",
  empty: "No object",
  marked: "Marked",
  retouched: "Retouched",
  failed: "Failed",
};

function kindOf(photo) {
  if (photo.error) return "failed";
  return ["retouched", "marked", "empty", "doubtful"].find((kind) => photo[kind]) ?? "";
}

/** Failures first, then results by rising certainty, then the marked, then those with no mask. */
function doubtRank(photo) {
  if (photo.error) return -1;
  if (!photo.result) return 3;
  return photo.marked || photo.retouched ? 2 : photo.confidence;
}

export class Gallery {
  #order;
  #cards;
  #filter = "";

  constructor(set, onOpen) {
    this.photos = set.photos;
    this.#order = set.photos.map((_, index) => index);
    this.#cards = set.photos.map(({ name }, index) => {
      const image = make("img", { loading: "lazy", alt: "", draggable: false });
      const caption = make(
        "span",
        { className: "caption" },
        make("span", { className: "name" }, name),
        make("span", { className: "score" }),
      );
      const properties = { className: "card", title: name, onclick: () => onOpen(index) };
      const card = make("button", properties, image, make("span", { className: "tag" }), caption);
      image.onload = image.onerror = ({ type }) => card.classList.toggle("broken", type === "error");
      return card;
    });
    element("cards").style.setProperty("--card", set.photos.length > 12 ? "200px" : "300px");
    element("unreadable").append(...set.unreadable.map((why) => make("li", {}, `Left out: ${why}`)));
    element("order").onchange = () => this.sort();
    element("search").oninput = () => this.#applyFilter();
  }

  /** The photos that are shown, in their order. */
  get shown() {
    return this.#order.filter((index) => !this.#cards[index].hidden);
  }

  update(indices) {
    for (const index of indices) {
      const [photo, card] = [this.photos[index], this.#cards[index]];
      const source = `api/photos/${index}/thumbnail?mask=${photo.result}`;
      if (card.firstChild.getAttribute("src") !== source) {
        card.firstChild.src = source;
        card.classList.remove("waiting");
      }
      const kind = (card.dataset.kind = kindOf(photo));
      const isScored = photo.result && !photo.marked && !photo.retouched;
      card.title = photo.error ?? photo.name;
      card.querySelector(".tag").textContent = KINDS[kind] ?? "";
      card.querySelector(".score").textContent = isScored ? `${Math.round(100 * photo.confidence)}%` : "";
    }
    if (indices.length) this.#countKinds();
  }

  /** Dim every card until its new mask arrives, or stop doing so. */
  setWaiting(isWaiting) {
    for (const card of this.#cards) card.classList.toggle("waiting", isWaiting);
  }

  /** Cards move only here, so that none jumps away under the pointer. */
  sort() {
    const rank = element("order").value === "doubt" ? doubtRank : () => 0;
    this.#order.sort((a, b) => rank(this.photos[a]) - rank(this.photos[b]) || a - b);
    const cards = document.createDocumentFragment();
    for (const index of this.#order) cards.append(this.#cards[index]);
    element("cards").replaceChildren(cards);
    this.#applyFilter();
  }

  select(index) {
    element("cards").querySelector('[aria-current="true"]')?.removeAttribute("aria-current");
    this.#cards[index].ariaCurrent = true;
    this.#cards[index].scrollIntoView({ block: "nearest" });
  }

  #applyFilter() {
    const text = element("search").value.toLowerCase();
    this.photos.forEach((photo, index) => {
      const isOfKind = !this.#filter || kindOf(photo) === this.#filter;
      this.#cards[index].hidden = !isOfKind || !photo.name.toLowerCase().includes(text);
    });
    this.#countKinds();
  }

  #countKinds() {
    const chips = Object.entries({ "": "All", ...KINDS }).flatMap(([kind, name]) => {
      const total = this.photos.filter((photo) => !kind || kindOf(photo) === kind).length;
      if (!total && kind !== this.#filter) return [];
      const onclick = () => {
        this.#filter = kind;
        this.#applyFilter();
      };
      const properties = { onclick, ariaPressed: kind === this.#filter };
      return [make("button", properties, name, make("small", {}, total))];
    });
    element("chips").replaceChildren(...chips);
  }
}
