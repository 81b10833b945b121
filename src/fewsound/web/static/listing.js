// What the screens that list things have in common.
import { button, el, empty, muted, redraw } from "./dom.js";
import { app, learntLabels } from "./store.js";

// Why a screen has nothing to show yet, if it has not.
export function obstacle({ needsModel = false } = {}) {
  const { has_audio, files, reading } = app.state;
  if (!has_audio) return empty("No audio to review", "Start fewsound serve with --audio and a folder or an index.");
  if (!files && reading) return empty("Listening…", "The folder is read once. Meanwhile you can add classes.");
  if (!files) return empty("No audio to review", "Files that you put in the folder appear here.");
  if (needsModel && !learntLabels().length) return empty("No model yet", "Give a class an example first.");
  return null;
}

export function status({ busy, error }) {
  if (busy) return el("span.muted.busy", {}, "searching…");
  return error && el("span.danger", {}, error);
}

export const PAGE = 48;

// `load` is given an offset. A page that has emptied gives way to the last one that has not.
export function pager(load, refresh) {
  const node = el("div.row");
  let offset = 0;
  const turn = (text, to, total) => {
    const onclick = () => {
      offset = to;
      refresh();
    };
    return button(text, onclick, { disabled: to < 0 || to >= total });
  };
  return {
    node,
    rewind() {
      offset = 0;
    },
    async load() {
      let page = await load(offset);
      if (!page.items.length && offset) {
        offset = Math.max(0, Math.ceil(page.total / PAGE) - 1) * PAGE;
        page = await load(offset);
      }
      const { total, items } = page;
      const shown = `${(offset + 1).toLocaleString()}–${(offset + items.length).toLocaleString()}`;
      const controls = () => [muted(shown), turn("Previous", offset - PAGE, total), turn("Next", offset + PAGE, total)];
      redraw(node, [offset, total], () => total > PAGE && controls());
      return page;
    },
  };
}
