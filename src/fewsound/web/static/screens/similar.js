// The best matches for one sound, to be given a class.
import { button, chooser, el, empty, fill, muted, redraw, spacer } from "../dom.js";
import { GRID, judgingGrid } from "../judging.js";
import { obstacle, status } from "../listing.js";
import { app, classOf, followed, get } from "../store.js";

const ENOUGH_EXAMPLES = 10;

export function similar({ label: suggested, ...query }, refresh) {
  const [bar, picker, foot] = [el("div.row"), el("span"), el("div.row")];
  const heading = el("h1", {}, "More like this");
  let chosen = suggested;
  let offset = 0;
  const label = () => (classOf(followed(chosen)) ?? app.state.classes[0])?.label;
  const teach = () => classOf(label())?.examples < ENOUGH_EXAMPLES;
  const grid = judgingGrid({ subject: label, teach, onfinished: () => !next.disabled && turn(GRID) });
  const previous = button("Previous", () => turn(-GRID));
  const next = button("Next", () => turn(GRID));

  function turn(step) {
    offset += step;
    return refresh();
  }

  function choose(value) {
    chosen = value;
    refresh();
  }

  async function content() {
    if (obstacle()) return obstacle();
    if (!label()) return empty("Start with a class", "Name the sound first, so that its matches can be given to it.");
    const page = await get("similar", { ...query, offset, limit: GRID });
    const choices = app.state.classes.map((each) => [each.label, each.label]);
    redraw(picker, choices, () => chooser("Class", choices, label(), choose));
    grid.show(page.items);
    await grid.showVerdicts();
    previous.disabled = !offset;
    next.disabled = offset + GRID >= page.total;
    fill(bar, heading, status(page), spacer(), muted("Are they"), picker);
    return [bar, grid.node, page.items.length > 0 && fill(foot, previous, next, spacer(), grid.actions()), grid.hints];
  }

  return { content, keys: grid.keys };
}
