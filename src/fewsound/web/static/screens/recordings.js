// The list of files, and one of them on a timeline where events are marked.
import { answer, answerButtons } from "../answering.js";
import { button, chooser, clock, counted, el, fill, muted, redraw, spacer, toast } from "../dom.js";
import { downloadLink, FORMATS } from "../downloading.js";
import { obstacle, PAGE, pager, status } from "../listing.js";
import { SPEEDS, speedName } from "../sound.js";
import { get, go, learntLabels, link, OTHER } from "../store.js";
import { timeline } from "../timeline.js";

function fileList(refresh) {
  const oninput = () => {
    pages.rewind();
    refresh();
  };
  const search = el("input", { type: "search", placeholder: "Find a file", ariaLabel: "Find a file", oninput });
  const pages = pager((offset) => get("files", { offset, limit: PAGE, containing: search.value }), refresh);
  const [bar, list] = [el("div.row"), el("div.card")];
  const row = ({ id, name, seconds }) =>
    el("a", { href: link("recordings", { file: id }) }, el("span.name", {}, name), muted(clock(seconds)));

  async function content() {
    if (obstacle()) return obstacle();
    const { total, items } = await pages.load();
    redraw(list, items, () => el("div.files", {}, items.map(row)));
    return [fill(bar, search, muted(counted(total, "file")), spacer(), pages.node), total > 0 && list];
  }

  return { content };
}

function recording({ file: id, start, end }) {
  const [card, top, facts, middle, links] = [
    el("div.card"),
    el("div.row"),
    el("div.row"),
    el("div.row"),
    el("div.row.muted"),
  ];
  const hint = muted();
  const answers = answerButtons(give);
  let line = null;
  let controls = null;

  const stretch = () => line?.selected() && { file: id, start: line.selected().start, end: line.selected().end };
  const withSelection = (act) => (stretch() ? act() : toast("Drag over a sound first."));
  const findMore = () => withSelection(() => go("similar", { ...stretch(), label: line.selected().label }));
  const stepToEvent = (direction) => line && !line.stepToEvent(direction) && toast("There are no more events.");

  function give(label) {
    withSelection(() => answer([{ ...stretch(), label, was: line.selected().label }], true));
    if (stretch() && label !== OTHER) line.selected().label = label;
  }

  function describe(span) {
    const question = span && `What is ${span.start.toFixed(2)} to ${span.end.toFixed(2)} s?`;
    hint.textContent = question ?? "Drag over a sound, or click an event, and then say what it is.";
  }

  function begin(file) {
    line = timeline(file, describe);
    describe(null);
    const speeds = [...new Set([...SPEEDS, file.slowdown])].sort((a, b) => a - b);
    controls = [
      button("Play", line.toggle, { key: "Space" }),
      chooser(
        "Speed",
        speeds.map((speed) => [speed, speedName(speed)]),
        file.slowdown,
        line.setSlowdown,
      ),
      button("−", () => line.zoomBy(-1), { ariaLabel: "Zoom out" }),
      button("+", () => line.zoomBy(1), { ariaLabel: "Zoom in" }),
      spacer(),
      button("More like this", findMore, { key: "M" }),
      button("Previous event", () => stepToEvent(-1), { key: "P" }),
      button("Next event", () => stepToEvent(1), { key: "N" }),
    ];
    if (end) requestAnimationFrame(() => line.focusOn({ start: Number(start), end: Number(end) }));
  }

  async function content() {
    if (obstacle()) return obstacle();
    const page = await get(`files/${id}/events`);
    if (!line) begin(page.file);
    line.show(page.items);
    const summary = `${clock(page.file.seconds)} · ${counted(page.items.length, "event")}`;
    fill(
      top,
      redraw(facts, summary, () => [el("b.name", {}, page.file.name), el("span.muted.total", {}, summary)]),
      status(page),
    );
    const format = ([name, text]) => downloadLink("a.button", text, "events", { format: name, file: id });
    redraw(
      links,
      learntLabels().length > 0,
      () => learntLabels().length > 0 && ["Download as", ...Object.entries(FORMATS).map(format)],
    );
    return [fill(card, top, fill(middle, controls), line.node, hint, answers.draw()), links];
  }

  const keys = () => ({
    ...answers.keys(),
    " ": () => line?.toggle(),
    "+": () => line?.zoomBy(1),
    "-": () => line?.zoomBy(-1),
    n: () => stepToEvent(1),
    p: () => stepToEvent(-1),
    m: findMore,
  });
  return { content, keys };
}

export const recordings = (values, refresh) => (values.file ? recording(values) : fileList(refresh));
