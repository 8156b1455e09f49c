// The keyboard. A pane is one stop for Tab, and has a cursor that the arrow keys move.

// `actions` go by `event.key`, with "Shift+" before a named key. One that returns false declines the key.
// Keys that a pane has taken, or that are typed into a field, do not reach what is around it.
function bindKeys(target, actions) {
  target.addEventListener("keydown", event => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target !== target && event.target.closest("input, select, dialog")) return;
    const key = event.shiftKey && event.key.length > 1 ? `Shift+${event.key}` : event.key;
    if (Object.hasOwn(actions, key) && actions[key]() !== false) event.preventDefault();
  });
}

// The actions for a box of rows. `move` gets a number of rows, which is infinite for either end.
function rowKeys(box, move, { page } = {}) {
  const rows = () => page ?? Math.max(Math.floor(box.clientHeight / ROW_HEIGHT) - 1, 1);
  return {
    ArrowUp: () => move(-1),
    ArrowDown: () => move(1),
    PageUp: () => move(-rows()),
    PageDown: () => move(rows()),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
  };
}

// Where a cursor at row `index` goes. One that is absent (-1) or out of sight first comes into sight.
function movedCursor(box, index, distance, count) {
  const first = Math.ceil(box.scrollTop / ROW_HEIGHT);
  const isInSight = index >= Math.max(first - 1, 0) && index * ROW_HEIGHT < box.scrollTop + box.clientHeight;
  const target = isInSight ? index + distance : first + (Math.abs(distance) > 1 ? distance : 0);
  return clamp(target, 0, count - 1);
}

// Calls `arrive` when the keyboard brings the focus to a box from outside it.
function onTabInto(box, arrive) {
  box.addEventListener("focus", event => box.matches(":focus-visible") && !box.contains(event.relatedTarget) && arrive());
}

byId("show-keys").addEventListener("click", () => byId("keys").showModal());
bindKeys(document, { "?": () => byId("keys").showModal() });
