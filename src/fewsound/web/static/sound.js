// Playing, and a spectrogram that plays and over which a stretch can be dragged out.
import { el, toast } from "./dom.js";
import { classOf, url } from "./store.js";

const LEAST_DRAG_PIXELS = 5;
const LONGEST_SECONDS = 60;
const player = new Audio();
let finishPlaying = () => {};

export function stop() {
  player.pause();
  finishPlaying();
}

// `onmove` is given the time reached, and null at the end.
export function play(path, { start, end, slowdown }, onmove, onended) {
  stop();
  let isPlaying = true;
  finishPlaying = () => {
    finishPlaying = () => {};
    isPlaying = false;
    onmove(null);
  };
  player.src = url(`${path}/audio`, { start, end, slowdown });
  player.onended = () => {
    finishPlaying();
    onended?.();
  };
  player.onerror = () => {
    finishPlaying();
    toast(`That sound cannot be played (${player.error.message || "its file may have changed"}).`, { isError: true });
  };
  player.play().catch((error) => error.name === "NotAllowedError" && finishPlaying());
  const follow = () => {
    if (!isPlaying) return;
    onmove(start + player.currentTime / slowdown);
    requestAnimationFrame(follow);
  };
  follow();
}

// `ondone` is given the stretch dragged over, or null for a click, and the time under the pointer.
export function dragToSelect(node, timeAt, onmove, ondone) {
  const release = () => {
    node.onpointermove = null;
    node.onpointerup = null;
  };
  node.onpointercancel = release;
  node.onpointerdown = (down) => {
    const anchor = timeAt(down);
    const spanTo = (event) => {
      const time = timeAt(event);
      const isDrag = Math.abs(event.clientX - down.clientX) >= LEAST_DRAG_PIXELS && time !== anchor;
      return isDrag ? { start: Math.min(anchor, time), end: Math.max(anchor, time) } : null;
    };
    node.setPointerCapture(down.pointerId);
    node.onpointermove = (event) => onmove(spanTo(event));
    node.onpointerup = (event) => {
      release();
      ondone(spanTo(event), timeAt(event));
    };
  };
}

// With a `label`, it is drawn and heard at that class's scale.
export function sound(path, { start = 0, end, label, slowdown: usual = 1, onselect }) {
  const slowdown = classOf(label)?.slowdown ?? usual;
  const whole = { start, end: Math.min(end, start + LONGEST_SECONDS / Math.min(1, slowdown)) };
  const seconds = whole.end - start;
  const playhead = el("div.playhead", { hidden: true });
  const selection = el("div.selection", { hidden: true });
  const toggle = el("button", { ariaLabel: "Play", onpointerdown: (event) => event.stopPropagation() });
  // The scale is in the address only so that the browser fetches a new picture when it changes.
  const src = url(`${path}/spectrogram`, {
    ...whole,
    slowdown,
    label: onselect ? null : label,
    scale: classOf(label)?.scale,
  });
  const picture = el("img", { loading: "lazy", alt: "", src });
  const node = el(onselect ? "div.sound.large" : "div.sound", {}, picture, selection, playhead, toggle);
  const share = (length) => `${(100 * length) / seconds}%`;
  let selected = null;

  const movePlayhead = (time) => {
    node.classList.toggle("playing", time !== null);
    playhead.hidden = time === null;
    playhead.style.left = share(time - start);
  };
  node.play = (span = selected ?? whole) => play(path, { ...span, slowdown }, movePlayhead);
  node.toggle = () => (node.classList.contains("playing") ? stop() : node.play());
  node.outline = (span) => {
    selection.hidden = !span;
    if (span) Object.assign(selection.style, { left: share(span.start - start), width: share(span.end - span.start) });
  };
  if (!onselect) return Object.assign(node, { onclick: node.toggle });

  toggle.onclick = node.toggle;
  const timeAt = (event) => {
    const box = node.getBoundingClientRect();
    return start + seconds * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
  };
  dragToSelect(node, timeAt, node.outline, (span, time) => {
    selected = span;
    onselect(span);
    node.outline(span);
    node.play(span ?? { start: time, end: whole.end });
  });
  return node;
}

export const fileSound = ({ id, seconds, slowdown }, options) =>
  sound(`files/${id}`, { end: seconds, slowdown, ...options });

export const exampleSound = ({ id, seconds, label }) => sound(`examples/${id}`, { end: seconds, label });

export const SPEEDS = [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16, 32];

export function speedName(slowdown) {
  if (slowdown === 1) return "natural speed";
  return slowdown > 1 ? `${slowdown} × slower` : `${Number((1 / slowdown).toFixed(2))} × faster`;
}
