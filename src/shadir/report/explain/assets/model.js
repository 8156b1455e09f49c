// The recording, unpacked from what page.py wrote. Nothing here touches the page.

const values = data.values.map(([names, born, died, origin, replacement, contents, place], number) => (
  { number, names, born, died: died ?? Infinity, origin, replacement, contents, place, derived: [] }
));
const valueNamed = new Map(values.flatMap(value => value.names.map(name => [name, value])));
// The values that each place in the source gave rise to.
const valuesAt = Map.groupBy(values.filter(value => value.place), value => value.place);
// What takes the place of a value is another, or the text of a constant.
const valueOrText = each => (typeof each === "number" ? values[each] : each);
for (const value of values) {
  value.origin = values[value.origin] ?? null;
  value.origin?.derived.push(value);
  value.contents = value.contents.map(valueOrText);
  value.replacement = valueOrText(value.replacement);
}

// A line is its text and the numbers of the values that it defines. Steps share their lines.
const steps = data.steps;
steps.forEach((step, index) => {
  step.index = index;
  step.lines = [];
  walkEdits(step, (kind, line) => kind !== "removed" && step.lines.push(line));
  step.graphs = new Map(step.graphs.map(number => data.graphs[number]).map(([owner, nodes, edges]) => [values[owner], { nodes, edges }]));
  step.changedFunctions = new Set(step.changedFunctions.map(number => values[number]));
});

const stepName = step => (step.index ? `${step.index} ${step.name}` : step.name);

// Which line of a step defines the value of this number.
function lineIndex(step, number) {
  step.lineIndices ??= new Map(step.lines.flatMap(([, defines], index) => defines.map(each => [each, index])));
  return step.lineIndices.get(number);
}

// Visits the lines of a step and those that it removed, in order, each with its depth.
function walkEdits(step, visit) {
  const before = steps[step.index - 1];
  const depthIn = (owner, index) => owner.depths.charCodeAt(index) - "A".charCodeAt(0);
  let old = 0, now = 0;
  for (const edit of step.edits) {
    if (Array.isArray(edit)) visit(before ? "added" : "kept", edit, depthIn(step, now++));
    for (let left = edit; left > 0; left--) visit("kept", before.lines[old++], depthIn(step, now++));
    for (let left = edit; left < 0; left++) visit("removed", before.lines[old], depthIn(before, old++));
  }
}

const isAlive = (value, step) => value.born <= step.index && step.index < value.died;

const hasCode = (place, step) => valuesAt.get(place).some(value => isAlive(value, step));

// The step, up to this one, that removed the last of the code of a place. Undefined if it has some, or never had.
function removerOf(place, step) {
  if (!valuesAt.has(place) || hasCode(place, step)) return undefined;
  return steps[valuesAt.get(place).reduce((last, { died }) => (died <= step.index ? Math.max(last, died) : last), -1)];
}

// What some values have become by a step, themselves included. Each maps to the one that it stands for.
function heirsOf(several, step) {
  const heirs = new Map(several.map(value => [value, value]));
  for (const [each, ancestor] of heirs) {
    const successors = each.died <= step.index ? [each.replacement, ...each.contents] : [];
    for (const heir of [...each.derived, ...successors]) {
      if (heir?.born <= step.index && !heirs.has(heir)) heirs.set(heir, ancestor);
    }
  }
  return heirs;
}

// What stands for a value in a step: itself, or what it came from, or what it went on to be.
function standIns(value, step) {
  while (value && value.born > step.index) value = value.origin;
  // Those that this very step removed still have a line in its difference.
  return [...heirsOf(value ? [value] : [], step).keys()].filter(each => each.died >= step.index);
}

// A value, all that was derived from it, and all that it came from. Unlike a replacement, these stand where it does.
function relativesOf(value) {
  const relatives = [value];
  for (const each of relatives) for (const child of each.derived) relatives.push(child);
  for (let each = value.origin; each; each = each.origin) relatives.push(each);
  return relatives;
}

// The values that a value came from, itself, and those that it went on to be, in that order.
function lineage(value) {
  const ancestors = [];
  for (let each = value.origin; each; each = each.origin) ancestors.unshift(each);
  const chain = new Set([...ancestors, value]);
  for (let each = value; (each = successor(each)) && !chain.has(each);) chain.add(each);
  return [...chain];
}

function successor(value) {
  if (value.died === Infinity) return null;
  const next = value.replacement ?? value.derived[0] ?? (value.contents.length === 1 ? value.contents[0] : null);
  return typeof next === "string" ? null : next;
}

// For each value, the steps that wrote its line, each with the text that it wrote.
const writings = values.map(() => []);
for (const step of steps) {
  for (const [text, defines] of step.edits.filter(Array.isArray)) {
    for (const number of defines) writings[number].push({ step, text });
  }
}

// A store or a loop has no name, and goes by its op.
function labelOf(value) {
  const text = writings[value.number].at(-1)?.text ?? "";
  return value.names.at(-1) ?? text.match(/(?:^|= )([A-Za-z][\w.]*)/)?.[1] ?? "instruction";
}
