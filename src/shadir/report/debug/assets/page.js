// Shows one step of the trace, and moves between steps.

// A loop over a buffer would list every element.
const MAX_VARIABLES = 300;

let current = 0;
const source = new SourcePane(place => go(findStepAround(current, step => step.place === place)));
// Steps count from 1 in the address and on the page, so that no address means the step to start at.
const address = new Address({}, ({ step }) => show(step ? clamp(step - 1, 0, steps.length - 1) : data.start));

// Back undoes a jump, but not each single step.
function go(index, { replace = false } = {}) {
  if (index === null) return;
  show(index);
  address.save({ step: index + 1 }, { replace });
}

const placeOfStep = index => (steps[index].place ? placeName(steps[index].place) : `step ${index + 1}`);

function jump(className, text, index) {
  const button = withData(element("button", `link ${className}`, text), "step", index);
  button.title = `Go to ${placeOfStep(index)}, step ${index + 1}`;
  return button;
}

function valueList(heading, list, { marksChanges = false } = {}) {
  if (!list.length) return [];
  const rows = list.slice(-MAX_VARIABLES).flatMap(({ name, text, isFlawed, madeAt }) => {
    const className = isFlawed ? "flawed" : "";
    const isEarlier = madeAt !== null && madeAt !== current;
    const value = isEarlier ? jump(className, text, madeAt) : element("span", className, text);
    return [element("dt", "", name), element("dd", marksChanges && madeAt === current ? "changed" : "", value)];
  });
  const cut = list.length > MAX_VARIABLES ? `: the last ${MAX_VARIABLES} of ${list.length}` : "";
  return [element("h3", "quiet", heading + cut), element("dl", "values", ...rows)];
}

function show(index) {
  current = index;
  const [step, stack, [locals, globals]] = [steps[index], stackAt(index), variablesAt(index)];
  // The button that has the focus may be replaced, and the keys must still reach the page.
  const panel = document.activeElement.closest("#stack, #effects, #variables");

  byId("position").value = `step ${(index + 1).toLocaleString("en")} of ${steps.length.toLocaleString("en")}`;
  byId("timeline").value = index;
  for (const button of document.querySelectorAll("[data-move]")) {
    button.setAttribute("aria-disabled", MOVES[button.dataset.move](index) === null);
  }

  source.mark("followed", [step.place]);
  source.mark("caller", stack.slice(1).map(each => steps[each].place).filter(place => place !== step.place));
  const spell = writes => writes.map(({ name, text }) => `${name} = ${text}`).join("; ");
  source.annotate([...writesUpTo(index)].map(([place, writes]) => [place, spell(writes)]));
  source.reveal(step.place);

  byId("stack").replaceChildren(...stack.map(each => {
    const name = steps[each].frame.name;
    const label = each === index ? element("code", "", name) : jump("", name, each);
    return element("li", "", label, element("span", "quiet", placeOfStep(each)));
  }));
  byId("line-name").textContent = `${step.frame.name}, ${placeOfStep(index)}`;
  byId("effects").replaceChildren(
    ...valueList("Gives", step.writes),
    ...valueList("Reads", step.reads),
    ...step.events.map(text => element("p", "event", text)),
  );
  byId("variables").replaceChildren(
    ...valueList(`In ${step.frame.name}`, locals, { marksChanges: true }),
    ...valueList("Global", globals, { marksChanges: true }),
  );
  panel?.querySelector("button")?.focus({ preventScroll: true });
}

const move = name => go(MOVES[name](current), { replace: name !== "flaw" });

document.addEventListener("click", event => {
  const { dataset } = event.target.closest("button") ?? { dataset: {} };
  if (dataset.move) move(dataset.move);
  else if (dataset.step && !endsSelecting(event)) go(Number(dataset.step));
});
byId("timeline").addEventListener("input", event => show(Number(event.target.value)));
byId("timeline").addEventListener("change", () => go(current, { replace: true }));

const KEYS = { ArrowRight: "forward", ArrowLeft: "back", j: "over", k: "backOver", o: "out", f: "flaw", g: "first", G: "last" };
const actions = Object.fromEntries(Object.entries(KEYS).map(([key, name]) => [key, () => move(name)]));
bindKeys(document, actions);
bindKeys(byId("timeline"), actions);

source.mark("ran", new Set(steps.map(step => step.place)));
address.load();
