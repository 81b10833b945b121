// Opens the screen that the address names, and refreshes it whenever the server's state changes.
//
// A screen is a function of the address's values and of a way to ask for a refresh. It returns `content`, which gives
// its nodes as they should be now, and perhaps `keys` and `leave`.
import { $, el, empty, fill } from "./dom.js";
import { drawFrame } from "./frame.js";
import { listenForKeys } from "./keys.js";
import { classScreen } from "./screens/class.js";
import { clips } from "./screens/clips.js";
import { detections } from "./screens/detections.js";
import { presence } from "./screens/presence.js";
import { recordings } from "./screens/recordings.js";
import { review } from "./screens/review.js";
import { similar } from "./screens/similar.js";
import { stop } from "./sound.js";
import { app, followServer, step } from "./store.js";

const SCREENS = { review, detections, clips, recordings, presence, similar, class: classScreen };
const outage = el("div.notice.danger", { role: "alert", hidden: true });
let shown = null;

function open() {
  const [, asked, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const name = Object.hasOwn(SCREENS, asked) ? asked : "review";
  const values = Object.fromEntries(new URLSearchParams(query));
  shown?.screen.leave?.();
  stop();
  fill($("#view"));
  shown = { name, values, screen: SCREENS[name](values, refresh), turn: Promise.resolve(), waiting: null };
  refresh();
}

// One at a time, and at most one more in line. The promise is of a refresh that began after the call.
function refresh() {
  const current = shown;
  drawFrame(current.name, current.values);
  current.waiting ??= current.turn.then(async () => {
    current.waiting = null;
    const content = await current.screen.content().catch((error) => empty("That did not work", error.message));
    if (current === shown) fill($("#view"), content);
  });
  current.turn = current.waiting;
  return current.turn;
}

app.onstate = () => (shown ? refresh() : open());
addEventListener("hashchange", () => app.state && open());
listenForKeys(() => (shown ? { z: () => step("undo"), r: () => step("redo"), ...shown.screen.keys?.() } : {}));
$("#view").before(outage);
followServer((error) => {
  if (!error && !outage.hidden) refresh();
  Object.assign(outage, { hidden: !error, textContent: error?.message ?? "" });
});
