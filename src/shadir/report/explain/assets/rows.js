// A scrolling box of rows of one height. Only those near the view are in the document, so their number
// does not matter. They come and go in chunks, and a chunk that holds the selection or the focus stays.

const CHUNK_ROWS = 16;

class RowWindow {
  // `make` gives the element of a row, and `paint` brings its marks up to date.
  constructor(box, make, paint) {
    Object.assign(this, { box, make, paint, rows: [], chunks: [], drawn: new Set() });
    this.sheet = box.appendChild(element("div", "sheet"));
    box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(box);
    // A selection may span rows that were never in sight.
    document.addEventListener("copy", () => this.chunks.forEach((chunk, index) => isSelected(chunk) && this.fill(index)));
  }

  // Nothing is drawn until `draw`, so that the box can be scrolled first.
  setRows(rows) {
    if (this.sheet.contains(document.activeElement)) this.box.focus({ preventScroll: true });
    this.rows = rows;
    this.drawn.clear();
    this.sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.sheet.replaceChildren();
    this.chunks = Array.from({ length: Math.ceil(rows.length / CHUNK_ROWS) }, (_, index) => {
      const chunk = this.sheet.appendChild(element("div", ""));
      chunk.style.height = `${this.rowsOfChunk(index).length * ROW_HEIGHT}px`;
      return chunk;
    });
  }

  draw() {
    const chunkAt = y => Math.floor(y / ROW_HEIGHT / CHUNK_ROWS);
    const first = Math.max(chunkAt(this.box.scrollTop) - 1, 0);
    const last = Math.min(chunkAt(this.box.scrollTop + this.box.clientHeight) + 1, this.chunks.length - 1);
    for (const index of this.drawn) {
      const chunk = this.chunks[index];
      if ((first <= index && index <= last) || isSelected(chunk) || chunk.contains(document.activeElement)) continue;
      chunk.replaceChildren();
      this.drawn.delete(index);
    }
    for (let index = first; index <= last; index++) this.fill(index);
  }

  repaint() {
    for (const index of this.drawn) this.paintChunk(index);
  }

  // The row that an element is part of.
  rowAt(target) {
    return this.rows[target.closest("[data-row]")?.dataset.row];
  }

  rowsOfChunk(index) {
    return this.rows.slice(index * CHUNK_ROWS, (index + 1) * CHUNK_ROWS);
  }

  fill(index) {
    if (this.drawn.has(index)) return;
    this.drawn.add(index);
    this.chunks[index].append(...this.rowsOfChunk(index).map((row, at) => withData(this.make(row), "row", index * CHUNK_ROWS + at)));
    this.paintChunk(index);
  }

  paintChunk(index) {
    for (const made of this.chunks[index].children) this.paint(made, this.rows[made.dataset.row]);
  }
}

const isSelected = node => !getSelection().isCollapsed && getSelection().containsNode(node, true);
