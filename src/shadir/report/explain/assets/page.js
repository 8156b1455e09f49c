// What is being looked at, and the clicks and keys that change it.

const listing = new Listing();
const flow = new Flow();
// Either a `value` is followed, or a `place` in the source, or nothing.
const state = { step: null, view: "changes", panel: "why", value: null, events: [], place: null };

const source = new SourcePane(place => {
  follow(null, place);
  listing.revealChosen();
});
const address = new Address({}, ({ step }) => goTo(step));

function chosenValues() {
  if (state.value) return new Set(standIns(state.value, state.step));
  const isHere = value => value.born <= state.step.index && state.step.index <= value.died;
  return new Set(values.filter(value => state.place && isHere(value) && value.place === state.place));
}

function goTo(index) {
  const step = state.step = steps[Math.min(Math.max(index, 0), steps.length - 1)];
  const button = byId("passes").children[step.index];
  markCurrent("#passes button, #plot .column", "step", step.index);
  button.scrollIntoView({ block: "nearest" });
  byId("step-name").textContent = step.name;
  byId("step-summary").textContent = button.title;
  source.mark("live", values.filter(value => isAlive(value, step)).map(value => value.place));
  showView(state.view);
  address.save({ step: step.index });
}

function showView(view) {
  markCurrent("#views button", "view", state.view = view);
  listing.show(state.step, view);
  const [added, removed] = [listing.rowsOf("added").length, listing.rowsOf("removed").length];
  const tally = [element("span", "better", `+${added}`), " ", element("span", "worse", `−${removed}`)];
  byId("tally").replaceChildren(...(added + removed ? tally : [plural(state.step.lines.length, "line")]));
  byId("next-change").hidden = !(added + removed);
  showChosen();
  if (view === "difference" && !listing.chosen.size) listing.seekChange(1);
  listing.revealChosen();
}

function showPanel(panel) {
  markCurrent("#panels button", "panel", state.panel = panel);
  for (const each of document.querySelectorAll(".panel")) each.hidden = each.id !== panel;
  byId("function").hidden = panel !== "flow";
  if (panel === "flow") flow.show(state.step, listing.chosen);
  if (panel === "trail") showTrail(state.value, state.events, state.step);
}

function showChosen() {
  listing.choose(chosenValues());
  showPanel(state.panel);
}

function follow(value, place) {
  Object.assign(state, { value, place, events: value ? eventsOf(value) : [] });
  const touched = new Set(state.events.map(event => event.step.index));
  [...byId("passes").children].forEach((button, index) => button.classList.toggle("touches", touched.has(index)));
  source.mark("followed", [value?.place ?? place]);
  source.reveal(value?.place);
  showChosen();
}

// In the IR the page stays still. A link from elsewhere goes to where the value is to be seen.
function clickValue(value, target) {
  const isInListing = target.closest("#listing") !== null;
  const isReason = target.closest("#why") !== null;
  if (isInListing && state.panel !== "flow") state.panel = "trail";
  follow(value, null);
  if (isReason) goTo(steps.length - 1);
  else if (!isInListing && !isAlive(value, state.step)) goTo(Math.min(Math.max(state.step.index, value.born), value.died - 1));
  else if (!isInListing) listing.revealChosen();
}

function find(direction) {
  const wanted = byId("find").value.toLowerCase();
  const isFound = !wanted || listing.seek(row => row.text.toLowerCase().includes(wanted), direction);
  byId("find").classList.toggle("missing", !isFound);
}

document.addEventListener("click", event => {
  const target = event.target.closest("[data-value], [data-step], [data-view], [data-panel]");
  // A click that ends the selecting of text is not meant for us.
  if (!target || (target.closest(".code") && !getSelection().isCollapsed)) return;
  const { value, step, view, panel } = target.dataset;
  if (value) clickValue(values[value], target);
  else if (step) goTo(Number(step));
  else if (view) showView(view);
  else if (panel) showPanel(panel);
});

const KEYS = new Map([
  ["ArrowLeft", () => goTo(state.step.index - 1)],
  ["ArrowRight", () => goTo(state.step.index + 1)],
  ["n", () => listing.seekChange(1)],
  ["p", () => listing.seekChange(-1)],
  ["/", () => byId("find").select()],
  ["Escape", () => follow(null, null)],
]);

document.addEventListener("keydown", event => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (KEYS.has(event.key)) {
    event.preventDefault();
    KEYS.get(event.key)();
  }
});

byId("next-change").addEventListener("click", () => listing.seekChange(1));
byId("find").addEventListener("input", () => {
  listing.cursor = null;
  find(1);
});
byId("find").addEventListener("keydown", event => {
  if (event.key === "Enter") find(event.shiftKey ? -1 : 1);
  if (event.key === "Escape") byId("listing").focus();
});

address.load();
source.reveal(values.find(value => value.place && value.names[0]?.startsWith("@"))?.place);
