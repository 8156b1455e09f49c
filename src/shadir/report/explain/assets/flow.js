// Draws the graph of one function. cfg_layout.py has placed its nodes and chosen the tracks of its edges.

const CELL = { width: 184, height: 56 };
const NODE = { width: 146, height: 34, letters: 21 };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const xOf = column => Math.round((column + 0.5) * CELL.width) + 4;
const yOf = row => row * CELL.height + 4;
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

class Flow {
  constructor() {
    this.box = byId("flow");
    this.menu = byId("function");
    this.menu.addEventListener("change", () => this.draw());
  }

  // Shows the function that holds what is chosen, or else the same one as before.
  show(step, chosen) {
    this.places = new Map(step.lines.flatMap(([, defines], index) => defines.map(number => [number, index])));
    this.chosenPlaces = [...chosen].map(value => this.places.get(value.number));
    this.graphs = step.graphs.map(number => data.graphs[number]);
    const before = this.menu.value;
    this.menu.replaceChildren(...this.graphs.map(([owner]) => new Option(labelOf(values[owner]), owner)));
    const holder = this.graphs.find(([, nodes]) => nodes.some(node => this.holdsChosen(node)));
    this.menu.value = holder?.[0] ?? before;
    if (this.menu.selectedIndex < 0) this.menu.selectedIndex = 0;
    this.draw();
  }

  holdsChosen([, , first, last]) {
    return this.chosenPlaces.some(place => this.places.get(first) <= place && place <= this.places.get(last));
  }

  draw() {
    const graph = this.graphs[this.menu.selectedIndex];
    const [, nodes, edges] = graph ?? [null, [], []];
    if (graph !== this.drawn) {
      const extent = axis => nodes.reduce((most, node) => Math.max(most, node[axis] + 1), 0);
      const picture = shape("svg", { width: extent(0) * CELL.width + 8, height: extent(1) * CELL.height });
      for (const edge of edges) picture.append(edgeShape(nodes, edge));
      this.shapes = nodes.map(node => picture.appendChild(nodeShape(node)));
      const legend = element("div", "", ...["true", "false", "back"].map(kind => element("span", `edge ${kind}`, `— ${kind}`)));
      legend.id = "legend";
      this.box.replaceChildren(legend, picture);
      this.drawn = graph;
    }
    nodes.forEach((node, index) => this.shapes[index].classList.toggle("followed", this.holdsChosen(node)));
    this.box.querySelector(".followed")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function nodeShape([column, row, first, , size, title, end]) {
  const about = [title, size && plural(size, "op"), values[first].place && placeName(values[first].place)].filter(Boolean).join(" · ");
  return shape(
    "g", { class: "node", "data-value": first, transform: `translate(${xOf(column)} ${yOf(row)})` },
    shape("title", {}, `${about}\n${end}`),
    shape("rect", { x: -NODE.width / 2, width: NODE.width, height: NODE.height, rx: 6 }),
    shape("text", { class: "about", y: end ? 14 : 21 }, clipped(about, NODE.letters + 6)),
    shape("text", { y: about ? 28 : 21 }, clipped(end, NODE.letters)),
  );
}

// An edge leaves by the gap under its source, runs along its track, and enters by the gap over its target.
function edgeShape(nodes, [from, to, track, kind]) {
  const [source, target] = [nodes[from], nodes[to]];
  const gap = CELL.height - NODE.height;
  const isNext = target[1] === source[1] + 1;
  const aside = node => Math.sign((isNext ? target[0] : track) - node[0]) * NODE.width / 4;
  const [startX, startY] = [xOf(source[0]) + aside(source), yOf(source[1]) + NODE.height];
  const [endX, endY] = [xOf(target[0]) + (isNext ? 0 : aside(target)), yOf(target[1])];
  const between = isNext ? "" : `H${xOf(track)}V${endY - gap * 0.45}`;
  const path = `M${startX} ${startY}v${gap * 0.35}${between}H${endX}V${endY}m-3 -5l3 5l3 -5`;
  return shape("path", { class: `edge ${kind}`, d: path });
}
