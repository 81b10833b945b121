// One class: its name, its scale and its examples.
import { button, chooser, el, empty, fill, keyed, muted, redraw, spacer } from "../dom.js";
import { PAGE, pager } from "../listing.js";
import { recordButton } from "../recorder.js";
import { exampleSound, SPEEDS, speedName } from "../sound.js";
import { app, change, classOf, dot, followed, get, go, link, OTHER, title } from "../store.js";
import { acceptDrops, upload } from "../uploading.js";

const ENOUGH_EXAMPLES = 5;

function tile(example) {
  const { id, name, label } = example;
  const remove = () => change("examples/delete", { id }, "Removed. Z undoes it.");
  const findMore = () => go("similar", { example: id, label });
  return el(
    "div.tile",
    {},
    exampleSound(example),
    el(
      "div.row",
      {},
      el("span.name", { title: name }, name),
      spacer(),
      app.state.has_audio && button("≈", findMore, { ariaLabel: `More like ${name}`, title: "More like this" }),
      button("×", remove, { ariaLabel: `Remove ${name}`, title: "Remove" }),
    ),
  );
}

function nameForm(label) {
  const field = el("input", { value: label, ariaLabel: "Class name", maxLength: 100, required: true, hidden: true });
  const heading = el("h1", {}, title(label));
  const edit = (isEditing) => {
    field.hidden = !isEditing;
    heading.hidden = isEditing;
    if (isEditing) field.select();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    if (field.hidden) edit(true);
    else if (field.value.trim() === label) edit(false);
    else change("classes/rename", { label, to: field.value }, "Renamed");
  };
  const remove = () => change("classes/delete", { label }, "Deleted. Z undoes it.");
  return el(
    "form.row",
    { onsubmit },
    dot(label),
    heading,
    field,
    spacer(),
    label !== OTHER && el("button", {}, "Rename"),
    button("Delete", remove, { className: "danger" }),
  );
}

function scaleRow({ label, scale, given_slowdown }) {
  const speeds = [...new Set([...SPEEDS, given_slowdown ?? 1])].sort((a, b) => a - b);
  const choices = [[null, "Speed from the examples"], ...speeds.map((speed) => [speed, speedName(speed)])];
  const set = (slowdown) => change("classes/speed", { label, slowdown }, "The class has been learnt again");
  return [muted(`Heard at ${scale}`), spacer(), chooser("Speed", choices, given_slowdown, set)];
}

export function classScreen(values, refresh) {
  let label = values.label;
  const [card, heading, scale, grid] = [el("div.card"), el("div"), el("div.row"), el("div.grid")];
  const tilesOf = keyed(({ id }) => `${id} ${classOf(label)?.scale}`, tile);
  const pages = pager((offset) => get("examples", { label, offset, limit: PAGE }), refresh);
  const recorder = recordButton((take) => upload(label, [take]));
  const picker = el("input", { type: "file", multiple: true, hidden: true });
  picker.onchange = () => {
    upload(label, picker.files);
    picker.value = "";
  };
  const drop = el(
    "div.row.drop",
    {},
    muted("Drop audio files or folders here, or"),
    button("Choose files", () => picker.click()),
    recorder,
    picker,
  );
  acceptDrops(drop, () => label);

  async function content() {
    if (followed(label) !== label) {
      label = followed(label);
      history.replaceState(null, "", link("class", { label }));
    }
    const entry = classOf(label);
    if (!entry && label !== OTHER) {
      recorder.stop();
      return empty("There is no such class", "If it has just been deleted, Undo brings it back.");
    }
    const { total, items } = await pages.load();
    return fill(
      card,
      redraw(heading, label, () => nameForm(label)),
      entry?.scale && redraw(scale, [label, entry.scale, entry.given_slowdown], () => scaleRow(entry)),
      drop,
      total < ENOUGH_EXAMPLES && entry && muted("Five varied examples make a good start."),
      total > 0 && fill(grid, tilesOf(items)),
      total > PAGE && pages.node,
    );
  }

  return { content, leave: recorder.stop };
}
