// Sending files to a class, with progress and a report. What could not be sent is kept until it is, or is let go.
import { $, button, counted, el, fill, save, spacer } from "./dom.js";
import { followed, send, title } from "./store.js";

const MOST_FILES_A_REQUEST = 20;
const MOST_BYTES_A_REQUEST = 30e6;
const isHidden = ({ name }) => name.startsWith(".") || ["__MACOSX", "Thumbs.db", "desktop.ini"].includes(name);

function* batches(files) {
  let batch = [];
  for (const file of files) {
    const bytes = batch.reduce((sum, { size }) => sum + size, file.size);
    if (batch.length === MOST_FILES_A_REQUEST || (batch.length && bytes > MOST_BYTES_A_REQUEST)) {
      yield batch;
      batch = [];
    }
    batch.push(file);
  }
  if (batch.length) yield batch;
}

async function outcomesOf(batch, fields) {
  const form = () => {
    const data = new FormData();
    for (const [name, value] of Object.entries({ ...fields, label: followed(fields.label) })) data.append(name, value);
    for (const file of batch) data.append("file", file);
    return data;
  };
  try {
    return (await send("examples", form)).files;
  } catch (error) {
    return batch.map(({ name }) => ({ outcome: "unsent", note: `${name}: ${error.message}` }));
  }
}

function remove(report) {
  report.remove();
  $("#uploads").hidden = !$("#uploads").children.length;
}

export async function upload(label, given, { move = false } = {}) {
  const files = [...given].filter((file) => !isHidden(file));
  const report = el("div.unsaved");
  const drop = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const results = [];
  for (const earlier of $("#uploads").querySelectorAll(".clean")) earlier.remove();
  $("#uploads").append(report);
  $("#uploads").hidden = false;
  for (const batch of batches(files)) {
    const progress = el("progress", { max: files.length, value: results.length });
    fill(report, el("div.row", {}, progress, `Adding to ${title(label)}: ${results.length} of ${files.length}`));
    const outcomes = await outcomesOf(batch, { label, move, drop });
    results.push(...batch.map((file, place) => ({ file, ...outcomes[place] })));
  }

  const those = (wanted) => results.filter(({ outcome }) => outcome === wanted).map(({ file }) => file);
  const again = (wanted, options) => () => {
    remove(report);
    upload(label, those(wanted), options);
  };
  const notes = results.filter(({ note }) => note).map(({ note }) => el("li", {}, note));
  const unsent = those("unsent");
  report.className = unsent.length ? "unsaved" : notes.length ? "" : "clean";
  const summary = `${move ? "Moved" : "Added"} ${those("added").length} of ${counted(files.length, "file")} to ${title(label)}.`;
  fill(
    report,
    el(
      "div.row",
      {},
      summary,
      spacer(),
      those("elsewhere").length > 0 &&
        button(`Move ${those("elsewhere").length} here`, again("elsewhere", { move: true })),
      unsent.length > 0 && button("Try again", again("unsent", { move }), { primary: true }),
      unsent.length === 1 && button("Save as a file", () => save(unsent[0], unsent[0].name)),
      button(unsent.length ? "Discard" : "Close", () => remove(report)),
    ),
    notes.length > 0 && el("ul", {}, notes),
  );
}

async function filesUnder(entry) {
  if (isHidden(entry)) return [];
  // A file that cannot be opened goes on as an empty one, so that the report names it.
  if (entry.isFile)
    return [await new Promise((resolve) => entry.file(resolve, () => resolve(new File([], entry.name))))];
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const some = await new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
    if (!some.length) return files;
    files.push(...(await Promise.all(some.map(filesUnder))).flat());
  }
}

export function acceptDrops(node, labelOf) {
  node.ondragover = () => node.classList.add("over");
  node.ondragleave = () => node.classList.remove("over");
  node.ondrop = async ({ dataTransfer }) => {
    node.classList.remove("over");
    const items = [...dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesUnder(entry) : [item.getAsFile()];
    });
    if (found.length) upload(labelOf(), (await Promise.all(found)).flat());
  };
  return node;
}

// The drop must be claimed for a target to get it, and one beside its target would replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
addEventListener("beforeunload", (event) => $(".unsaved") && event.preventDefault());
addEventListener("hashchange", () => $("#uploads").querySelectorAll(".clean").forEach(remove));
