// Every clip of the folder, with its label.
import { counted, el, empty } from "./dom.js";
import { app, dot, get, title } from "./store.js";
import { tile } from "./sound.js";

const PAGE = 48;
const shown = { offset: 0, label: null };

function clipTile({ id, name, seconds, label, confidence, answered, error }) {
  if (error) return el("div.tile", {}, el("span.name", {}, name), el("span.danger", {}, error));
  const sureness = answered ? "your answer" : label ? `${Math.round(100 * confidence)}%` : "";
  return tile(`files/${id}`, seconds,
    el("div.row", {}, dot(label), el("span.name", {}, title(label) ?? "no label"), el("span.muted", {}, sureness)),
    el("a.name.muted", { href: seconds ? `#review/${id}` : "#clips", title: "Review this clip" }, name));
}

export async function clips() {
  const choices = [[null, "All clips"], ...app.state.classes.map(({ label }) => [label, label]), ["", "No label"]];
  if (!choices.some(([label]) => label === shown.label)) shown.label = null;
  const filter = shown.label === null ? {} : { label: shown.label };
  const { total, files } = await get("files", { offset: shown.offset, limit: PAGE, ...filter });
  if (!total && shown.label === null) return [empty("No clips", "Files of up to 30 seconds in the audio folder are listed here.")];
  const show = (changes) => (Object.assign(shown, changes), app.render());
  const select = el("select", { ariaLabel: "Show", onchange: () => show({ offset: 0, label: choices[select.selectedIndex][0] }) },
    choices.map(([label, text]) => el("option", { selected: label === shown.label }, text)));
  const pager = (text, offset) => total > PAGE && el("button", { disabled: offset < 0 || offset >= total, onclick: () => show({ offset }) }, text);
  return [
    el("div.row", {}, select, el("span.muted", {}, counted(total, "clip")), el("span.spacer"),
      pager("Previous", shown.offset - PAGE), pager("Next", shown.offset + PAGE)),
    el("div.grid", {}, files.map(clipTile)),
  ];
}
