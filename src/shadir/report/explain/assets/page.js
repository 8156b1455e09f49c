// What is being looked at, and the clicks and keys that change it.

const VIEWS = ["changes", "difference", "result"];
const PANELS = ["why", "trail", "flow", "figures"];

// Either a `value` is followed, or a `place` in the source, or nothing. `owner` is the function that the
// reader picked for the graph. `restore` sets every field, and the address holds every one.
const state = {};

const source = new SourcePane(place => follow({ place, panel: panelForFollowing() }));
const listing = new Listing(followInListing, () => finder.showCount());
const finder = new Finder(listing, find => change({ find }, { replace: true }));
const flow = new Flow(value => follow({ value, owner: flow.owner }));
const address = new Address(
  { view: VIEWS[0], panel: PANELS[0], value: "", line: "", find: "", function: "", compare: "0", enlarge: "0" },
  restore,
);

const panelForFollowing = () => (state.panel === "flow" ? "flow" : "trail");

// A name still fits after the shader has been edited and the page made again. Not every value has one.
const valueKey = value => value && (value.names[0] ?? value.number);
const valueOfKey = key => valueNamed.get(key) ?? (/^\d+$/.test(key) && values[key] || null);

function restore(fields) {
  const value = valueOfKey(fields.value);
  const old = { ...state };
  show({
    step: steps[clamp(fields.step, 0, steps.length - 1)],
    view: VIEWS.includes(fields.view) ? fields.view : VIEWS[0],
    panel: PANELS.includes(fields.panel) ? fields.panel : PANELS[0],
    value,
    place: !value && source.has(fields.line) ? fields.line : null,
    find: fields.find,
    owner: valueOfKey(fields.function),
    compares: fields.compare === "1",
    isEnlarged: fields.enlarge === "1",
  });
  if (state.value !== old.value || state.place !== old.place) revealFollowed();
}

function change(changes, options) {
  show(changes);
  const { step, view, panel, value, place, find, owner, compares, isEnlarged } = state;
  const fields = { view, panel, value: valueKey(value), line: place, find, function: valueKey(owner) };
  address.save({ step: step.index, ...fields, compare: Number(compares), enlarge: Number(isEnlarged) }, options);
}

// Brings up to date those parts of the page that depend on what has changed.
function show(changes) {
  const old = { ...state };
  const differs = (...names) => names.some(name => state[name] !== old[name]);
  const { step, view, panel, value, place } = Object.assign(state, changes);
  const chosen = chosenValues();
  if (differs("step")) showStep();
  if (differs("step", "view")) {
    markCurrent("#views button", "view", view);
    showTally();
    listing.show(step, view, chosen);
  } else if (differs("value", "place")) listing.choose(chosen);
  if (differs("step", "view", "find")) finder.search(state.find, step);
  if (differs("value", "place")) showFollowed();
  markCurrent("#trail li", "at", step.index);

  markCurrent("#panels button", "panel", panel);
  for (const id of PANELS) byId(id).hidden = id !== panel;
  document.body.classList.toggle("enlarged", state.isEnlarged);
  byId("enlarge").setAttribute("aria-pressed", state.isEnlarged);
  byId("compare").setAttribute("aria-pressed", state.compares);
  if (panel === "flow") flow.show(step, chosen, state.owner, state.compares);
}

function chosenValues() {
  if (state.value) return new Set(standIns(state.value, state.step));
  const isHere = value => value.born <= state.step.index && state.step.index <= value.died;
  return new Set(valuesAt.get(state.place)?.filter(isHere));
}

function showStep() {
  const { step } = state;
  const [list, button] = [byId("passes"), byId("passes").children[step.index]];
  markCurrent("#passes button, #plot .column", "step", step.index);
  // The list is one stop for Tab.
  for (const each of list.children) each.tabIndex = each === button ? 0 : -1;
  if (list.contains(document.activeElement)) button.focus({ preventScroll: true });
  scrollWithin(list, button, { centre: true });
  byId("step-name").textContent = step.name;
  byId("step-summary").textContent = byId("step-summary").title = button.title;
  const places = [...valuesAt.keys()];
  source.mark("live", places.filter(place => hasCode(place, step)));
  source.annotate(places.flatMap(place => {
    const remover = removerOf(place, step);
    return remover ? [[place, `removed by pass ${stepName(remover)}`]] : [];
  }));
}

function showTally() {
  const counts = { kept: 0, added: 0, removed: 0 };
  walkEdits(state.step, kind => counts[kind]++);
  const hasChanges = state.view !== "result" && counts.added + counts.removed > 0;
  const [added, removed] = [counts.added, counts.removed].map(count => count.toLocaleString("en"));
  const tally = [element("span", "better", `+${added}`), " ", element("span", "worse", `−${removed}`)];
  byId("tally").replaceChildren(...(hasChanges ? tally : [plural(state.step.lines.length, "line")]));
  byId("next-change").disabled = !hasChanges;
}

function showFollowed() {
  const { value, place } = state;
  const events = value ? eventsOf(value) : eventsAt(place);
  const touched = new Set(events.map(event => event.step.index));
  [...byId("passes").children].forEach((button, index) => button.classList.toggle("touches", touched.has(index)));
  source.mark("followed", [value?.place ?? place]);
  source.reveal(value?.place ?? place);
  showTrail(value, place, events);
}

function revealFollowed() {
  listing.revealChosen();
  if (state.panel === "flow") flow.revealFollowed();
}

function follow(changes) {
  change({ value: null, place: null, owner: null, ...changes });
  revealFollowed();
}

// The listing stays still, unless the value is followed already: then it goes to the definition.
function followInListing(value) {
  const isAgain = value === state.value;
  change({ value, place: null, owner: null, panel: panelForFollowing() });
  if (isAgain) listing.revealChosen();
  if (state.panel === "flow") flow.revealFollowed();
}

// A link goes to a step in which its value is to be seen. Reasons speak of the last.
function followLink(link) {
  const value = values[link.dataset.value];
  const index = link.closest("#why") ? steps.length - 1 : state.step.index;
  follow({ value, step: steps[clamp(index, value.born, value.died - 1)] });
}

const goBy = distance => change({ step: steps[clamp(state.step.index + distance, 0, steps.length - 1)] });

document.addEventListener("click", event => {
  const target = event.target.closest("[data-value], [data-place], [data-step], [data-view], [data-panel]");
  // The listing and the source see to their own clicks.
  if (!target?.isConnected || target.closest("#listing, #source") || (target.closest(".code") && endsSelecting(event))) return;
  const { value, place, step, view, panel } = target.dataset;
  if (value) followLink(target);
  else if (place) source.reveal(place);
  else if (step) change({ step: steps[step] });
  else change(view ? { view } : { panel });
});

byId("next-change").addEventListener("click", () => listing.seekChange(1));
byId("function").addEventListener("change", event => change({ owner: values[event.target.value] }));
byId("compare").addEventListener("click", () => change({ compares: !state.compares }));
byId("enlarge").addEventListener("click", () => change({ isEnlarged: !state.isEnlarged }));

bindKeys(byId("passes"), rowKeys(byId("passes"), goBy));
bindKeys(document, {
  ArrowLeft: () => goBy(-1),
  ArrowRight: () => goBy(1),
  n: () => listing.seekChange(1),
  p: () => listing.seekChange(-1),
  "/": () => {
    change({ isEnlarged: false });
    byId("find").focus();
    byId("find").select();
  },
  Escape: () => change(state.isEnlarged ? { isEnlarged: false } : { value: null, place: null }),
});

// The source opens at the first function, or failing that at the first code.
const inOwnFile = values.filter(value => value.place && partsOfPlace(value.place)[0] === 0);
source.reveal((inOwnFile.find(value => steps[0].graphs.has(value)) ?? inOwnFile[0])?.place);
address.load();
