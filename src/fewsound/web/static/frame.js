// What surrounds every screen: the history, the downloads, the classes and the progress.
import { $, counted, el, fill, muted, redraw } from "./dom.js";
import { downloadLink, FORMATS } from "./downloading.js";
import { app, change, dot, followed, go, learntLabels, link, OTHER, step, title } from "./store.js";
import { acceptDrops } from "./uploading.js";

const KINDS = { sounds: "sound", voices: "voice", words: "word" };

function classItem([label, examples, isOpen]) {
  const count = el("small", {}, examples, el("span.wide-only", {}, examples === 1 ? " example" : " examples"));
  const properties = { href: link("class", { label }), ariaCurrent: isOpen ? "page" : null };
  const item = el("a", properties, dot(label), el("span.name", {}, title(label)), count);
  return el(
    "li",
    {},
    acceptDrops(item, () => label),
  );
}

function downloads() {
  if (!app.state.has_audio || !learntLabels().length) return el("p.muted", {}, "This needs audio, and an example.");
  return [
    ...["csv", "jsonl"].map((format) => downloadLink("a", `Labels, ${FORMATS[format]}`, "labels", { format })),
    ...["csv", "jsonl", "raven"].map((format) => downloadLink("a", `Events, ${FORMATS[format]}`, "events", { format })),
    downloadLink("a", "Your answers, CSV", "decisions"),
  ];
}

function progress() {
  const { reading, files, is_learning } = app.state;
  if (!reading?.total) return [is_learning && "learning… ", files > 0 && counted(files, "file")];
  const { done, total } = reading;
  return [el("progress", { max: total, value: done }), `${done.toLocaleString()} of ${counted(total, "file")}`];
}

export function drawFrame(screen, values) {
  const { name, accuracy, kind, is_choosing_kind, classes, other_examples, problems, problem_count } = app.state;
  document.title = `${name} · fewsound`;
  $("#model-name").textContent = name;
  fill($("#accuracy"), accuracy !== null && [el("b", {}, `${Math.round(accuracy)}%`), muted(" leave-one-out")]);
  for (const direction of ["undo", "redo"]) {
    Object.assign($(`#${direction}`), { disabled: !app.state[direction], title: app.state[direction]?.name ?? "" });
  }
  $("#undo .name").textContent = app.state.undo?.name ?? "";
  redraw($("#download div"), learntLabels().length > 0, downloads);

  $("#kind-row").hidden = !kind;
  $("#kind").options[0].text = is_choosing_kind ? `guess: ${KINDS[kind]}` : "a guess";
  $("#kind").value = is_choosing_kind ? "auto" : kind;
  const listed = [...classes, ...(other_examples ? [{ label: OTHER, examples: other_examples }] : [])];
  const open = screen === "class" && followed(values.label);
  const items = listed.map(({ label, examples }) => [label, examples, label === open]);
  redraw($("#classes"), items, () => items.map(classItem));

  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${screen}` ? "page" : null;
  fill($("#progress"), progress());
  $("#problems").hidden = !problem_count;
  $("#problems summary").textContent =
    problem_count === 1 ? problems[0] : `${counted(problem_count, "problem")}. Show them`;
  const unlisted = problem_count - problems.length;
  const lines =
    problem_count === 1 ? [] : [...problems, unlisted && `${unlisted} more, which the download of labels names`];
  redraw($("#problems ul"), lines, () => lines.filter(Boolean).map((text) => el("li", {}, text)));
}

$("#new-class").onsubmit = async (event) => {
  event.preventDefault();
  const field = event.target.label;
  const reply = await change("classes", { label: field.value });
  if (!reply) return;
  field.value = "";
  field.blur();
  go("class", { label: reply.label });
};
$("#undo").onclick = () => step("undo");
$("#redo").onclick = () => step("redo");
$("#kind").onchange = async ({ target }) => {
  if (!(await change("kind", { kind: target.value }, "The model has been rebuilt"))) app.onstate();
};
addEventListener("click", ({ target }) => {
  if (!target.closest("#download summary")) $("#download").open = false;
});
