// A long recording, with its events on a timeline that scrolls and plays.
import { answerButtons } from "./answering.js";
import { clock, counted, el, empty, toast } from "./dom.js";
import { app, colour, get, url } from "./store.js";
import { sound } from "./sound.js";

const TILE_PIXELS = 1000;
const ZOOMS = [60, 20, 5]; // seconds in a tile
const place = { id: null, seconds: 0, zoom: 1 };

export const EVENT_FORMATS = { csv: "CSV", jsonl: "JSON Lines", raven: "Raven table", audacity: "Audacity labels" };

function timeline(file, onselect) {
  const tileSeconds = ZOOMS[place.zoom];
  const pixels = (seconds) => `${(seconds * TILE_PIXELS) / tileSeconds}px`;
  const strip = el("div.strip", { style: { width: pixels(file.seconds), "--lanes": 0 } });
  const node = el("div.timeline", { tabIndex: 0 }, strip);
  const tiles = new Map();
  const scrollTo = (seconds) => (node.scrollLeft = parseFloat(pixels(seconds)));
  const select = (span) => (tiles.forEach((own) => own.select(null)), onselect(span));

  // Tiles are made as they come into view, since a night's recording has thousands.
  function tile(number) {
    const start = number * tileSeconds;
    if (tiles.has(number) || start >= file.seconds - 0.05) return tiles.get(number);
    const seconds = Math.min(tileSeconds, file.seconds - start);
    const onended = () => (tile(number + 1)?.play(), scrollTo(start + seconds));
    const own = sound(`files/${file.id}`, { start, seconds, large: true, onselect: select, onended });
    Object.assign(own.style, { left: pixels(start), width: pixels(seconds) });
    const ticks = [0, 1, 2, 3, 4].map((step) => start + (step * tileSeconds) / 5).filter((time) => time + tileSeconds / 20 < file.seconds);
    strip.append(own, ...ticks.map((time) => el("span.tick", { style: { left: pixels(time) } }, clock(time))));
    return tiles.set(number, own).get(number);
  }
  node.onscroll = () => {
    place.seconds = (node.scrollLeft * tileSeconds) / TILE_PIXELS;
    for (let step = 0; step <= 1 + innerWidth / TILE_PIXELS; step++) tile(Math.floor(place.seconds / tileSeconds) + step);
  };
  requestAnimationFrame(() => (scrollTo(place.seconds), node.onscroll()));

  node.focusOn = ({ start, end }) => {
    const own = tile(Math.floor(start / tileSeconds));
    select({ start, end });
    own.select({ start, end });
    own.play({ start, end }, false);
  };
  node.jumpAfter = (events) => {
    const next = events.find(({ start }) => start > place.seconds + tileSeconds / 10 + 0.1);
    if (next) scrollTo(next.start - tileSeconds / 10), node.focusOn(next);
  };
  node.show = (events) => {
    const lanes = [...new Set(events.map(({ label }) => label))].sort();
    strip.style.setProperty("--lanes", lanes.length);
    for (const event of events) {
      const { start, end, label, confidence } = event;
      const style = { left: pixels(start), width: pixels(end - start), top: `${26 * lanes.indexOf(label)}px`, "--colour": colour(label) };
      strip.append(el("button.event", { style, title: `${label}, ${Math.round(100 * confidence)}%`, onclick: () => node.focusOn(event) }, label));
    }
  };
  return node;
}

export async function recordings() {
  const { files } = await get("files", { long: true, limit: 500 });
  if (!files.length) return [empty("No long recordings", "Files of over 30 seconds in the audio folder are searched here.")];
  const file = files.find(({ id }) => id === place.id) ?? files[0];
  const go = (changes) => (Object.assign(place, changes), app.render());
  const chooser = el("select", { ariaLabel: "Recording", onchange: () => go({ id: chooser.value, seconds: 0 }) },
    files.map(({ id, name }) => el("option", { value: id, selected: id === file.id }, name)));
  const hint = el("p.muted", {}, "Drag over a sound, or click an event, and then say what it is.");
  let span = null;
  const line = timeline(file, (selected) => {
    span = selected;
    if (span) hint.textContent = `What is ${span.start.toFixed(2)} to ${span.end.toFixed(2)} s?`;
  });
  const answers = answerButtons(() => (span ? { file: file.id, ...span } : toast("Drag over a sound first.")));
  const status = el("span.muted", {}, clock(file.seconds));
  const next = el("button", { disabled: true }, "Next event", el("kbd", {}, "N"));
  const links = el("div.row.muted");
  if (app.state.classes.some(({ examples }) => examples)) {
    status.append(" · searching…");
    get(`files/${file.id}/events`).then((events) => {
      line.show(events);
      status.textContent = `${clock(file.seconds)} · ${counted(events.length, "event")}`;
      Object.assign(next, { disabled: !events.length, onclick: () => line.jumpAfter(events) });
      links.append("Download as", ...Object.entries(EVENT_FORMATS).map(([format, name]) =>
        el("a.button", { href: url("download/events", { format, file: file.id }), download: "" }, name)));
    }, (error) => (status.textContent = error.message));
  }
  app.keys.n = () => next.click();
  const zoom = (text, ariaLabel, step) => el("button", { ariaLabel, disabled: !ZOOMS[place.zoom + step], onclick: () => go({ zoom: place.zoom + step }) }, text);
  const top = el("div.row", {}, chooser, status, el("span.spacer"), zoom("−", "Zoom out", -1), zoom("+", "Zoom in", 1), next);
  return [el("div.card", {}, top, line, hint, answers.node), links];
}
