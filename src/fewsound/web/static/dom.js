const present = (children) => children.flat().filter((child) => child || child === 0);

// Everything reaches the page as text nodes or attributes, so names can never become markup.
export function el(tag, { style, dataset, ...properties } = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  Object.assign(node.dataset, dataset);
  for (const [key, value] of Object.entries(style ?? {})) node.style.setProperty(key, value);
  node.append(...present(children));
  return node;
}

// Nodes that stay are not touched, so they keep their focus and their scroll.
export function fill(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const kept = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, place) => {
    if (parent.childNodes[place] !== child) parent.insertBefore(child, parent.childNodes[place] ?? null);
  });
  return parent;
}

// Draws only when what is drawn has changed, so that nothing is replaced under a finger.
const drawn = new WeakMap();
export function redraw(parent, facts, draw) {
  const text = JSON.stringify(facts);
  if (drawn.get(parent) !== text) fill(parent, draw());
  drawn.set(parent, text);
  return parent;
}

// One node for each item, made once. One that is playing goes on while the list changes around it.
export function keyed(keyOf, make) {
  let nodes = new Map();
  return (items) => {
    const earlier = nodes;
    nodes = new Map();
    for (const item of items) {
      let key = keyOf(item);
      while (nodes.has(key)) key += "+";
      nodes.set(key, earlier.get(key) ?? make(item));
    }
    return [...nodes.values()];
  };
}

export const $ = (selector) => document.querySelector(selector);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const spacer = () => el("span.spacer");
export const muted = (...children) => el("span.muted", {}, ...children);
export const empty = (title, text) => el("div.card.empty", {}, el("h1", {}, title), el("p", {}, text));

export function button(text, onclick, { key, primary, ...properties } = {}) {
  const tag = primary ? "button.primary" : "button";
  return el(tag, { type: "button", onclick, ...properties }, text, key && el("kbd", { ariaHidden: true }, key));
}

// Each choice is a value and its text.
export function chooser(ariaLabel, choices, chosen, onchoose) {
  const options = choices.map(([value, text]) => el("option", { selected: value === chosen }, text));
  return el("select", { ariaLabel, onchange: ({ target }) => onchoose(choices[target.selectedIndex][0]) }, options);
}

export function clock(seconds) {
  const text = new Date(seconds * 1000).toISOString().slice(14, 19);
  return seconds >= 3600 ? `${Math.floor(seconds / 3600)}:${text}` : text.replace(/^0/, "");
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

let toastTimer;
export function toast(message, { isError = false, isLasting = false } = {}) {
  Object.assign($("#toast"), { textContent: message, className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  if (!isLasting) toastTimer = setTimeout(() => $("#toast").toggleAttribute("hidden", true), isError ? 9000 : 2200);
}
