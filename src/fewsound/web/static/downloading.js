// A file is handed over only once it is whole, and with word of anything that it lacks.
import { counted, el, save, toast } from "./dom.js";
import { request, url } from "./store.js";

export const FORMATS = { csv: "CSV", jsonl: "JSON Lines", raven: "Raven table", audacity: "Audacity labels" };

async function download(address) {
  toast("Finishing the search. The download starts when it is whole.", { isLasting: true });
  try {
    const response = await request(address);
    const [, name] = response.headers.get("Content-Disposition").match(/"(.*)"/);
    const unreadable = Number(response.headers.get("Unreadable-Files"));
    save(await response.blob(), name);
    if (unreadable) toast(`Saved ${name}, but ${counted(unreadable, "file")} could not be read.`, { isError: true });
    else toast(`Saved ${name}`);
  } catch (error) {
    toast(error.message, { isError: true });
  }
}

export function downloadLink(tag, text, what, query) {
  const href = url(`download/${what}`, query);
  const onclick = (event) => {
    event.preventDefault();
    download(href);
  };
  return el(tag, { href, onclick }, text);
}
