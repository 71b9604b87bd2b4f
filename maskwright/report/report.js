const grid = document.querySelector("main");
const dialog = document.querySelector("dialog");
const search = document.querySelector("#search");
const order = document.querySelector("#order");
const buttons = [...document.querySelectorAll("#filters button")];
const ranked = [...grid.children];
const byName = new Intl.Collator(undefined, { numeric: true });
let tag = "";
let shown = null;

function arrange() {
  const cards = [...ranked];
  if (order?.value === "name") cards.sort((a, b) => byName.compare(a.dataset.name, b.dataset.name));
  for (const card of cards) {
    const named = card.dataset.name.toLowerCase().includes(search.value.toLowerCase());
    card.hidden = !named || (tag !== "" && !card.dataset.tags.split(",").includes(tag));
  }
  for (const button of buttons) button.setAttribute("aria-pressed", button.value === tag);
  grid.replaceChildren(...cards);
}

function enlarge(card) {
  if (!card) return;
  shown = card;
  dialog.replaceChildren(card.cloneNode(true));
  if (!dialog.open) dialog.showModal();
}

for (const button of buttons) {
  button.onclick = () => {
    tag = button.value;
    arrange();
  };
}
search.oninput = arrange;
order?.addEventListener("change", arrange);
grid.onclick = (event) => enlarge(event.target.closest(".pictures")?.parentElement);
grid.onkeydown = (event) => {
  if (!["Enter", " "].includes(event.key) || !event.target.matches(".pictures")) return;
  event.preventDefault();
  enlarge(event.target.parentElement);
};
dialog.onclose = () => shown?.querySelector(".pictures").focus();
dialog.onclick = () => dialog.close();
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!dialog.open || !step) return;
  const visible = [...grid.children].filter((card) => !card.hidden);
  enlarge(visible[visible.indexOf(shown) + step]);
};
