// The export dialog.

import { count, element, enable, make, post } from "./page.js";

const form = element("export-form");
const OPTIONS = ["grow", "invert", "smooth", "polygons"];
let notice = "";

function note(text, state = "") {
  element("export-note").textContent = text;
  element("export-note").dataset.state = state;
  element("export-cancel").hidden = state !== "running";
  enable("export-start", state !== "running");
}

export function openExport(outdated) {
  notice = outdated ? `The latest marks will first be applied to ${count(outdated, "photo")}.` : "";
  form.onchange();
  element("export-dialog").showModal();
}

export function showExport({ state, message }, progress) {
  const texts = { running: progress, done: `Exported. ${message}`, cancelled: "Cancelled." };
  if (state === "done") notice = "";
  note(texts[state] ?? message, state);
}

export function wireExport(formats, onStart) {
  const fields = form.elements;
  const isRunning = () => element("export-note").dataset.state === "running";
  const choices = Object.entries(formats).map(([value, { title, example }], place) => {
    const input = make("input", { type: "radio", name: "format", value, checked: !place });
    return make("label", {}, input, make("b", {}, title), make("code", {}, example));
  });
  element("formats").append(...choices);
  form.onchange = () => {
    for (const name of OPTIONS) fields[name].disabled = !formats[fields.format.value].options.includes(name);
    if (!isRunning()) note(notice);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (isRunning()) return;
    note("Exporting…", "running");
    const choice = { format: fields.format.value };
    for (const field of OPTIONS.map((name) => fields[name]).filter(({ disabled }) => !disabled)) {
      choice[field.name] = field.type === "checkbox" ? field.checked : Number(field.value);
    }
    post("export", choice).then(onStart, (error) => note(error.message, "failed"));
  };
}
