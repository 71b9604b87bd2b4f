// What every part of the page needs: its elements, its messages and the server.

export const element = (id) => document.getElementById(id);

/** Make an element. Text stays text, whatever a file or a class is called. */
export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Switch a button on or off. Unlike a `disabled` one, it keeps the keyboard's focus. */
export const enable = (id, isOn) => (element(id).ariaDisabled = !isOn);

export function onClicks(handlers) {
  for (const [id, handler] of Object.entries(handlers)) {
    element(id).onclick = () => element(id).ariaDisabled === "true" || handler();
  }
}

/** Shows one child of `parent` for each key. Children are reused, so they keep the focus. */
export class Rows {
  nodes = new Map();

  constructor(parent, create, update) {
    Object.assign(this, { parent, create, update });
  }

  show(keys) {
    const [wanted, focused] = [new Set(keys), document.activeElement];
    for (const [key, node] of this.nodes) {
      if (wanted.has(key)) continue;
      node.remove();
      this.nodes.delete(key);
    }
    let next = this.parent.firstChild;
    for (const key of keys) {
      if (!this.nodes.has(key)) this.nodes.set(key, this.create(key));
      const node = this.nodes.get(key);
      if (node === next) next = node.nextSibling;
      else this.parent.insertBefore(node, next);
      this.update(node, key);
    }
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  }
}

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** Size a canvas's pixels to its place on the screen, which also clears it. Return its context. */
export function freshContext(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

let toastTimer;

export function toast(text, isError = false) {
  const box = element("toast");
  Object.assign(box, { textContent: text, hidden: false, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), isError ? 9000 : 4000);
}

export const complain = (error) => toast(error.message, true);

/** Call the server. A refusal is thrown as an error with the server's message. */
async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => null);
  const isOffline = response === null || response.status === 403;
  element("offline").hidden = !isOffline;
  if (isOffline) throw new Error("The server cannot be reached, so this was not saved.");
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Error(answer?.error ?? "That failed. The terminal says why.");
  return answer;
}

export const get = (path) => call(path);

export const post = (path, body = {}) =>
  call(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
