// The picture of one function's graph. cfg_layout.py has placed its nodes and chosen the tracks of its edges.

const CELL = { width: 184, height: 56 };
const NODE = { width: 146, height: 34, letters: 21 };
const BADGES = { changed: "~", added: "+", removed: "−" };

class GraphView {
  // `follow` is called with the first value of a block that is clicked, or on which Enter is pressed.
  constructor(figure, follow) {
    Object.assign(this, { figure, box: figure.querySelector(".scroll"), blocks: [], shapes: [], cursor: -1 });
    this.box.addEventListener("click", event => {
      const index = this.shapes.indexOf(event.target.closest(".node"));
      if (index < 0) return;
      this.setCursor(index);
      follow(this.blocks[index].first);
    });
    onTabInto(this.box, () => this.moveCursor(0));
    bindKeys(this.box, {
      ...rowKeys(this.box, distance => this.moveCursor(distance), { page: 5 }),
      Enter: () => this.cursor >= 0 && follow(this.blocks[this.cursor].first),
    });
  }

  // `blocks` are those of `blocksOf`, each with its `change`. The box stays scrolled as it was.
  draw(caption, blocks, edges) {
    const extent = axis => blocks.reduce((most, block) => Math.max(most, block[axis] + 1), 1);
    const first = this.blocks[this.cursor]?.first;
    this.blocks = blocks;
    this.size = { width: extent("column") * CELL.width + 8, height: extent("row") * CELL.height };
    this.picture = shape("svg", { viewBox: `0 0 ${this.size.width} ${this.size.height}` });
    for (const edge of edges) this.picture.append(edgeShape(blocks, edge));
    this.shapes = blocks.map((block, index) => this.picture.appendChild(nodeShape(block, `${this.figure.id}-${index}`)));
    this.setScale(this.scale ?? 1);
    this.figure.querySelector("figcaption").textContent = caption;
    this.box.replaceChildren(blocks.length ? this.picture : element("p", "quiet", "The function does not exist here."));
    this.setCursor(blocks.findIndex(block => block.first === first));
  }

  setScale(scale) {
    this.scale = scale;
    this.picture.setAttribute("width", Math.floor(this.size.width * scale));
    this.picture.setAttribute("height", Math.floor(this.size.height * scale));
  }

  // What is in the middle of the view stays there, or at the top if the view starts there.
  zoom(scale) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.box;
    const ratio = scale / this.scale;
    const middle = scrollLeft + Math.min(clientWidth, this.size.width * this.scale) / 2;
    this.setScale(scale);
    this.box.scrollTo(middle * ratio - clientWidth / 2, scrollTop && (scrollTop + clientHeight / 2) * ratio - clientHeight / 2);
  }

  // The scale at which the picture fills the box along one side, "width" or "height".
  scaleToFit(side) {
    const margin = 24;
    return Math.max(this.box.getBoundingClientRect()[side] - margin, 1) / this.size[side];
  }

  // Scrolls so that the topmost block in sight that both pictures have is at one height in both.
  alignWith(other) {
    const blockOf = new Map(this.blocks.flatMap(block => block.members.map(value => [value, block])));
    const twinOf = block => blockOf.get(block.members.find(value => blockOf.has(value)));
    const below = other.blocks.filter(block => yOf(block.row + 1) * this.scale > other.box.scrollTop);
    const anchor = below.sort((a, b) => a.row - b.row).find(twinOf);
    const shift = anchor && other.box.scrollTop ? (twinOf(anchor).row - anchor.row) * CELL.height * this.scale : 0;
    this.box.scrollTo(other.box.scrollLeft, other.box.scrollTop + shift);
    this.alignedAt = this.position();
  }

  position() {
    return `${this.box.scrollLeft} ${this.box.scrollTop}`;
  }

  mark(chosen) {
    this.blocks.forEach((block, index) => this.shapes[index].classList.toggle("followed", block.holds(chosen)));
  }

  showsFollowed() {
    return this.shapes.some(each => each.classList.contains("followed") && this.isInSight(each));
  }

  revealFollowed() {
    const followed = this.box.querySelector(".followed");
    if (followed && !this.showsFollowed()) scrollWithin(this.box, followed, { centre: true });
  }

  // Goes to the next block that the pass changed, or the one before, round the ends.
  seekChange(direction) {
    const [count, start] = [this.blocks.length, this.here()];
    const nearest = start === this.cursor || direction < 0 ? 1 : 0;
    for (let distance = nearest; distance < nearest + count; distance++) {
      const index = (start + direction * distance + count) % count;
      if (!this.blocks[index].change) continue;
      this.setCursor(index);
      return scrollWithin(this.box, this.shapes[index], { centre: true });
    }
  }

  isInSight(node) {
    const [outer, inner] = [this.box.getBoundingClientRect(), node.getBoundingClientRect()];
    return inner.bottom > outer.top && inner.top < outer.bottom && inner.right > outer.left && inner.left < outer.right;
  }

  // The cursor if it is in sight, or else the first block that is.
  here() {
    if (this.cursor >= 0 && this.isInSight(this.shapes[this.cursor])) return this.cursor;
    return Math.max(this.shapes.findIndex(each => this.isInSight(each)), 0);
  }

  setCursor(index) {
    this.box.querySelector(".cursor")?.classList.remove("cursor");
    this.cursor = index;
    this.shapes[index]?.classList.add("cursor");
    this.box.setAttribute("aria-activedescendant", this.shapes[index]?.id ?? "");
  }

  moveCursor(distance) {
    if (!this.blocks.length) return;
    const start = this.here();
    this.setCursor(clamp(start === this.cursor || Math.abs(distance) > 1 ? start + distance : start, 0, this.blocks.length - 1));
    scrollWithin(this.box, this.shapes[this.cursor]);
  }
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const xOf = column => Math.round((column + 0.5) * CELL.width) + 4;
const yOf = row => row * CELL.height + 8;

function nodeShape({ column, row, size, title, end, place, change }, id) {
  const listed = (...parts) => parts.filter(Boolean).join(" · ");
  const about = listed(title, size && plural(size, "op"), place && placeName(place)) || (end ? "" : "empty");
  // The place says more than the count, if there is not room for both.
  const shortPlace = place && placeName(place, Math.max(NODE.letters - title.length - 3, 4));
  const brief = about.length > NODE.letters + 7 ? listed(title, shortPlace) : about;
  const made = shape(
    "g", { id, role: "option", class: `node ${change}`, transform: `translate(${xOf(column)} ${yOf(row)})` },
    shape("title", {}, [about, end, change && `${change} by the pass`].filter(Boolean).join("\n")),
    shape("rect", { x: -NODE.width / 2, width: NODE.width, height: NODE.height, rx: 6 }),
    shape("text", { class: "about", y: end ? 14 : 21 }, clipped(brief, NODE.letters + 7)),
    shape("text", { y: about ? 28 : 21 }, clipped(end, NODE.letters)),
  );
  if (change) {
    const badge = [shape("circle", { r: 7 }), shape("text", { y: 4 }, BADGES[change])];
    made.append(shape("g", { class: "badge", transform: `translate(${-NODE.width / 2} 1)` }, ...badge));
  }
  return made;
}

// An edge leaves by the gap under its source, runs along its track, and enters by the gap over its target.
function edgeShape(blocks, [from, to, track, kind]) {
  const [source, target] = [blocks[from], blocks[to]];
  const gap = CELL.height - NODE.height;
  const isNext = target.row === source.row + 1;
  const aside = block => Math.sign((isNext ? target.column : track) - block.column) * NODE.width / 4;
  const [startX, startY] = [xOf(source.column) + aside(source), yOf(source.row) + NODE.height];
  const [endX, endY] = [xOf(target.column) + (isNext ? 0 : aside(target)), yOf(target.row)];
  const between = isNext ? "" : `H${xOf(track)}V${endY - gap * 0.45}`;
  const path = `M${startX} ${startY}v${gap * 0.35}${between}H${endX}V${endY}m-3 -5l3 5l3 -5`;
  return shape("path", { class: `edge ${kind}`, d: path });
}
