// A recording of any length as one strip. Only what is in view is drawn, since a night has thousands of pictures.
import { clock, el, fill, keyed, percent } from "./dom.js";
import { dragToSelect, play, stop } from "./sound.js";
import { colour, url } from "./store.js";

const PICTURE_PIXELS = 1000;
const TICKS_A_PICTURE = 5;
const ZOOMS = [60, 20, 5, 1, 0.25]; // seconds in a picture
const MOST_PIXELS = 16e6; // browsers lay out nothing wider
const LANE_PIXELS = 26;
const HEARD_AT_ONCE_SECONDS = 60;

export function timeline(file, onselect) {
  const pictures = el("div");
  const labels = el("div");
  const selection = el("div.selection", { hidden: true });
  const playhead = el("div.playhead", { hidden: true });
  const track = el("div.track", {}, pictures, selection, playhead);
  const strip = el("div.strip", { style: { "--lanes": 0 } }, labels, track);
  const node = el("div.timeline", { onscroll: draw }, strip);
  const zooms = ZOOMS.filter((seconds, place) => !place || (file.seconds / seconds) * PICTURE_PIXELS < MOST_PIXELS);
  let zoom = Math.min(file.seconds > 5 ? 1 : 2, zooms.length - 1);
  let slowdown = file.slowdown;
  let events = [];
  let lanes = [];
  let selected = null;

  const scale = () => PICTURE_PIXELS / zooms[zoom];
  const box = ({ start, end }) => ({ left: `${start * scale()}px`, width: `${(end - start) * scale()}px` });
  const inView = () => ({ start: node.scrollLeft / scale(), end: (node.scrollLeft + node.clientWidth) / scale() });
  const picturesOf = keyed(JSON.stringify, (query) =>
    el("img", { alt: "", style: box(query), src: url(`files/${file.id}/spectrogram`, query) }),
  );
  const ticksOf = keyed(JSON.stringify, ([time]) => {
    const text = zooms[zoom] < TICKS_A_PICTURE ? `${clock(time)}${(time % 1).toFixed(2).slice(1)}` : clock(time);
    return el("span.tick", { style: { left: `${time * scale()}px` } }, text);
  });
  const eventsOf = keyed(JSON.stringify, ([event, lane]) => {
    const style = { ...box(event), top: `${LANE_PIXELS * lane}px`, "--colour": colour(event.label) };
    const title = `${event.label}, ${event.is_answer ? "your answer" : percent(event.confidence)}`;
    return el("button.event", { style, title, onclick: () => focusOn(event) }, event.is_answer && "✓ ", event.label);
  });

  function draw() {
    strip.style.width = `${file.seconds * scale()}px`;
    strip.style.setProperty("--lanes", Math.max(lanes.length, 1));
    const seconds = zooms[zoom];
    const first = Math.max(0, Math.floor(inView().start / seconds) - 1) * seconds;
    const last = Math.min(file.seconds, inView().end + seconds);
    const steps = (step) =>
      Array.from({ length: Math.ceil((last - first) / step - 0.01) }, (_, number) => first + number * step);
    fill(
      pictures,
      picturesOf(
        steps(seconds).map((start) => ({ start, end: Math.min(start + seconds, file.seconds), slowdown, zoom })),
      ),
    );
    const times = steps(seconds / TICKS_A_PICTURE).filter((time) => time + seconds / 20 < file.seconds);
    const near = events.filter(({ start, end }) => end > first && start < last);
    fill(
      labels,
      ticksOf(times.map((time) => [time, zoom])),
      eventsOf(near.map((event) => [event, lanes.indexOf(event.label), zoom, colour(event.label)])),
    );
    outline(selected);
  }

  function outline(span) {
    selection.hidden = !span;
    if (span) Object.assign(selection.style, box(span));
  }

  function select(span) {
    selected = span && { ...span };
    outline(span);
    onselect(span);
  }

  function centre(time) {
    node.scrollLeft = time * scale() - node.clientWidth / 2;
    draw();
  }

  function movePlayhead(time) {
    playhead.hidden = time === null;
    playhead.style.left = `${time * scale()}px`;
    if (time > inView().end && !selected) centre(time + (inView().end - inView().start) * 0.45);
  }

  function playFrom(start, until = file.seconds) {
    const end = Math.min(until, start + HEARD_AT_ONCE_SECONDS / slowdown);
    play(`files/${file.id}`, { start, end, slowdown }, movePlayhead, () => end < until && playFrom(end, until));
  }

  function focusOn(event) {
    select(event);
    if (event.start < inView().start || event.end > inView().end) centre(event.start);
    playFrom(event.start, event.end);
  }

  const timeAt = ({ clientX }) =>
    Math.min(Math.max((clientX - track.getBoundingClientRect().left) / scale(), 0), file.seconds);
  dragToSelect(track, timeAt, outline, (span, time) => {
    select(span);
    playFrom(span?.start ?? time, span?.end);
  });
  new ResizeObserver(draw).observe(node);

  // Events that start together, and those that cannot be scrolled to the edge, each get their turn.
  function stepToEvent(direction) {
    const from = selected ?? { start: inView().start - 1e-6, end: 0 };
    const order = (event) =>
      event.start - from.start || event.end - from.end || lanes.indexOf(event.label) - lanes.indexOf(from.label);
    const event = direction > 0 ? events.find((each) => order(each) > 0) : events.findLast((each) => order(each) < 0);
    if (event) focusOn(event);
    return event;
  }

  return {
    node,
    focusOn,
    stepToEvent,
    selected: () => selected,
    toggle: () => (playhead.hidden ? playFrom(selected?.start ?? inView().start, selected?.end) : stop()),
    zoomBy(step) {
      const { start, end } = selected ?? inView();
      zoom = Math.min(Math.max(zoom + step, 0), zooms.length - 1);
      draw();
      centre((start + end) / 2);
    },
    setSlowdown(value) {
      slowdown = value;
      stop();
      draw();
    },
    show(newEvents) {
      lanes = [...new Set(newEvents.map(({ label }) => label))].sort();
      const lane = ({ label }) => lanes.indexOf(label);
      events = newEvents.toSorted((a, b) => a.start - b.start || a.end - b.end || lane(a) - lane(b));
      draw();
    },
  };
}
