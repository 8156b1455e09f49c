// The history of the chosen value: each pass that made, rewrote, copied, replaced or removed it.

const MOST_LINKS = 8;

const valueLink = value => withData(element("button", "value link", labelOf(value)), "value", value.number);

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
  if (value.replacement !== null) {
    const replacement = typeof value.replacement === "string" ? element("code", "number", value.replacement) : valueLink(value.replacement);
    events.push({ step: steps[value.died], words: ["replaced ", valueLink(value), " with ", replacement] });
  } else if (value.contents.length) {
    events.push({ step: steps[value.died], words: ["turned ", valueLink(value), " into ", ...valueLinks(value.contents)] });
  } else if (value.died !== Infinity && !value.derived.some(child => child.born === value.died)) {
    events.push({ step: steps[value.died], words: ["removed ", valueLink(value)] });
  }
  return events;
}

function showTrail(value, events, current) {
  if (!value) {
    const hint = "Click a value in the IR to follow it across the passes, or a line of source to see its code.";
    byId("trail").replaceChildren(element("p", "quiet", hint));
    return;
  }
  const place = value.place ? ` ${placeName(value.place)}` : "";
  const list = element("ol", "");
  for (const { step, words, text } of events) {
    const name = withData(element("button", "", `${step.index || ""} ${step.name}`), "step", step.index);
    const item = list.appendChild(element("li", step === current ? "current" : "", name, " ", ...words));
    if (text) item.append(element("div", "code", coloured(text)));
  }
  const heading = element("h3", "", element("code", "", labelOf(value)), element("span", "quiet", place));
  byId("trail").replaceChildren(heading, list);
}
