// The trace, and the questions that the page asks of it. A step is one run of a source line.

const values = data.values.map(([name, text, isFlawed, madeAt]) => ({ name, text, isFlawed, madeAt }));
const frames = data.frames.map(([name, depth, calledAt]) => ({ name, depth, calledAt }));
const steps = data.steps.map(([place, frame, reads, writes, events, updates]) => ({
  place,
  frame: frames[frame],
  reads: reads.map(number => values[number]),
  writes: writes.map(number => values[number]),
  events,
  updates: updates.map(([root, isLocal, number]) => ({ root, isLocal, value: values[number] })),
}));

// The nearest step in a direction that passes a test, or null.
function findStep(from, direction, test) {
  for (let index = from + direction; steps[index]; index += direction) if (test(steps[index])) return index;
  return null;
}

const findStepAround = (from, test) => findStep(from, 1, test) ?? findStep(-1, 1, test);

// Where each way of stepping leads from a step, or null.
const MOVES = {
  first: () => 0,
  last: () => steps.length - 1,
  back: from => findStep(from, -1, () => true),
  forward: from => findStep(from, 1, () => true),
  backOver: from => findStep(from, -1, step => step.frame.depth <= steps[from].frame.depth),
  over: from => findStep(from, 1, step => step.frame.depth <= steps[from].frame.depth),
  out: from => findStep(from, 1, step => step.frame.depth < steps[from].frame.depth),
  flaw: from => findStepAround(from, step => step.writes.some(value => value.isFlawed)),
};

// A step, and then the step of each call that led to it.
function stackAt(index) {
  const stack = [index];
  for (let frame = steps[index].frame; frame.depth; frame = steps[frame.calledAt].frame) stack.push(frame.calledAt);
  return stack;
}

// What the variables hold once a step has run: those of its function, and the global ones.
function variablesAt(index) {
  const [locals, globals] = [new Map(), new Map()];
  for (const step of steps.slice(0, index + 1)) {
    for (const { root, isLocal, value } of step.updates) {
      if (isLocal && step.frame !== steps[index].frame) continue;
      const scope = isLocal ? locals : globals;
      if (!scope.has(root)) scope.set(root, new Map());
      // A large variable is listed by its parts, which a write to the whole replaces.
      if (!/[.[]/.test(value.name) && (isLocal || value.madeAt !== null)) dropParts(scope.get(root), value.name);
      scope.get(root).set(value.name, value);
    }
  }
  return [locals, globals].map(scope => [...scope.values()].flatMap(parts => [...parts.values()]));
}

function dropParts(parts, whole) {
  for (const name of parts.keys()) if (name.startsWith(`${whole}.`) || name.startsWith(`${whole}[`)) parts.delete(name);
}

// For each line that this run of the function has passed, what it last wrote.
function writesUpTo(index) {
  const own = steps.slice(0, index + 1).filter(step => step.frame === steps[index].frame && step.writes.length);
  return new Map(own.map(step => [step.place, step.writes]));
}
