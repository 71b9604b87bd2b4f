// Joins the parts, and keeps them in step with the server.

import { Editor } from "./editor.js";
import { openExport, showExport, wireExport } from "./export.js";
import { Gallery } from "./gallery.js";
import { wireKeys } from "./keys.js";
import { count, element, get, post, toast } from "./page.js";

const set = await get("set");
const editor = new Editor(set, () => refresh());
const gallery = new Gallery(set, openPhoto);
let state = { revision: -1 };
let refreshing = Promise.resolve();
let timer;

const isReviewing = () => document.body.classList.contains("review");
const hasMarks = () => set.photos.some((photo) => photo.marked || photo.retouched);
const progressOf = ({ stage, done, total }) =>
  total ? `${stage} ${done} of ${total}` : `${stage || "Starting"}…`;

function showReview(isOn) {
  document.body.classList.toggle("review", isOn);
  element("show-review").ariaPressed = isOn;
  element("show-mark").ariaPressed = !isOn;
  if (isOn) return;
  editor.open(editor.index ?? gallery.shown[0] ?? 0);
  gallery.select(editor.index);
}

function openPhoto(index) {
  editor.open(index);
  showReview(false);
}

function step(direction) {
  const { shown } = gallery;
  const index = shown[shown.indexOf(editor.index) + direction];
  if (index !== undefined) openPhoto(index);
}

async function apply() {
  await editor.settled;
  try {
    await post("apply");
  } catch (error) {
    return toast(error.message, true);
  }
  gallery.setWaiting(true);
  showReview(true);
  element("set").scrollTop = 0;
  await refresh();
}

/** Fetch what has changed. With `look`, the server first checks the files for outside edits. */
function refresh(look = false) {
  refreshing = refreshing.then(async () => {
    clearTimeout(timer);
    const news = await get(`state?since=${state.revision}&look=${look}`).catch(() => null);
    if (news) absorb(news);
    timer = setTimeout(refresh, state.job?.state === "running" ? 100 : 1500);
  });
  return refreshing;
}

function absorb(news) {
  const [before, shownResult] = [state.job, editor.photo?.result];
  state = news;
  const changed = Object.keys(news.photos).map(Number);
  for (const index of changed) Object.assign(set.photos[index], news.photos[index]);
  gallery.update(changed);
  if (editor.photo) editor.render();
  if (editor.photo?.result !== shownResult) editor.reload();
  const { job } = news;
  const isNews = before && (before.number !== job.number || before.state === "running");
  if (isNews && job.kind === "export") showExport(job, progressOf(job));
  if (isNews && job.state !== "running") finished(job);
  renderHeader();
}

function finished(job) {
  gallery.setWaiting(false);
  gallery.sort();
  if (element("export-dialog").open) return;
  const cancelled = "Cancelled. What was finished is saved.";
  toast(job.state === "cancelled" ? cancelled : job.message, job.state === "failed");
}

function renderHeader() {
  const { job, unprepared, outdated } = state;
  const isRunning = job.state === "running";
  const isMarked = hasMarks();
  const hasMasks = set.photos.some((photo) => photo.result);
  const needsApplying = isMarked && outdated > 0;

  let status = hasMasks ? "Up to date" : "";
  if (unprepared && !hasMasks) status = `Preparing ${count(unprepared, "photo")}…`;
  if (hasMasks && outdated) status = isMarked ? "Changes to apply" : "No photo is marked";
  if (isRunning) status = progressOf(job);
  element("status").textContent = status;
  element("progress").hidden = element("cancel").hidden = !isRunning;
  if (job.total) element("progress").value = job.done / job.total;
  else element("progress").removeAttribute("value");
  Object.assign(element("apply"), { hidden: isRunning, disabled: !isMarked });
  element("apply").classList.toggle("primary", needsApplying);
  element("export").disabled = isRunning || !hasMasks;
  element("export").classList.toggle("primary", !needsApplying);

  let hint = "Open a photo that shows the object well, and paint on it.";
  if (isMarked) hint = "Apply the marks to find the object in every photo.";
  if (hasMasks) hint = "Open a wrong mask, mend it with a stroke, and apply again.";
  if (isRunning && job.kind === "apply") hint = "Masks appear here as they are finished.";
  element("set-hint").textContent = hint;
}

const clicks = {
  "show-mark": () => showReview(false),
  "show-review": () => showReview(true),
  previous: () => step(-1),
  next: () => step(1),
  apply,
  cancel: () => post("cancel").catch(() => {}),
  export: () => openExport(hasMarks() ? state.outdated : 0),
  help: () => element("help-dialog").showModal(),
};
for (const [id, click] of Object.entries(clicks)) element(id).onclick = click;
for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}
wireExport(() => refresh());
wireKeys(editor, () => showReview(!isReviewing()));
addEventListener("focus", () => refresh(true));

document.title = `${set.name} – Maskwright`;
element("set-name").textContent = `${set.name}  ·  ${count(set.photos.length, "photo")}`;
await refresh(true);
gallery.sort();
if (set.photos.some((photo) => photo.result)) showReview(true);
else openPhoto(Math.max(0, set.photos.findIndex((photo) => photo.marked)));
