// What every part of the page needs: its elements, its messages and the server.

export const element = (id) => document.getElementById(id);

/** Make an element. Text stays text, whatever a file is called. */
export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

let toastTimer;

export function toast(text, isError = false) {
  const box = element("toast");
  Object.assign(box, { textContent: text, hidden: false, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), isError ? 9000 : 4000);
}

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
