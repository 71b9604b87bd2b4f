// Keyboard shortcuts. Most press a button, and so do nothing while it is disabled or out of sight.

import { element } from "./page.js";

const BUTTONS = {
  b: "tool-background", e: "tool-eraser", h: "tool-pan", n: "add-object",
  k: "keep", u: "unmark", delete: "empty", backspace: "empty",
  m: "look", f: "zoom-fit", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out",
  arrowleft: "previous", arrowright: "next", enter: "apply", escape: "cancel", "?": "help",
  "ctrl+z": "undo", "ctrl+shift+z": "redo", "ctrl+y": "redo", "ctrl+e": "export",
};

export function wireKeys(editor, toggleReview) {
  const holdSpace = (isHeld) => {
    editor.stage.spaceHeld = isHeld;
    editor.stage.showTool();
  };
  const actions = {
    g: toggleReview,
    "[": () => editor.resizeBrush(0.8),
    "]": () => editor.resizeBrush(1.25),
    " ": () => holdSpace(true),
  };
  for (let label = 1; label <= 9; label++) actions[label] = () => editor.pickObject(label);

  document.onkeydown = (event) => {
    if (event.target.matches("input, select") || document.querySelector("dialog[open]")) return;
    let key = event.key.toLowerCase();
    if ((event.ctrlKey || event.metaKey) && !event.altKey) {
      key = `ctrl+${event.shiftKey ? "shift+" : ""}${key}`;
    }
    if (event.target.matches("button") && [" ", "enter"].includes(key)) return;
    if (key === "escape" && editor.stage.abandon()) return;
    const button = element(BUTTONS[key]);
    const action = button?.offsetParent ? () => button.click() : actions[key];
    if (!action) return;
    event.preventDefault();
    action();
  };
  document.onkeyup = (event) => event.key === " " && holdSpace(false);
  addEventListener("blur", () => holdSpace(false));
  // A control that was used with the mouse must not swallow the next shortcut.
  document.addEventListener("click", (event) => {
    if (event.detail) event.target.closest("button, input[type=range]")?.blur();
  });
}
