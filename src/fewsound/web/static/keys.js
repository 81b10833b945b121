// Shortcuts work wherever the focus is, except while typing, and on a control that was reached with Tab.
const CONTROL_KEYS = ["Enter", " ", "ArrowUp", "ArrowDown"];

function nameOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.altKey) return null;
  if (!event.ctrlKey && !event.metaKey) return key;
  if (key === "z") return event.shiftKey ? "r" : "z";
  return null;
}

export function listenForKeys(actions) {
  let isTabbing = false;
  addEventListener("pointerdown", () => {
    isTabbing = false;
  });
  addEventListener("keydown", (event) => {
    const key = nameOf(event);
    const { target } = event;
    isTabbing ||= key === "Tab";
    if (key === "Escape") target.blur?.();
    if (target.matches("input")) return;
    if (isTabbing && CONTROL_KEYS.includes(key) && target.matches("a, button, select, summary")) return;
    const action = actions()[key];
    if (!action) return;
    event.preventDefault();
    isTabbing = false;
    target.blur?.();
    if (!event.repeat || key.startsWith("Arrow")) action();
  });
}
