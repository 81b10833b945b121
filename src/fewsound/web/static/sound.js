// A spectrogram that plays, and over which a stretch can be dragged out.
import { el } from "./dom.js";
import { app, url } from "./store.js";

const LEAST_DRAG_PIXELS = 5;
const player = new Audio();
let finishPlaying = () => {};

export function stop() {
  player.pause();
  finishPlaying();
}

export function sound(path, { start = 0, seconds, large = false, onselect, onended }) {
  const whole = { start, end: start + seconds };
  const playhead = el("div.playhead", { hidden: true });
  const selection = el("div.selection", { hidden: true });
  const button = el("button", { ariaLabel: "Play", onpointerdown: (event) => event.stopPropagation() });
  const picture = el("img", { loading: "lazy", alt: "", src: url(`${path}/spectrogram`, whole) });
  const node = el(large ? "div.sound.large" : "div.sound", {}, picture, selection, playhead, button);
  const percent = (time) => `${(100 * (time - start)) / seconds}%`;
  let selected = null;

  node.play = (span = selected ?? whole, goOn = span.end === whole.end) => {
    stop();
    let playing = true;
    finishPlaying = () => ((playing = false), (playhead.hidden = true), node.classList.remove("playing"));
    player.src = url(`${path}/audio`, span);
    player.onended = () => (finishPlaying(), goOn && onended?.());
    player.play().catch(() => {});
    node.classList.add("playing");
    (function follow() {
      if (!playing) return;
      playhead.hidden = false;
      playhead.style.left = percent(span.start + player.currentTime / app.state.slowdown);
      requestAnimationFrame(follow);
    })();
  };
  node.toggle = () => (node.classList.contains("playing") ? stop() : node.play());
  node.select = (span) => {
    selected = span;
    selection.hidden = !span;
    if (span) Object.assign(selection.style, { left: percent(span.start), width: percent(start + span.end - span.start) });
  };
  button.onclick = (event) => (event.stopPropagation(), button.blur(), node.toggle());
  if (!onselect) return Object.assign(node, { onclick: node.toggle });

  const timeAt = (event) => {
    const box = node.getBoundingClientRect();
    return start + seconds * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
  };
  node.onpointerdown = (down) => {
    const spanTo = (event) =>
      Math.abs(event.clientX - down.clientX) < LEAST_DRAG_PIXELS
        ? null
        : { start: Math.min(timeAt(down), timeAt(event)), end: Math.max(timeAt(down), timeAt(event)) };
    node.setPointerCapture(down.pointerId);
    node.onpointermove = (event) => node.select(spanTo(event));
    node.onpointercancel = () => (node.onpointermove = node.onpointerup = null);
    node.onpointerup = (event) => {
      node.onpointercancel();
      const span = spanTo(event);
      onselect(span);
      node.select(span);
      node.play(span ?? { start: timeAt(event), end: whole.end });
    };
  };
  return node;
}

export const tile = (path, seconds, ...captions) =>
  el("div.tile", {}, sound(path, { seconds: Math.min(seconds ?? 30, 60) }), ...captions);
