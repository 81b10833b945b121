// A class's events by site and day. Each cell opens its detections.
import { chooser, counted, el, fill, muted, percent, redraw } from "../dom.js";
import { obstacle, status } from "../listing.js";
import { chosenClass, colour, get, go, learntLabels, link } from "../store.js";

function table(label, rows) {
  const sites = [...new Set(rows.map(({ site }) => site))];
  const days = [...new Set(rows.map(({ day }) => day ?? ""))].sort();
  const byPlace = new Map(rows.map((row) => [`${row.day ?? ""} ${row.site}`, row]));
  const most = rows.reduce((found, { detections }) => Math.max(found, detections), 1);
  const cell = (site, day) => {
    const row = byPlace.get(`${day} ${site}`);
    if (!row) return el("td", { title: "Nothing was recorded" });
    const { detections, confirmed, hours } = row;
    const recorded = hours < 1 ? `${(60 * hours).toFixed(1)} min` : `${hours.toFixed(1)} h`;
    const title = `${site}, ${day || "no date"}: ${counted(detections, "event")} in ${recorded}, ${confirmed} confirmed`;
    const style = { "--colour": colour(label), "--share": percent(0.8 * Math.sqrt(detections / most)) };
    const href = link("detections", { label, show: "counted", site, day });
    return el("td", {}, el("a", { href, title, style }, detections, confirmed > 0 && " ✓"));
  };
  const heading = (day) => el("th", { scope: "col" }, day ? [day.slice(0, 4), el("br"), day.slice(5)] : "no date");
  return el(
    "table",
    {},
    el("tr", {}, el("td"), days.map(heading)),
    sites.map((site) =>
      el(
        "tr",
        {},
        el("th", { scope: "row" }, site),
        days.map((day) => cell(site, day)),
      ),
    ),
  );
}

export function presence(values) {
  const [bar, picker, picture] = [el("div.row"), el("span"), el("div.card.presence")];

  async function content() {
    if (obstacle({ needsModel: true })) return obstacle({ needsModel: true });
    const label = chosenClass(values.label);
    const page = await get("presence", { label });
    const choices = learntLabels().map((each) => [each, each]);
    redraw(picker, choices, () => chooser("Class", choices, label, (value) => go("presence", { label: value })));
    redraw(picture, page.items, () => table(label, page.items));
    const isUndated = page.items.some(({ day }) => !day);
    return [
      fill(bar, picker, status(page)),
      page.items.length > 0 && picture,
      muted(
        "A gap means that nothing was recorded, and ✓ that you have confirmed an event.",
        isUndated && " Where names give the date in an unusual form, give fewsound serve a --time-pattern.",
      ),
    ];
  }

  return { content };
}
