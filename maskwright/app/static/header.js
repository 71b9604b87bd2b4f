// The header: what state the set is in, and what to do next.

import { count, element, enable } from "./page.js";

export const progressOf = ({ stage, done, total }) => (total ? `${stage} ${done} of ${total}` : `${stage || "Starting"}…`);

export function renderHeader({ job, unprepared, outdated, isCurrent }, photos) {
  const isRunning = job.state === "running";
  const hasMasks = photos.some((photo) => photo.result);
  const canApply = hasMasks || photos.some((photo) => photo.marked);
  const needsApplying = canApply && !isCurrent;

  let status = hasMasks ? "Up to date" : "";
  if (unprepared && !hasMasks) status = `Preparing ${count(unprepared, "photo")}…`;
  if (needsApplying) status = outdated ? "Changes to apply" : "Apply to renew the exports";
  if (isRunning) status = progressOf(job);
  element("status").textContent = element("status").title = status;
  element("progress").hidden = element("cancel").hidden = !isRunning;
  if (job.total) element("progress").value = job.done / job.total;
  else element("progress").removeAttribute("value");
  enable("apply", canApply && !isRunning);
  enable("export", canApply && !isRunning);
  element("apply").classList.toggle("primary", needsApplying);
  element("export").classList.toggle("primary", !needsApplying);

  let hint = "Open a photo that shows the object well, and click on it.";
  if (canApply) hint = "Apply the marks to find the object in every photo.";
  if (hasMasks) hint = "Open a wrong mask, mend it and apply again. Press K on a right one to keep it.";
  if (isRunning && job.kind === "apply") hint = "Masks appear here as they are finished.";
  element("set-hint").textContent = hint;
}
