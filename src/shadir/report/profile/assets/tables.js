// The figures and the tables. results.py describes the rows, and wording.py spells numbers likewise.

// Below this share of active lanes, a figure is marked.
const MOSTLY_IDLE = 0.5;
const MAX_ROWS = 2000;

const texts = new Map(data.files.flatMap(({ lines }, file) => lines.map(([line, text]) => [`${file}:${line}`, text])));
const isMeasured = data.invocations !== null;

function spell(number) {
  if (number === null) return "";
  const digits = number >= 999.95 || !number ? 0 : number < 0.995 ? 2 : 1;
  return number.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" });
}

function percent(share) {
  if (share === null) return "";
  const exact = Math.round(share * 1e9) / 1e7;
  return `${exact === 0 || exact === 100 ? exact : clamp(Math.round(exact), 1, 99)}%`;
}

const shareOf = cost => `${((100 * cost) / data.cost).toFixed(1)}%`;
const whereIs = row => (row.place ? placeName(row.place, 24) : "no line");
const codeOf = row => texts.get(row.place)?.trim() || `in ${row.function}`;

// A bar behind text, which is strong up to `own` and faint up to `all`. Both are shares of `whole`.
function meter(tag, text, own, all, whole) {
  const made = element(tag, "figure meter", text);
  made.style.setProperty("--own", `${(100 * own) / whole}%`);
  made.style.setProperty("--all", `${(100 * all) / whole}%`);
  return made;
}

const activeCell = (tag, share) => element(tag, `figure active ${share < MOSTLY_IDLE ? "worse" : "quiet"}`, percent(share));

// A column has a heading, a `cell` for each row, and if it is a figure the `field` to sort by.
const figure = (heading, field, text) => ({ heading, field, cell: row => element("td", "figure", text(row[field])) });
const words = (heading, text, className = "") => ({ heading, cell: row => element("td", className, text(row)) });
const share = field => ({ heading: "share", field, cell: row => meter("td", shareOf(row[field]), row[field], 0, data.cost) });
const ACTIVE = isMeasured ? [{ heading: "active", field: "active", cell: row => activeCell("td", row.active) }] : [];
const SOURCE = [words("at", whereIs, "quiet"), words("source", codeOf, "code")];

const COLUMNS = {
  lines: [figure("self", "self_cost", spell), share("self_cost"), figure("inclusive", "inclusive", spell), ...ACTIVE, ...SOURCE],
  functions: [
    ...[figure("inclusive", "inclusive", spell), share("inclusive"), figure("self", "self_cost", spell), ...ACTIVE],
    ...[words("function", row => row.function, "code"), words("at", row => (row.place ? whereIs(row) : ""), "quiet")],
  ],
  branches: [
    ...[figure("controls", "inclusive", spell), ...ACTIVE, ...(isMeasured ? [figure("divergent", "divergent", percent)] : [])],
    ...[figure("iterations", "iterations", spell), words("branch", row => row.kind), ...SOURCE],
  ],
};

// The indices of a table's rows. The worst comes first: the highest cost, or the fewest active lanes.
function sortedRows(name, field) {
  const [rows, sign] = [data[name], field === "active" ? 1 : -1];
  const indices = [...rows.keys()];
  return indices.sort((a, b) => sign * (rows[a][field] - rows[b][field])).slice(0, MAX_ROWS);
}

function table(headings, rows) {
  return element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...rows));
}

function mainTable(name, sort, indices) {
  const columns = COLUMNS[name];
  const sorted = columns.find(({ field }) => field === sort);
  const headings = columns.map(column => {
    if (!column.field) return element("th", "", column.heading);
    const heading = element("th", "figure", withData(element("button", "", column.heading), "sort", column.field));
    if (column === sorted) heading.setAttribute("aria-sort", sort === "active" ? "ascending" : "descending");
    return heading;
  });
  const rows = indices.map(index => withData(element("tr", "", ...columns.map(({ cell }) => cell(data[name][index]))), "row", index));
  const made = table(headings, rows);
  const cut = data[name].length - rows.length;
  if (cut) made.createTFoot().append(element("tr", "", Object.assign(element("td", "quiet", `and ${plural(cut, "more row")}`), { colSpan: columns.length })));
  return made;
}

function swatch(kind) {
  const made = element("span", "swatch");
  made.style.setProperty("--hue", (255 + 131 * Object.keys(data.kinds).indexOf(kind)) % 360);
  return made;
}

function workTable(work) {
  const headings = [element("th", "figure", "cost"), element("th", "figure", "count"), element("th", "", "kind of work")];
  return table(headings, work.map(({ kind, count, cost }) => element(
    "tr", "", element("td", "figure", spell(cost)), element("td", "figure", spell(count)), element("td", "", swatch(kind), data.kinds[kind]),
  )));
}

// Each of `links` is a cost, its text, and the table and row to go to.
function linkTable(heading, links) {
  if (!links.length) return [];
  return [table([element("th", "figure", "cost"), element("th", "", heading)], links.map(([cost, text, state]) => element(
    "tr", "", element("td", "figure", spell(cost)), element("td", "", withData(element("button", "link", text), "go", JSON.stringify(state))),
  )))];
}
