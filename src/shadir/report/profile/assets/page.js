// Shows the chosen row of a table, in the source and in detail.

const hasLines = data.lines.some(row => row.place);
const DEFAULTS = { table: hasLines ? "lines" : "functions", sort: "", view: "paid" };
// `step` is the index of the chosen row in the table's data.
let state = {};
let indices = [];

const source = new SourcePane(place => {
  const step = data.lines.findIndex(row => row.place === place);
  if (step >= 0) go({ table: "lines", step });
});
const address = new Address(DEFAULTS, show);

function go(changes, options) {
  const sort = changes.table && changes.table !== state.table ? "" : state.sort;
  show({ ...state, sort, ...changes });
  address.save(state, options);
}

function show(wanted) {
  const table = Object.hasOwn(COLUMNS, wanted.table) ? wanted.table : DEFAULTS.table;
  const sort = COLUMNS[table].some(({ field }) => field === wanted.sort) ? wanted.sort : "";
  if (table !== state.table || sort !== state.sort) {
    const field = sort || COLUMNS[table][0].field;
    indices = sortedRows(table, field);
    byId("rows").replaceChildren(mainTable(table, field, indices));
    markCurrent("[data-table]", "table", table);
  }
  const step = clamp(wanted.step, 0, data[table].length - 1);
  const isNewRow = table !== state.table || step !== state.step;
  state = { table, sort, step, view: VIEWS.includes(wanted.view) ? wanted.view : DEFAULTS.view };
  showView(state.view);
  markCurrent("[data-row]", "row", step);
  const current = document.querySelector("[data-row].current");
  if (current) scrollWithin(byId("rows"), current, { centre: true });
  if (isNewRow) showRow(data[table][step]);
}

function showRow(row) {
  byId("chosen").hidden = !row;
  source.mark("followed", row ? [row.place] : []);
  if (!row) return;
  source.reveal(row.place);
  const isFunction = state.table === "functions";
  byId("chosen-name").textContent = isFunction ? row.function : `${row.function}, ${whereIs(row)}`;
  byId("chosen-cost").textContent = `${spell(row.inclusive)} inclusive, ${shareOf(row.inclusive)} of all`;
  byId("details").replaceChildren(...(row.work ? [workTable(row.work), ...callTables(row, isFunction)] : [element("p", "", describeBranch(row))]));
}

function callTables(row, isFunction) {
  const isHere = each => each.function === row.function && (isFunction || each.place === row.place);
  const callees = data.functions.flatMap((callee, step) => {
    const cost = callee.callers.filter(isHere).reduce((sum, caller) => sum + caller.cost, 0);
    return cost ? [[cost, callee.function, { table: "functions", step }]] : [];
  });
  const callers = (row.callers ?? []).map(caller => {
    const step = data.lines.findIndex(line => line.function === caller.function && line.place === caller.place);
    return [caller.cost, `${caller.function}, ${whereIs(caller)}`, { table: "lines", step }];
  });
  return [...linkTable("calls", callees), ...linkTable("called from", callers)];
}

function describeBranch({ kind, active, divergent, iterations }) {
  const parting = kind === "loop" ? "left it at different times" : "went different ways";
  return [
    iterations !== null && `An invocation ${isMeasured ? "finished" : "is taken to finish"} ${spell(iterations)} iterations on average.`,
    divergent !== null && `In ${percent(divergent)} of the subgroups that reached this ${kind}, lanes ${parting}.`,
    active !== null && `Of the lanes that paid for the code that it controls, ${percent(active)} were active.`,
    !isMeasured && "Run the shader to see how it diverges.",
  ].filter(Boolean).join(" ");
}

// Several functions may share a line. One of them may call another, so inclusive costs do not add up.
function fillGutters() {
  const byPlace = Map.groupBy(data.lines.filter(row => source.has(row.place)), row => row.place);
  const highest = data.lines.reduce((most, row) => Math.max(most, row.self_cost), 0);
  for (const [place, rows] of byPlace) {
    const own = rows.reduce((sum, row) => sum + row.self_cost, 0);
    const widest = rows.reduce((a, b) => (b.inclusive > a.inclusive ? b : a));
    const all = Math.max(own, widest.inclusive);
    const gutter = element("span", "gutter", meter("span", spell(all), own, all, highest));
    if (isMeasured) gutter.append(activeCell("span", widest.active));
    gutter.title = `self ${spell(own)}, inclusive ${spell(all)}${isMeasured ? `, ${percent(widest.active)} of lanes active` : ""}`;
    source.lines.get(place).prepend(gutter);
  }
  byId("source-lines").classList.toggle("measured", isMeasured);
}

function fillKinds() {
  for (const { kind, cost } of data.work) {
    const part = byId("kinds").appendChild(Object.assign(swatch(kind), { className: "", title: data.kinds[kind] }));
    part.style.flexGrow = cost / data.cost;
    byId("kind-names").append(element("span", "", swatch(kind), `${data.kinds[kind]} ${shareOf(cost)}`));
  }
}

function moveRow(distance) {
  const at = clamp(indices.indexOf(state.step) + distance, 0, indices.length - 1);
  if (indices.length) go({ step: indices[at] }, { replace: true });
}

document.addEventListener("click", event => {
  const { dataset } = event.target.closest("button, [data-row]") ?? { dataset: {} };
  if (dataset.table) go({ table: dataset.table, step: 0 });
  else if (dataset.view) go({ view: dataset.view }, { replace: true });
  else if (dataset.sort) go({ sort: dataset.sort, step: sortedRows(state.table, dataset.sort)[0] ?? 0 });
  else if (dataset.go) go(JSON.parse(dataset.go));
  else if (dataset.row && !endsSelecting(event)) go({ step: Number(dataset.row) });
});
bindKeys(byId("rows"), rowKeys(byId("rows"), moveRow));
bindKeys(document, {
  j: () => moveRow(1),
  k: () => moveRow(-1),
  l: () => go({ table: "lines", step: 0 }),
  f: () => go({ table: "functions", step: 0 }),
  b: () => go({ table: "branches", step: 0 }),
  v: () => go({ view: VIEWS[(VIEWS.indexOf(state.view) + 1) % VIEWS.length] }, { replace: true }),
});

fillKinds();
fillGutters();
address.load();
