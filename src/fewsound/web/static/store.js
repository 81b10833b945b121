// The server's state, the calls that change it, and this tab's own undo history.
import { el, toast } from "./dom.js";

export const OTHER = "_other";
export const app = { state: null, history: [], keys: {}, busy: false, render: async () => {} };

async function parsed(response) {
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(typeof body.detail === "string" ? body.detail : "The server refused that.");
  return body;
}

export const url = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

export const get = (path, query) => fetch(url(path, query)).then(parsed);

function post(path, body) {
  const json = { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return fetch(`api/${path}`, { method: "POST", ...(body instanceof FormData ? { body } : json) }).then(parsed);
}

// Changes go one at a time, in the order asked for.
let pending = Promise.resolve();
export function change(path, body, message, after) {
  app.busy = true;
  const run = async () => {
    try {
      const { undo } = await post(path, body);
      if (undo) app.history.push(undo);
      toast(message);
      after?.();
    } catch (error) {
      toast(error.message, true);
    }
    await app.render();
    app.busy = false;
  };
  return (pending = pending.then(run));
}

export const undo = () => app.history.length && change("undo", { id: app.history.pop() }, "Undone");

export function upload(label, files) {
  const form = new FormData();
  form.append("label", label);
  for (const file of files) form.append("file", file);
  return change("examples", form, `Added to ${title(label)}`);
}

export const title = (label) => (label === OTHER ? "none of these" : label);

export function colour(label) {
  const index = app.state.classes.findIndex((own) => own.label === label);
  return index < 0 ? "var(--muted)" : `oklch(74% 0.14 ${(265 + index * 137.5) % 360})`;
}

export const dot = (label) => el("span.dot", { style: { "--colour": colour(label) } });

export function acceptDrops(node, label) {
  node.ondragover = (event) => (event.preventDefault(), node.classList.add("over"));
  node.ondragleave = () => node.classList.remove("over");
  node.ondrop = (event) => (event.preventDefault(), node.classList.remove("over"), upload(label, event.dataTransfer.files));
  return node;
}
