// The buttons, and their keys, that say what a clip or a stretch is.
import { el } from "./dom.js";
import { OTHER, app, change, dot, title } from "./store.js";

export function answerButtons(target, after) {
  const give = (label) => {
    if (!app.busy && target()) change("answers", { ...target(), label }, `Saved as ${title(label)}`, after);
  };
  const button = (label, key) => {
    if (key) app.keys[key] = () => give(label);
    const hint = key && el("kbd", {}, key);
    return el("button", { onclick: () => give(label), dataset: { label } }, dot(label), el("span.name", {}, title(label)), hint);
  };
  const { classes } = app.state;
  const buttons = classes.map(({ label }, index) => button(label, index < 9 && String(index + 1)));
  if (classes.some(({ examples }) => examples)) buttons.push(button(OTHER, "0"));
  return { give, node: el("div.row.answers", {}, buttons.length ? buttons : el("span.muted", {}, "Add a class first.")) };
}
