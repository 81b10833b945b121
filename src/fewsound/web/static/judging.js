// A page of stretches, judged by keyboard one at a time or all at once. Tiles keep their places while it is judged.
import { answer, answerButtons } from "./answering.js";
import { button, clock, el, fill, keyed, muted, percent, redraw, spacer } from "./dom.js";
import { fileSound } from "./sound.js";
import { classOf, go, link, post, title } from "./store.js";

export const GRID = 24;
const LEAST_CONTEXT_SECONDS = 0.15;
const HINTS = [
  ["← → ↑ ↓", "move and listen"],
  ["Space", "play"],
  ["Y", "yes"],
  ["N", "no"],
  ["1–9", "another class"],
  ["M", "more like this"],
];

const stretchOf = ({ file, start, end }) => ({ file: file.id, start, end });
const keyOf = (item) => JSON.stringify([stretchOf(item), item.label, item.confidence, classOf(item.label)?.scale]);

// `subject` gives the class that yes and no are about. `onfinished` is called when the rest of a page is judged.
export function judgingGrid({ subject, teach, onfinished }) {
  const node = el("div.grid.judged");
  let items = [];
  let tiles = [];
  let cursor = 0;
  let isFinishing = false;
  let answersGiven = 0;
  let unsent = 0;

  function tile(item) {
    const { file, start, end, label, confidence } = item;
    const context = Math.max((end - start) / 2, LEAST_CONTEXT_SECONDS / (classOf(label)?.slowdown ?? file.slowdown));
    const player = fileSound(file, {
      start: Math.max(0, start - context),
      end: Math.min(file.seconds, end + context),
      label,
    });
    player.outline(item);
    const caption = el("span.name");
    const verdict = (text, ariaLabel, labelOf) => button(text, () => give([made], labelOf()), { ariaLabel });
    const place = `${file.name}, ${clock(start)}`;
    const made = el(
      "div.tile",
      { onpointerdown: () => moveTo(tiles.indexOf(made)) },
      player,
      el(
        "div.row",
        {},
        caption,
        spacer(),
        verdict("✓", "Yes", subject),
        verdict("✕", "No", () => null),
      ),
      el(
        "a.name.muted",
        { href: link("recordings", stretchOf(item)), title: place },
        `${clock(start)} ${file.name.split("/").pop()}`,
      ),
    );
    made.show = (said) => {
      made.verdict = said;
      made.dataset.verdict = said ? (said.label === subject() ? "yes" : "no") : "";
      const words = said && (title(said.label) ?? "no");
      caption.textContent = words ?? percent(confidence);
    };
    made.show(null);
    return Object.assign(made, { item, player });
  }
  const tilesOf = keyed(keyOf, tile);

  function moveTo(place) {
    cursor = Math.max(0, Math.min(place, tiles.length - 1));
    for (const each of tiles) each.ariaCurrent = each === tiles[cursor] ? "true" : null;
  }

  function visit(place) {
    if (!tiles[place]) return;
    moveTo(place);
    tiles[place].scrollIntoView({ block: "nearest" });
    tiles[place].player.play();
  }

  // A label of null says only that they are not the subject. Verdicts show at once, and are put right if refused.
  async function give(chosen, label) {
    for (const each of chosen) each.show({ label });
    const answers = chosen.map(({ item }) => ({ ...stretchOf(item), label, was: label ? item.label : subject() }));
    answersGiven++;
    unsent++;
    const reply = await answer(answers, teach?.() && chosen.length === 1);
    unsent--;
    if (!reply) await showVerdicts().catch(() => chosen.map((each) => each.show(null)));
    return reply;
  }

  function judge(label) {
    if (!tiles[cursor] || isFinishing) return;
    give([tiles[cursor]], label);
    visit(cursor + 1);
  }

  async function finish(label) {
    if (isFinishing || !tiles.length) return;
    isFinishing = true;
    try {
      const rest = tiles.filter(({ verdict }) => !verdict);
      if (!rest.length || (await give(rest, label))) await onfinished();
    } finally {
      isFinishing = false;
    }
  }

  async function showVerdicts() {
    const [asked, before] = [tiles, answersGiven];
    const verdicts = await post(
      "verdicts",
      asked.map(({ item }) => ({ ...stretchOf(item), label: item.label })),
    );
    if (before !== answersGiven || unsent) return;
    for (const [place, each] of asked.entries()) each.show(verdicts[place]);
  }

  const columns = () => getComputedStyle(node).gridTemplateColumns.split(" ").length;
  const classKeys = answerButtons(judge).keys;
  const actions = el("div.row");
  const hints = el(
    "div.row.muted.hints",
    {},
    HINTS.map(([key, text]) => muted(el("kbd", {}, key), ` ${text}`)),
  );
  return {
    node,
    hints,
    showVerdicts,
    undecided: () => tiles.filter(({ verdict }) => !verdict).length,
    items: () => items,
    show(newItems) {
      const current = tiles[cursor];
      items = newItems;
      tiles = tilesOf(items);
      fill(node, tiles);
      moveTo(tiles.indexOf(current));
    },
    actions: () =>
      redraw(actions, subject(), () => [
        button("The rest are wrong", () => finish(null), { key: "X" }),
        button(`The rest are ${subject()}`, () => finish(subject()), { key: "Enter", primary: true }),
      ]),
    keys: () => ({
      ...classKeys(),
      ArrowLeft: () => visit(cursor - 1),
      ArrowRight: () => visit(cursor + 1),
      ArrowUp: () => visit(cursor - columns()),
      ArrowDown: () => visit(cursor + columns()),
      " ": () => tiles[cursor]?.player.toggle(),
      y: () => judge(subject()),
      n: () => judge(null),
      m: () => tiles[cursor] && go("similar", { ...stretchOf(items[cursor]), label: subject() }),
      x: () => finish(null),
      Enter: () => finish(subject()),
    }),
  };
}
