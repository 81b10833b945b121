// Every short file, with its label.
import { chooser, counted, el, empty, fill, keyed, muted, percent, redraw, spacer } from "../dom.js";
import { obstacle, PAGE, pager, status } from "../listing.js";
import { fileSound } from "../sound.js";
import { app, classOf, dot, followed, get, go, link } from "../store.js";

function tile(clip) {
  const name = el("a.name.muted", { href: link("review", { file: clip.id }), title: "Review this clip" }, clip.name);
  return el("div.tile", {}, fileSound(clip), el("div.row"), name);
}

function caption({ label, confidence, is_answer }) {
  const sureness = is_answer ? "your answer" : label && percent(confidence);
  return [dot(label), el("span.name", {}, label ?? "no label"), muted(sureness)];
}

export function clips(values, refresh) {
  const [bar, filter, grid] = [el("div.row"), el("span"), el("div.grid")];
  const tilesOf = keyed(({ id }) => id, tile);
  const shown = () => (values.label === "" ? "" : (classOf(followed(values.label))?.label ?? null));
  const pages = pager((offset) => get("clips", { offset, limit: PAGE, label: shown() }), refresh);

  async function content() {
    if (obstacle()) return obstacle();
    if (!app.state.clips) return empty("No clips", "Files of up to 30 seconds are listed here.");
    const page = await pages.load();
    const choices = [[null, "All clips"], ...app.state.classes.map(({ label }) => [label, label]), ["", "No label"]];
    redraw(filter, choices, () => chooser("Show", choices, shown(), (label) => go("clips", { label })));
    const tiles = tilesOf(page.items);
    for (const [place, clip] of page.items.entries()) fill(tiles[place].children[1], caption(clip));
    return [
      fill(bar, filter, muted(counted(page.total, "clip")), status(page), spacer(), pages.node),
      fill(grid, tiles),
    ];
  }

  return { content };
}
