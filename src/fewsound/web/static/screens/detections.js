// One class's detections as a grid, with the precision that the verdicts on them show.
import { button, chooser, counted, el, empty, fill, muted, percent, redraw, spacer } from "../dom.js";
import { GRID, judgingGrid } from "../judging.js";
import { obstacle, status } from "../listing.js";
import { app, change, chosenClass, classOf, get, go, learntLabels } from "../store.js";

const SHOWN = [
  ["best", "Unjudged, best first"],
  ["sample", "Unjudged, a sample"],
  ["counted", "Counted as events"],
  ["all", "All, best first"],
];

function precisionBar(label, quality) {
  const { decided, right, needed, count, precision, choices } = quality;
  const { threshold } = classOf(label);
  const set = (choice) => change("classes/threshold", { label, threshold: choice.threshold }, "The threshold is set");
  const offer = (choice) => {
    const title = `Set the threshold to ${choice.threshold.toFixed(2)}, which keeps ${counted(choice.count, "detection")}`;
    return button(percent(choice.precision), () => set(choice), { title });
  };
  const range = precision && `(${percent(precision.low)} to ${percent(precision.high)})`;
  const wait = decided < needed ? `${needed - decided} more to set a threshold` : "No threshold reaches 80%";
  return el(
    "div.row",
    {},
    precision && [el("b", {}, percent(precision.value)), ` right ${range}`],
    muted(`${count.toLocaleString()} from ${threshold.toFixed(2)} up · ${decided} judged, ${right} right`),
    spacer(),
    choices.length ? [muted("Set the threshold for"), ...choices.map(offer)] : muted(wait),
  );
}

export function detections(values, refresh) {
  const { show = "best", site = null, day = null } = values;
  const hidesJudged = show === "best" || show === "sample";
  const label = () => chosenClass(values.label);
  const [bar, filters, foot, quality] = [el("div.row"), el("div.row"), el("div.row"), el("div.card.quality")];
  const grid = judgingGrid({ subject: label, onfinished: () => turn(1) });
  const pageOfChange = new Map();
  const earlierOffsets = [];
  let offset = 0;
  let loaded = null;
  let page = null;
  let stepsTaken = app.state.steps_taken;

  function turn(direction) {
    if (direction < 0) offset = earlierOffsets.pop() ?? 0;
    else {
      pageOfChange.set(app.state.undo?.id, { offset, items: grid.items() });
      const passed = hidesJudged ? grid.undecided() : GRID;
      if (passed) earlierOffsets.push(offset);
      offset += passed;
    }
    loaded = null;
    return refresh();
  }

  async function load() {
    const query = () => ({ label: label(), show, site, day, offset, limit: GRID });
    const undone = stepsTaken !== app.state.steps_taken && pageOfChange.get(app.state.redo?.id);
    stepsTaken = app.state.steps_taken;
    page = await get("detections", query());
    if (offset && offset >= page.total && !undone) {
      offset = 0;
      earlierOffsets.length = 0;
      page = await get("detections", query());
    }
    // A search that ends does not replace a page that someone is judging.
    const isUntouched = grid.undecided() === grid.items().length;
    const edition = `${label()} ${page.edition}`;
    if (undone) {
      offset = undone.offset;
      grid.show(undone.items);
    } else if (
      !loaded ||
      !grid.items().length ||
      grid.items()[0].label !== label() ||
      (loaded !== edition && isUntouched)
    ) {
      grid.show(page.items);
    }
    loaded = edition;
  }

  function drawFilters() {
    const filter = (name, ariaLabel, choices, chosen) =>
      chooser(ariaLabel, choices, chosen, (value) => go("detections", { ...values, label: label(), [name]: value }));
    const days = [...new Set([...page.days, day])].filter((each) => each !== null).sort();
    return redraw(filters, [learntLabels(), page.sites, days], () => [
      filter(
        "label",
        "Class",
        learntLabels().map((each) => [each, each]),
        label(),
      ),
      filter("show", "Show", SHOWN, show),
      page.sites.length > 1 &&
        filter("site", "Site", [[null, "All sites"], ...page.sites.map((each) => [each, each])], site),
      days.some(Boolean) &&
        filter("day", "Day", [[null, "All days"], ...days.map((each) => [each, each || "No date"])], day),
    ]);
  }

  const previous = button("Previous", () => turn(-1));
  const next = button("Next", () => turn(1));
  const learn = button("Learn from the verdicts", () => change("improve", {}, "Learnt. Check the threshold again."), {
    title: "A few of each class's verdicts become examples, and the audio is searched again.",
  });

  async function content() {
    if (obstacle({ needsModel: true })) return obstacle({ needsModel: true });
    await load();
    const [facts] = await Promise.all([get("quality", { label: label() }), grid.showVerdicts()]);
    redraw(quality, [label(), facts, classOf(label()).threshold], () => facts && precisionBar(label(), facts));
    fill(bar, drawFilters(), el("span.muted.total", {}, counted(page.total, "detection")), status(page));
    previous.disabled = !earlierOffsets.length;
    next.disabled = offset + (hidesJudged ? grid.undecided() : GRID) >= page.total;
    if (!grid.items().length) {
      const nothing = page.busy
        ? empty("Searching…", "Detections appear as they are found.")
        : empty("Nothing to judge", "Try another class, or show all.");
      return [bar, facts && quality, nothing, facts?.decided > 0 && fill(foot, learn)];
    }
    return [bar, facts && quality, grid.node, fill(foot, previous, next, learn, spacer(), grid.actions()), grid.hints];
  }

  return { content, keys: grid.keys };
}
