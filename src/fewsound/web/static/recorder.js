// A button that records one take. The microphone is on only between its two presses.
import { button, toast } from "./dom.js";

const LONGEST_TAKE_MS = 30_000;
const SHORTEST_TAKE_MS = 300;
// Processing meant for calls would remove the very sounds that are wanted.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

export function recordButton(ontake) {
  let take = null;

  function show() {
    node.textContent = take ? "Stop recording" : "Record";
    node.classList.toggle("primary", Boolean(take));
    node.classList.toggle("unsaved", Boolean(take));
    node.dataset.seconds = 0;
  }

  function record(stream, current) {
    const recorder = new MediaRecorder(stream);
    const parts = [];
    const began = performance.now();
    const elapsed = () => performance.now() - began;
    current.recorder = recorder;
    recorder.ondataavailable = ({ data }) => {
      parts.push(data);
      if (take !== current) return;
      node.dataset.seconds = Math.floor(elapsed() / 1000);
      node.textContent = `Stop recording (${node.dataset.seconds} s)`;
      if (elapsed() > LONGEST_TAKE_MS) stop();
    };
    recorder.onstop = () => {
      for (const track of stream.getTracks()) track.stop();
      if (take === current) stop();
      if (elapsed() < SHORTEST_TAKE_MS) return toast("That was too short. Press once to record, and again to stop.");
      const suffix = parts[0].type.match(/ogg|mp4/)?.[0] ?? "webm";
      ontake(new File(parts, `recorded at ${new Date().toTimeString().slice(0, 8).replaceAll(":", ".")}.${suffix}`));
    };
    recorder.start(250);
  }

  async function start() {
    const current = {};
    take = current;
    show();
    let stream;
    try {
      stream = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
      if (take === current) record(stream, current);
    } catch {
      if (take === current) stop();
      toast("The browser gave no microphone. It needs your permission, and localhost or https.", { isError: true });
    }
    if (take !== current) for (const track of stream?.getTracks() ?? []) track.stop();
  }

  function stop() {
    if (take?.recorder?.state === "recording") take.recorder.stop();
    take = null;
    show();
  }

  const node = button("Record", () => (take ? stop() : start()));
  return Object.assign(node, { stop });
}
