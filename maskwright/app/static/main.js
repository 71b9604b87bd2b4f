// Joins the parts, and keeps them in step with the server and with the address bar.

import { Classes } from "./classes.js";
import { Editor } from "./editor.js";
import { openExport, showExport, wireExport } from "./export.js";
import { Gallery } from "./gallery.js";
import { progressOf, renderHeader } from "./header.js";
import { wireKeys } from "./keys.js";
import { complain, count, element, get, onClicks, post, toast } from "./page.js";
import { Timeline } from "./timeline.js";

const set = await get("set");
const { photos } = set;
const classes = new Classes({ onPick: (number) => editor.tools.pickClass(number), onChange: () => refresh() });
const editor = new Editor(photos, classes, { onEdit: () => refresh(), next: () => neighbour(1) });
const gallery = new Gallery(set, classes, (index) => go(index));
const timeline = new Timeline(set, seek);
const accepted = []; // the photos that K has kept in the review, for undoing that
let state = { revision: -1 };
let refreshing = Promise.resolve();
let timer;
let addressTimer;

const isReviewing = () => document.body.classList.contains("review");
const addressOf = (index) => (index === null ? "#review" : `#photo=${encodeURIComponent(photos[index].name.toWellFormed())}`);

/** Show a photo in the editor, or for `null` the review. */
function show(index, keepsZoom = false) {
  document.body.classList.toggle("review", index === null);
  element("show-review").ariaPressed = index === null;
  element("show-mark").ariaPressed = index !== null;
  if (index !== null) editor.open(index, keepsZoom);
  gallery.show(index === null, editor.index);
  timeline.render(editor.index ?? -1);
}

/** As `show`. Back then returns from a photo to the review, or from the review to the photo. */
function go(index, keepsZoom = false) {
  clearTimeout(addressTimer);
  timeline.pause();
  history[(index === null) === isReviewing() ? "replaceState" : "pushState"](null, "", addressOf(index));
  show(index, keepsZoom);
}

function seek(index) {
  clearTimeout(addressTimer); // browsers limit how often the address may change
  addressTimer = setTimeout(() => history.replaceState(null, "", addressOf(index)), 200);
  show(index, true);
  return editor.settled;
}

function followAddress() {
  timeline.pause();
  const named = photos.findIndex((_, index) => addressOf(index) === location.hash);
  const reviews = location.hash === "#review" || photos.some((photo) => photo.result);
  const index = named >= 0 ? named : reviews ? null : Math.max(0, photos.findIndex((photo) => photo.marked));
  history.replaceState(null, "", addressOf(index));
  show(index);
}

function neighbour(direction) {
  const { shown } = gallery;
  return shown[shown.indexOf(editor.index) + direction];
}

function step(direction) {
  const index = neighbour(direction);
  if (index !== undefined) go(index, gallery.isClip);
}

async function apply() {
  element("apply").ariaDisabled = true;
  await editor.settled;
  await post("apply").then(() => go(null), complain);
  element("set").scrollTop = 0;
  await refresh();
}

function accept() {
  const index = gallery.pointed;
  if (index === undefined) return toast("Point at a photo, or choose one with the arrow keys, and press K.");
  if (!photos[index].marked) {
    editor.act("keep", {}, index);
    accepted.push(index);
  }
  if (document.activeElement.matches(".card")) gallery.moveFocus(1);
}

/** Fetch what has changed. With `look`, the server first checks the files for outside edits. */
function refresh(look = false) {
  refreshing = refreshing.then(async () => {
    clearTimeout(timer);
    const news = await get(`state?since=${state.revision}&look=${look}`).catch(() => null);
    // A folder is known to hold a video's frames only once it has a mark.
    if (news && news.isTracked !== (state.isTracked ?? news.isTracked)) {
      await get("set").then(({ clips }) => timeline.setClips(clips), complain);
    }
    if (news) absorb(news);
    timer = setTimeout(refresh, state.job?.state === "running" ? 200 : 1500);
  });
  return refreshing;
}

function absorb(news) {
  const [before, { job }] = [state.job, news];
  state = news;
  for (const [index, facts] of Object.entries(news.photos)) Object.assign(photos[index], facts);
  classes.absorb(news);
  if (!classes.list.some(({ number }) => number === editor.stage.number)) editor.stage.number = classes.list[0].number;
  gallery.isApplying = job.state === "running" && job.kind === "apply";
  gallery.isClip = timeline.clips.length > 0;
  gallery.update();
  if (!isReviewing()) editor.catchUp();
  timeline.render(editor.index ?? -1);
  const isNews = before && (before.number !== job.number || before.state === "running");
  if (isNews && job.kind === "export") showExport(job, progressOf(job));
  if (isNews && job.state !== "running") finished(job);
  renderHeader(state, photos);
}

function finished(job) {
  gallery.sort();
  if (element("export-dialog").open) return;
  const cancelled = "Cancelled. What was finished is saved.";
  toast(job.state === "cancelled" ? cancelled : job.message, job.state === "failed");
}

const cancel = () => post("cancel").catch(complain);
const mark = () => go(editor.index ?? gallery.shown[0] ?? 0);
onClicks({
  "show-mark": mark,
  "show-review": () => go(null),
  previous: () => step(-1),
  next: () => step(1),
  apply,
  cancel,
  "export-cancel": cancel,
  export: () => editor.settled.then(() => openExport(state.outdated)),
  help: () => element("help-dialog").showModal(),
});
for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}
wireExport(set.formats, () => refresh());
wireKeys(editor, {
  isOn: isReviewing,
  toggle: () => (isReviewing() ? mark() : go(null)),
  accept,
  undo: () => accepted.length && editor.act("undo", {}, accepted.pop()),
  moveFocus: (cards, rows) => gallery.moveFocus(cards, rows),
});
element("canvas").addEventListener("pointerdown", () => timeline.pause());
addEventListener("focus", () => refresh(true));
addEventListener("popstate", followAddress);
addEventListener("beforeunload", (event) => editor.unsaved && event.preventDefault());

document.title = `${set.name} – Maskwright`;
const noun = set.clips.length ? "frame" : "photo";
element("set-name").textContent = `${set.name}  ·  ${count(photos.length, noun)}`;
await refresh(true);
gallery.sort();
followAddress();
