// Routing, the frame around the views, the keys, and following changes made elsewhere.
import { classLink, classList, classView, isRecording } from "./classes.js";
import { clips } from "./clips.js";
import { $, counted, el, empty } from "./dom.js";
import { EVENT_FORMATS, recordings } from "./recordings.js";
import { review } from "./review.js";
import { stop } from "./sound.js";
import { app, change, get, undo, url } from "./store.js";

const VIEWS = { review, clips, recordings, class: classView };
const POLL_MS = 1200;
const route = () => (location.hash.slice(1) || "review").split("/").map(decodeURIComponent);

function renderFrame() {
  const { name, accuracy, kind, files, embedded, classes } = app.state;
  document.title = `${name} · fewsound`;
  $("#model-name").textContent = name;
  $("#accuracy").replaceChildren(...(accuracy === null ? [] : [el("b", {}, `${Math.round(accuracy)}%`), el("span.muted", {}, " leave-one-out")]));
  $("#undo").disabled = !app.history.length;
  $("#kind-row").hidden = !kind;
  $("#kind").value = kind;
  $("#classes").replaceChildren(...classList());
  const bar = embedded < files ? [el("progress", { max: files, value: embedded }), `${embedded.toLocaleString()} of `] : [];
  $("#progress").replaceChildren(...bar, files ? counted(files, "file") : "");
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${route()[0]}` ? "page" : null;
  const link = (what, format) => el("a", { href: url(`download/${what}`, { format }), download: "" }, `${what === "labels" ? "Clip labels" : "Events"}, ${EVENT_FORMATS[format]}`);
  const links = [link("labels", "csv"), link("labels", "jsonl"), ...["csv", "jsonl", "raven"].map((format) => link("events", format))];
  $("#download div").replaceChildren(...(classes.some(({ examples }) => examples) ? links : [el("p.muted", {}, "Add an example first.")]));
}

let latest = 0;
app.render = async () => {
  const turn = ++latest;
  const [name, argument] = route();
  let nodes;
  try {
    app.state = await get("state");
    renderFrame();
    stop();
    app.keys = { z: undo };
    nodes = await (Object.hasOwn(VIEWS, name) ? VIEWS[name] : review)(argument);
  } catch (error) {
    nodes = [empty("That did not work", error instanceof TypeError ? "Is fewsound serve still running?" : error.message)];
  }
  if (turn === latest) $("#view").replaceChildren(...nodes.filter(Boolean));
};

// What a person is listening to, typing or selecting is never redrawn under them.
async function poll() {
  const before = app.state;
  const state = await get("state").catch(() => null);
  if (state && !app.busy && app.state === before && JSON.stringify(state) !== JSON.stringify(before)) {
    const labels = (own) => JSON.stringify(own?.classes.map(({ label }) => label));
    const occupied = isRecording() || $("#view :is(.playing, input:focus, select:focus, .selection:not([hidden]))");
    const stale = labels(state) !== labels(before) || (state.version !== before.version && !$(".review, .timeline"));
    app.state = state;
    stale && !occupied ? await app.render() : renderFrame();
  }
  setTimeout(poll, POLL_MS);
}

$("#new-class").onsubmit = (event) => {
  event.preventDefault();
  const label = event.target.label.value.trim().normalize();
  event.target.reset();
  event.target.label.blur();
  change("classes", { label }, `Added ${label}`, () => history.pushState(null, "", classLink(label)));
};
$("#undo").onclick = undo;
$("#kind").onchange = (event) => change("kind", { kind: event.target.value }, "Listening to the folder again");
addEventListener("click", (event) => event.target.closest("#download summary") || ($("#download").open = false));
addEventListener("hashchange", app.render);
// A file dropped beside its target would otherwise replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const presses = ["Enter", " "].includes(key) && event.target.matches(":is(button, a, summary):focus-visible");
  const modified = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (event.repeat || presses || modified || event.target.matches("input, select") || !app.keys[key]) return;
  event.preventDefault();
  app.keys[key]();
});
// After a click, Enter and Space belong to the review again, not to the thing clicked.
addEventListener("pointerup", () => setTimeout(() => document.activeElement.matches("a, button") && document.activeElement.blur()));

await app.render();
poll();
