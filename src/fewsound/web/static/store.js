// The server's state, and the calls that change it.
import { el, toast } from "./dom.js";

export const OTHER = "_other";
export const app = { state: null, onstate: () => {} };

const POLL_MS = 600;
const UNREACHABLE = "The server does not answer. Is fewsound serve still running?";

const queryOf = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? null) !== null));
export const url = (path, query = {}) => `api/${path}?${queryOf(query)}`;
export const link = (screen, values = {}) => `#${screen}?${queryOf(values)}`;

export function go(screen, values) {
  location.hash = link(screen, values);
}

export async function request(address, options) {
  const response = await fetch(address, options).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server refused that (${response.status}).`);
}

export const get = async (path, query) => (await request(url(path, query))).json();

export async function post(path, body) {
  const json = { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(url(path), { method: "POST", ...(body instanceof FormData ? { body } : json) })).json();
}

function adopt(state) {
  const isNew = JSON.stringify(state) !== JSON.stringify(app.state);
  app.state = state;
  if (isNew) app.onstate();
}

let changesMade = 0;
let lastChange = Promise.resolve();

// Changes go one at a time, in the order asked for. A body may be a function, called when its turn comes.
export function send(path, body) {
  const sent = lastChange.then(async () => {
    const given = typeof body === "function" ? body() : body;
    if (!given) return null;
    const reply = await post(path, given);
    changesMade++;
    adopt(reply.state);
    return reply;
  });
  lastChange = sent.catch(() => {});
  return sent;
}

// As `send`, but a failure is shown, and gives null.
export async function change(path, body, message) {
  try {
    const reply = await send(path, body);
    if (reply && message) toast(typeof message === "function" ? message(reply) : message);
    return reply;
  } catch (error) {
    toast(error.message, { isError: true });
    return null;
  }
}

export function step(direction) {
  const body = () => app.state[direction] && { id: app.state[direction].id };
  return change(direction, body, ({ name }) => `${direction === "undo" ? "Undone" : "Redone"}: ${name}`);
}

export async function followServer(onfailure) {
  const before = changesMade;
  try {
    const state = await get("state");
    if (before === changesMade) adopt(state);
    onfailure(null);
  } catch (error) {
    onfailure(error);
  }
  setTimeout(followServer, POLL_MS, onfailure);
}

export const title = (label) => (label === OTHER ? "none of these" : label);
export const classOf = (label) => app.state.classes.find((entry) => entry.label === label);
export const learntLabels = () => app.state.classes.filter(({ examples }) => examples).map(({ label }) => label);

// A class by its present name, whichever window renamed it.
export const followed = (label) =>
  !classOf(label) && Object.hasOwn(app.state.renamed, label) ? app.state.renamed[label] : label;

export function chosenClass(label) {
  const labels = learntLabels();
  return labels.includes(followed(label)) ? followed(label) : labels[0];
}

export function colour(label) {
  const index = app.state.classes.indexOf(classOf(label));
  return index < 0 ? "var(--muted)" : `oklch(74% 0.14 ${(265 + index * 137.5) % 360})`;
}

export const dot = (label) => el("span.dot", { style: { "--colour": colour(label) } });
