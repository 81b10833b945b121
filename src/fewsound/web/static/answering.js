// The buttons, and their keys, that say what a clip or a stretch is.
import { button, el, muted, redraw } from "./dom.js";
import { app, change, dot, learntLabels, OTHER, title } from "./store.js";

const MOST_KEYED = 9;

export const answer = (answers, teach) => change("answers", { answers, teach }, ({ name }) => `Saved: ${name}`);

function choices() {
  const labels = app.state.classes.map(({ label }, index) => [label, index < MOST_KEYED && String(index + 1)]);
  return learntLabels().length ? [...labels, [OTHER, "0"]] : labels;
}

export function answerButtons(give) {
  const node = el("div.row.answers");
  const choice = ([label, key]) =>
    button([dot(label), el("span.name", {}, title(label))], () => give(label), { key, dataset: { label } });
  return {
    draw: () => redraw(node, choices(), () => (choices().length ? choices().map(choice) : muted("Add a class first."))),
    keys: () => Object.fromEntries(choices().map(([label, key]) => [key, () => give(label)])),
  };
}
