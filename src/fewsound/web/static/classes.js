// The list of classes, and one class's examples.
import { counted, el, toast } from "./dom.js";
import { OTHER, acceptDrops, app, change, dot, get, title, upload } from "./store.js";
import { tile } from "./sound.js";

const LONGEST_RECORDING_MS = 30_000;
let recorder = null;

export const classLink = (label) => `#class/${encodeURIComponent(label)}`;
export const isRecording = () => recorder !== null;

export function classList() {
  const { classes, other_examples } = app.state;
  const others = other_examples ? [{ label: OTHER, examples: other_examples }] : [];
  return [...classes, ...others].map(({ label, examples, found }) => {
    const link = el("a", { href: classLink(label), title: `${counted(examples, "example")}${found ? `, ${counted(found, "clip")} found` : ""}` },
      dot(label), el("span.name", {}, title(label)),
      el("small", {}, examples, el("span.wide-only", {}, examples === 1 ? " example" : " examples")));
    if (location.hash === classLink(label)) link.ariaCurrent = "page";
    return el("li", {}, acceptDrops(link, label));
  });
}

async function record(label, button) {
  if (recorder) return recorder.stop();
  try {
    // Processing meant for calls would remove the very sounds that are wanted.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    const own = (recorder = new MediaRecorder(stream));
    own.ondataavailable = ({ data }) => upload(label, [new File([data], `recorded at ${new Date().toTimeString().slice(0, 8)}`)]);
    own.onstop = () => (stream.getTracks().forEach((track) => track.stop()), (recorder = null));
    own.start();
    setTimeout(() => own.state === "recording" && own.stop(), LONGEST_RECORDING_MS);
    button.textContent = "Stop recording";
    button.classList.add("primary");
  } catch {
    toast("The browser gave no microphone. It needs your permission, and localhost or https.", true);
  }
}

export async function classView(label) {
  const examples = await get("examples", { label });
  const goTo = (hash) => () => history.replaceState(null, "", hash);
  const name = el("input", { value: label, ariaLabel: "Class name", maxLength: 100, required: true, hidden: true });
  const heading = el("h1", {}, title(label));
  const form = el("form.row", {
    onsubmit(event) {
      event.preventDefault();
      if (name.hidden) return (heading.hidden = true), (name.hidden = false), name.select();
      const to = name.value.trim().normalize();
      to === label ? app.render() : change("classes/rename", { label, to }, "Renamed", goTo(classLink(to)));
    },
  }, dot(label), heading, name, el("span.spacer"), label !== OTHER && el("button", {}, "Rename"),
    el("button.danger", { type: "button", onclick: () => change("classes/delete", { label }, "Deleted. Z undoes it.", goTo("#review")) }, "Delete"));
  const picker = el("input", { type: "file", multiple: true, hidden: true, onchange: () => upload(label, picker.files) });
  const recordButton = el("button", { onclick: () => record(label, recordButton) }, recorder ? "Stop recording" : "Record");
  const drop = el("div.row.drop", {}, el("span.muted", {}, "Drop audio files here, or"),
    el("button", { onclick: () => picker.click() }, "Choose files"), recordButton, picker);
  const tiles = examples.map(({ id, name, seconds }) => {
    const remove = el("button", { ariaLabel: `Remove ${name}`, onclick: () => change("examples/delete", { id, label }, "Removed. Z undoes it.") }, "×");
    return tile(`examples/${id}`, seconds, el("div.row", {}, el("span.name", {}, name), remove));
  });
  const advice = examples.length < 5 && el("p.muted", {}, "Five varied examples make a good start.");
  return [el("div.card", {}, form, acceptDrops(drop, label), advice, tiles.length > 0 && el("div.grid", {}, tiles))];
}
