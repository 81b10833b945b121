// Everything reaches the page as text nodes or attributes, so names can never become markup.
export function el(tag, { style, dataset, ...properties } = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  Object.assign(node.dataset, dataset);
  for (const [key, value] of Object.entries(style ?? {})) node.style.setProperty(key, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const $ = (selector) => document.querySelector(selector);

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function clock(seconds) {
  const text = new Date(seconds * 1000).toISOString().slice(14, 19);
  return seconds >= 3600 ? `${Math.floor(seconds / 3600)}:${text}` : text.replace(/^0/, "");
}

export const empty = (title, text) => el("div.card.empty", {}, el("h1", {}, title), el("p", {}, text));

let toastTimer;
export function toast(message, isError = false) {
  Object.assign($("#toast"), { textContent: message, className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), isError ? 7000 : 2200);
}
