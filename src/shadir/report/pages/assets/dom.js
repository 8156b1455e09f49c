// The page's data, and making and scrolling elements. Whatever came from the shader goes in as a text node.

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ROW_HEIGHT = parseFloat(getComputedStyle(document.body).getPropertyValue("--row"));

const clamp = (number, low, high) => Math.max(Math.min(number, high), low);
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function withData(made, name, value) {
  made.dataset[name] = value;
  return made;
}

// Of a set of tabs, marks the one whose `data-NAME` is `current`.
function markCurrent(selector, name, current) {
  for (const each of document.querySelectorAll(selector)) {
    const isCurrent = each.dataset[name] === String(current);
    each.classList.toggle("current", isCurrent);
    each.setAttribute("aria-current", isCurrent);
  }
}

// A click that ends the selecting of text means nothing else.
function endsSelecting(event) {
  const selection = getSelection();
  return event.detail > 0 && !selection.isCollapsed && selection.containsNode(event.target, true);
}

// Scrolls a box by as little as shows a part of it, or with `centre` to its middle if it is out of sight.
// Unlike `scrollIntoView`, this leaves the page itself where it is.
function scrollWithin(box, part, { centre = false } = {}) {
  const [outer, inner] = [box.getBoundingClientRect(), part.getBoundingClientRect()];
  const distance = (start, size, room) => {
    if (size > room || (start >= 0 && start + size <= room)) return 0;
    if (centre) return start - (room - size) / 2;
    return start < 0 ? start : start + size - room;
  };
  box.scrollBy(
    distance(inner.left - outer.left, inner.width, box.clientWidth),
    distance(inner.top - outer.top, inner.height, box.clientHeight),
  );
}
