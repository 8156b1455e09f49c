// The history of what is followed: each pass that made, rewrote, copied, replaced or removed a value,
// or the code of a line of source.

const MOST_LINKS = 8;

const stepLink = step => withData(element("button", "step", stepName(step)), "step", step.index);

// A constant is only its text.
function valueLink(value) {
  if (typeof value === "string") return element("code", "number", value);
  return withData(element("button", "value link", labelOf(value)), "value", value.number);
}

function valueLinks(several) {
  const links = several.slice(0, MOST_LINKS).flatMap(value => [", ", valueLink(value)]).slice(1);
  return several.length > MOST_LINKS ? [...links, ` and ${several.length - MOST_LINKS} more`] : links;
}

// In the order of the steps. Each event has a `step`, its `words`, and the `text` of the line if that is new.
function eventsOf(chosen) {
  const events = [];
  const chain = lineage(chosen);
  const ancestors = chain.indexOf(chosen);
  let since = 0;
  for (const [index, value] of chain.entries()) {
    // An ancestor matters until the next value is derived from it, and a replacement from when it takes over.
    const next = chain[index + 1];
    const until = index < ancestors ? next.born : Infinity;
    events.push(...lifeOf(value).filter(({ step }) => since <= step.index && step.index < until));
    since = next?.origin === value ? next.born : value.died;
  }
  return events.sort((a, b) => a.step.index - b.step.index);
}

function lifeOf(value) {
  const events = writings[value.number].map(({ step, text }, index, all) => {
    if (index && text === all[index - 1].text) return { step, words: ["moved ", valueLink(value)] };
    if (index) return { step, text, words: ["rewrote it"] };
    if (!step.index) return { step, text, words: [] };
    return { step, text, words: value.origin ? ["made it from ", valueLink(value.origin)] : ["made it"] };
  });
  for (const born of new Set(value.derived.map(child => child.born))) {
    const children = value.derived.filter(child => child.born === born);
    if (children.length === 1 && born === value.died) continue;
    events.push({ step: steps[born], words: ["made ", ...valueLinks(children), " from ", valueLink(value)] });
  }
  const isRewritten = !value.replacement && !value.contents.length && value.derived.some(child => child.born === value.died);
  if (value.died !== Infinity && !isRewritten) events.push({ step: steps[value.died], words: fateOf(value) });
  return events;
}

// What the step in which a value died did with it.
function fateOf(value) {
  if (value.replacement) return ["replaced ", valueLink(value), " with ", valueLink(value.replacement)];
  if (value.contents.length) return ["turned ", valueLink(value), " into ", ...valueLinks(value.contents)];
  return ["removed ", valueLink(value)];
}

// The events of a line of source. Where its code ends, they say what stands in for that.
function eventsAt(place) {
  const own = valuesAt.get(place) ?? [];
  const [born, died] = [Map.groupBy(own, value => value.born), Map.groupBy(own, value => value.died)];
  return steps.flatMap(step => {
    const [made, gone] = [born.get(step.index) ?? [], died.get(step.index) ?? []];
    const isEnd = gone.length > 0 && !hasCode(place, step);
    const replaced = gone.filter(value => isEnd && (value.replacement || value.contents.length)).slice(-MOST_LINKS);
    const removed = gone.filter(value => !replaced.includes(value));
    const clauses = [
      ...(made.length ? [[step.index ? "made " : "has ", ...valueLinks(made)]] : []),
      ...(removed.length ? [["removed ", ...valueLinks(removed)]] : []),
      ...replaced.map(fateOf),
    ];
    return clauses.length ? [{ step, words: clauses.flatMap(clause => ["; ", ...clause]).slice(1) }] : [];
  });
}

function outcomeAt(place) {
  if (!valuesAt.has(place)) return ["The module has no code from this line, even before the first pass."];
  const remover = removerOf(place, steps.at(-1));
  return remover ? ["The last of its code was removed by pass ", stepLink(remover), "."] : ["It still has code after the last pass."];
}

function showTrail(value, place, events) {
  const box = byId("trail");
  // The link that led here is about to go.
  if (box.contains(document.activeElement)) box.focus({ preventScroll: true });
  const list = element("ol", "");
  for (const { step, words, text } of events) {
    const item = list.appendChild(withData(element("li", "", stepLink(step), " ", ...words), "at", step.index));
    if (text) item.append(element("div", "code", coloured(text)));
  }
  const placeLink = each => withData(element("button", "place", placeName(each)), "place", each);
  if (value) {
    box.replaceChildren(element("h3", "", element("code", "", labelOf(value)), " ", value.place ? placeLink(value.place) : ""), list);
  } else if (place) {
    box.replaceChildren(element("h3", "", placeLink(place)), element("p", "", ...outcomeAt(place)), list);
  } else {
    const hint = "Choose a value in the IR, or a line of source, to follow it across the passes.";
    box.replaceChildren(element("p", "quiet", hint));
  }
  box.scrollTo(0, 0);
}
