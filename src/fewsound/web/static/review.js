// One clip at a time: listen, then confirm or correct.
import { answerButtons } from "./answering.js";
import { el, empty } from "./dom.js";
import { app, dot, get, title } from "./store.js";
import { sound, tile } from "./sound.js";

const skipped = new Set();
let lastHeard = null;

function nothingToReview() {
  const { files, embedded } = app.state;
  if (!files) return empty("No audio to review", "Start fewsound serve with --audio and a folder, and its clips are labelled here.");
  if (embedded < files) return empty("Listening…", "The first clips will be here in a moment.");
  return empty("Nothing left to review", "Long files are under Recordings. Your results are under Download.");
}

function verdict(clip) {
  if (clip.answered) return ["You said ", el("b", {}, title(clip.label))];
  if (!clip.best) return ["What is this?"];
  return clip.label ? ["Is this ", dot(clip.best), " ", clip.best, "?"] : ["None of your classes?"];
}

export async function review(chosenId) {
  if (!app.state.classes.length) {
    return [empty("Start with a class", "Name a sound that you care about, then give it a few examples: drop files, record, or drag over a spectrogram.")];
  }
  const queue = chosenId ? [] : await get("queue", { limit: Math.min(skipped.size + 5, 500) });
  const [next, ...later] = queue.filter(({ id }) => !skipped.has(id));
  if (!chosenId && !next) return skipped.size ? (skipped.clear(), review()) : [nothingToReview()];
  const clip = await get(`files/${chosenId ?? next.id}`);
  const leave = () => chosenId && history.back();
  const hint = el("span.muted", {}, "Drag to use only a part");
  let span = null;
  const onselect = (selected) => {
    span = selected;
    hint.textContent = span ? `Only ${span.start.toFixed(2)} to ${span.end.toFixed(2)} s will be used` : "Drag to use only a part";
  };
  const player = sound(`files/${clip.id}`, { seconds: clip.seconds, large: true, onselect });
  const answers = answerButtons(() => ({ file: clip.id, ...span }), () => (span && skipped.add(clip.id), leave()));
  const skip = () => (chosenId ? leave() : (skipped.add(clip.id), app.render()));
  const confirm = clip.best && !clip.answered && (() => answers.give(clip.label ?? "_other"));
  Object.assign(app.keys, { " ": player.toggle, s: skip, Enter: confirm });
  if (lastHeard && lastHeard !== clip.id) player.play();
  lastHeard = clip.id;

  const sureness = clip.label ? `${Math.round(100 * clip.confidence)}% sure` : `nearest: ${clip.best}`;
  const card = el("div.card.review", { dataset: { name: clip.name } },
    el("div.row", {},
      el("h1", {}, verdict(clip)),
      confirm && el("span.muted", {}, sureness),
      el("span.spacer"),
      el("button", { onclick: skip }, chosenId ? "Back" : "Skip", el("kbd", {}, "S")),
      confirm && el("button.primary", { onclick: confirm }, "Yes", el("kbd", {}, "Enter"))),
    player,
    el("div.row", {}, el("span.name", {}, clip.name), el("span.muted", {}, `${clip.seconds.toFixed(1)} s`), el("span.spacer"), hint),
    answers.node);
  const caption = (label, text, name) => [
    el("div.row", {}, dot(label), el("span.name", {}, label ?? "unknown"), el("span.muted", {}, text)),
    el("span.name.muted", {}, name),
  ];
  const section = (heading, tiles) => tiles.length > 0 && el("section", {}, el("h2", {}, heading), el("div.grid", {}, tiles));
  return [
    card,
    section("The examples behind this answer", clip.because.map((own) =>
      tile(`examples/${own.id}`, own.seconds, caption(own.label, `${Math.round(100 * own.weight)}%`, own.name)))),
    section("Up next", later.slice(0, 4).map((own) => tile(`files/${own.id}`, own.seconds, caption(own.label, "", own.name)))),
  ];
}
