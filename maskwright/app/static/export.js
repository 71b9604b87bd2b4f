// The export dialog.

import { count, element, post } from "./page.js";

const form = element("export-form");

function note(text, state = "") {
  element("export-note").textContent = text;
  element("export-note").dataset.state = state;
  element("export-start").disabled = state === "running";
}

export function openExport(outdated) {
  const warning = `The latest marks will first be applied to ${count(outdated, "photo")}.`;
  note(outdated ? warning : "");
  form.onchange();
  element("export-dialog").showModal();
}

export function showExport({ state, message }, progress) {
  const texts = {
    running: progress,
    done: `Exported. ${message}`,
    cancelled: "Cancelled.",
  };
  note(texts[state] ?? message, state);
}

export function wireExport(onStart) {
  const fields = form.elements;
  form.onchange = () => (fields.smooth.disabled = fields.format.value !== "rgba");
  form.onsubmit = (event) => {
    event.preventDefault();
    note("Exporting…", "running");
    const choice = {
      format: fields.format.value,
      grow: Number(fields.grow.value),
      invert: fields.invert.checked,
      smooth: fields.smooth.checked && !fields.smooth.disabled,
    };
    post("export", choice).then(onStart, (error) => note(error.message, "failed"));
  };
}
