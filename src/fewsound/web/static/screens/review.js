// One clip at a time: listen, then confirm or correct.
import { answer, answerButtons } from "../answering.js";
import { button, el, empty, fill, keyed, muted, percent, redraw, spacer } from "../dom.js";
import { obstacle } from "../listing.js";
import { exampleSound, fileSound } from "../sound.js";
import { app, dot, followed, get, go, OTHER, title } from "../store.js";

const UP_NEXT = 4;
const QUEUE_PAGE = 50;
const skipped = new Set();
const clipOfChange = new Map();

async function queue() {
  const clips = [];
  for (let offset = 0; clips.length <= UP_NEXT; offset += QUEUE_PAGE) {
    const page = await get("queue", { offset, limit: QUEUE_PAGE });
    clips.push(...page.filter(({ id }) => !skipped.has(id)));
    if (page.length < QUEUE_PAGE) break;
  }
  if (clips.length || !skipped.size) return clips;
  skipped.clear();
  return queue();
}

function question({ is_answer, label, best }) {
  if (is_answer) return ["You said ", el("b", {}, title(label ?? OTHER))];
  if (!best) return ["What is this?"];
  return label ? ["Is this ", dot(label), " ", label, "?"] : ["None of your classes?"];
}

function section(heading, tiles) {
  return tiles.length > 0 && [el("h2", {}, heading), el("div.grid", {}, tiles)];
}

export function review({ file: chosen }, refresh) {
  const [heading, details, reasons, later] = [el("div.row"), el("div.row"), el("section"), el("section")];
  const card = el("div.card.review");
  const hint = muted();
  const answers = answerButtons(give);
  const laterTiles = keyed(
    ({ id }) => id,
    (each) => el("div.tile", {}, fileSound(each), el("span.name.muted", {}, each.name)),
  );
  let clip = null;
  let player = null;
  let span = null;
  let isBusy = false;
  let hasBegun = false;
  let stepsTaken = app.state.steps_taken;

  function moveOn() {
    if (chosen) return history.back();
    clip = null;
    refresh();
  }

  async function give(label) {
    if (!clip || isBusy) return;
    isBusy = true;
    const { id } = clip;
    const reply = await answer([{ file: id, ...span, label }], true);
    isBusy = false;
    if (!reply) return;
    clipOfChange.set(reply.state.undo?.id, id);
    if (clip?.id === id) moveOn();
  }

  function skip() {
    if (!clip || isBusy) return;
    skipped.add(clip.id);
    moveOn();
  }

  const canConfirm = () => clip?.best && !clip.is_answer;
  const confirm = () => canConfirm() && give(clip.label ?? OTHER);
  const findMore = () => clip && go("similar", { file: clip.id, ...span, label: clip.label });

  function select(selected) {
    span = selected;
    hint.textContent = span
      ? `Only ${span.start.toFixed(2)} to ${span.end.toFixed(2)} s will be used`
      : "Drag to use only a part";
  }

  function present(next) {
    clip = next;
    player = fileSound(clip, { label: clip.label, onselect: select });
    select(null);
    drawCard();
    if (hasBegun) player.play();
    hasBegun = true;
  }

  // The question stays as it was asked, even if the model changes its mind, since Enter may be on its way.
  async function keepOrReplace() {
    const undone = stepsTaken !== app.state.steps_taken && clipOfChange.get(app.state.redo?.id);
    stepsTaken = app.state.steps_taken;
    const shown = clip;
    const id = chosen ?? (undone || shown?.id);
    const now = id && (await get(`files/${id}`).catch((error) => (chosen ? Promise.reject(error) : null)));
    if (clip !== shown) return;
    if (!now || (now.is_answer && !chosen && !undone)) clip = null;
    else if (now.id !== clip?.id) present(now);
    else if (
      !clip.best ||
      now.is_answer ||
      clip.is_answer ||
      !app.state.classes.some(({ label }) => label === clip.best)
    )
      clip = now;
  }

  function drawCard() {
    const sureness = clip.label ? `${percent(clip.confidence)} sure` : `nearest: ${clip.best}`;
    card.dataset.name = clip.name;
    redraw(heading, clip, () => [
      el("h1", {}, question(clip)),
      canConfirm() && muted(sureness),
      spacer(),
      button("More like this", findMore, { key: "M" }),
      button(chosen ? "Back" : "Skip", skip, { key: "S" }),
      canConfirm() && button("Yes", confirm, { key: "Enter", primary: true }),
    ]);
    redraw(details, clip.id, () => [
      el("span.name", {}, clip.name),
      muted(`${clip.seconds.toFixed(1)} s`),
      spacer(),
      hint,
    ]);
    const reason = (example) =>
      el(
        "div.tile",
        {},
        exampleSound(example),
        el(
          "div.row",
          {},
          dot(example.label),
          el("span.name", {}, title(followed(example.label))),
          muted(percent(example.weight)),
        ),
        el("span.name.muted", {}, example.name),
      );
    redraw(reasons, clip.because, () => section("The examples behind this answer", clip.because.map(reason)));
    return fill(card, heading, player, details, answers.draw());
  }

  async function content() {
    if (!app.state.classes.length) {
      return empty(
        "Start with a class",
        "Name a sound that you care about, then give it a few examples: drop files, record, or drag over a spectrogram.",
      );
    }
    if (obstacle()) return obstacle();
    await keepOrReplace();
    const waiting = chosen ? [] : await queue();
    if (!clip && waiting.length) present(await get(`files/${waiting[0].id}`));
    if (!clip)
      return empty(
        "Nothing left to review",
        "Events in long files are under Detections. Your results are under Download.",
      );
    const upNext = waiting.filter(({ id }) => id !== clip.id).slice(0, UP_NEXT);
    redraw(later, upNext, () => section("Up next", laterTiles(upNext)));
    return [drawCard(), clip.because.length > 0 && reasons, later];
  }

  return {
    content,
    keys: () => ({ ...answers.keys(), " ": () => player?.toggle(), s: skip, m: findMore, Enter: confirm }),
  };
}
