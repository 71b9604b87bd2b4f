// Keyboard shortcuts. Most press a button, and so do nothing while it is off or out of sight.

import { element } from "./page.js";

const BUTTONS = {
  o: "tool-object", b: "tool-background", r: "tool-box", e: "tool-eraser", v: "tool-select", h: "tool-pan",
  x: "exact", w: "whole", n: "add-object", c: "add-class", j: "merge", k: "keep", u: "unmark", p: "play",
  m: "look", f: "zoom-fit", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out",
  arrowleft: "previous", arrowright: "next", enter: "apply", "?": "help",
  "ctrl+z": "undo", "ctrl+shift+z": "redo", "ctrl+y": "redo", "ctrl+e": "export",
};
const SIGNS = { BracketLeft: "[", BracketRight: "]" };

/** Name a key. On a layout without Latin letters, a key goes by its place on the keyboard. */
function nameOf({ key, code, ctrlKey, metaKey, altKey, shiftKey }) {
  const byPlace = SIGNS[code] ?? code.match(/^(?:Key|Digit)(.)$/)?.[1];
  const name = ((/^[ -~]+$/.test(key) ? key : byPlace) ?? key).toLowerCase();
  return (ctrlKey || metaKey) && !altKey ? `ctrl+${shiftKey ? "shift+" : ""}${name}` : name;
}

function press(id) {
  const button = element(id);
  return button?.offsetParent ? () => button.click() : undefined;
}

/** `review` has isOn(), toggle(), accept(), undo() and moveFocus(cards, rows). */
export function wireKeys(editor, review) {
  const holdSpace = (spaceHeld) => spaceHeld === editor.stage.spaceHeld || editor.tools.set({ spaceHeld });
  const remove = () => element(editor.scene.selected.size ? "remove" : "empty").click();
  const marking = {
    "[": () => editor.tools.resizeBrush(0.8),
    "]": () => editor.tools.resizeBrush(1.25),
    " ": () => holdSpace(true),
    delete: remove,
    backspace: remove,
    escape: () => editor.stage.abandon() || (press("cancel") ?? (() => editor.deselect()))(),
    g: review.toggle,
  };
  for (let place = 1; place <= 9; place++) marking[place] = () => editor.classes.pickPlace(place);
  const reviewing = {
    arrowleft: () => review.moveFocus(-1),
    arrowright: () => review.moveFocus(1),
    arrowup: () => review.moveFocus(0, -1),
    arrowdown: () => review.moveFocus(0, 1),
    k: review.accept,
    "ctrl+z": review.undo,
    escape: () => press("cancel")?.(),
    g: review.toggle,
  };

  document.onkeydown = (event) => {
    const [key, { target }] = [nameOf(event), event];
    if (target.matches("input[type=search], select") || document.querySelector("dialog[open]")) return;
    if (target.matches("button, input[type=checkbox]") && [" ", "enter"].includes(key)) return;
    if (target.matches("input[type=range]") && key.startsWith("arrow")) return;
    const action = (review.isOn() ? reviewing : marking)[key] ?? press(BUTTONS[key]);
    if (!action) return;
    event.preventDefault();
    action();
  };
  document.onkeyup = (event) => event.key === " " && holdSpace(false);
  addEventListener("blur", () => holdSpace(false));

  // A control that was used with the mouse must not swallow the next shortcut. It lets go of the
  // focus before it acts, so that a dialog that it opens does not hand the focus back to it.
  let usesMouse = false;
  const letGo = (selector) => ({ target }) => usesMouse && !target.closest("dialog") && target.closest(selector)?.blur();
  addEventListener("pointerdown", () => (usesMouse = true), true);
  addEventListener("keydown", () => (usesMouse = false), true);
  addEventListener("click", letGo("button, input:not([type=search])"), true);
  addEventListener("change", letGo("select"), true);
}
