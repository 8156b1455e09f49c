// The IR of one step. Only the rows in sight are in the document, so its length does not matter.

const CONTEXT_ROWS = 3;
const SPARE_ROWS = 20;
const SIGNS = { kept: "", added: "+", removed: "−" };

class Listing {
  constructor() {
    this.box = byId("listing");
    this.chosen = new Set();
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("click", event => this.unfold(event.target.dataset.fold));
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  show(step, view) {
    this.all = [];
    walkEdits(step, (kind, [text, defines], depth) => {
      if (kind !== "removed" || view !== "result") {
        this.all.push({ kind: view === "result" ? "kept" : kind, text, defines, depth, twin: null });
      }
    });
    const removed = new Map(this.rowsOf("removed").map(row => [row.defines[0], row]));
    for (const row of this.rowsOf("added")) {
      const old = row.defines.length && removed.get(row.defines[0]);
      if (old) [old.twin, row.twin] = [row.text, old.text];
    }
    const folds = view === "changes" && this.all.some(row => row.kind !== "kept");
    for (const row of this.all) row.isOpen = !folds;
    this.openAround(row => row.kind !== "kept");
    this.cursor = null;
    this.box.scrollTo(0, 0);
  }

  rowsOf(kind) {
    return this.all.filter(row => row.kind === kind);
  }

  choose(chosen) {
    this.chosen = chosen;
    this.openAround(row => this.isFollowed(row));
  }

  isFollowed(row) {
    return row.defines.some(number => this.chosen.has(values[number]));
  }

  // Rows that are not open fold into one for each run, unless it is short. What stood at the top stays there.
  openAround(test) {
    const top = this.rows?.[Math.ceil(this.box.scrollTop / ROW_HEIGHT)];
    const oldIndex = this.rows?.indexOf(top);
    this.all.forEach((row, index) => {
      if (!test(row)) return;
      const near = this.all.slice(Math.max(index - CONTEXT_ROWS, 0), index + CONTEXT_ROWS + 1);
      for (const each of near) each.isOpen = true;
    });
    const rows = [];
    for (const row of this.all) {
      if (row.isOpen) rows.push(row);
      else if (rows.at(-1)?.folded) rows.at(-1).folded.push(row);
      else rows.push({ folded: [row] });
    }
    this.rows = rows.flatMap(row => (row.folded?.length <= CONTEXT_ROWS ? row.folded : row));
    byId("listing-height").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    if (this.rows.includes(top)) this.box.scrollTop += (this.rows.indexOf(top) - oldIndex) * ROW_HEIGHT;
    this.draw();
  }

  unfold(index) {
    if (index === undefined) return;
    for (const row of this.rows[index].folded) row.isOpen = true;
    this.openAround(() => false);
  }

  // Scrolls to a row, unless it is in sight already.
  reveal(row) {
    if (!row) return;
    this.openAround(each => each === row);
    const y = this.rows.indexOf(row) * ROW_HEIGHT - this.box.scrollTop;
    if (y < 0 || y > this.box.clientHeight - ROW_HEIGHT) this.box.scrollTop += y - this.box.clientHeight / 3;
    this.draw();
  }

  revealChosen() {
    const followed = this.all.filter(row => this.isFollowed(row));
    this.reveal(followed.find(row => row.kind !== "removed") ?? followed[0]);
  }

  // Moves the cursor to the next row that passes a test, or the one before, going round the ends.
  seek(test, direction) {
    const count = this.all.length;
    const start = this.cursor ? this.all.indexOf(this.cursor) : direction > 0 ? -1 : 0;
    for (let distance = 1; distance <= count; distance++) {
      const index = (start + direction * distance + count) % count;
      if (test(this.all[index], this.all[index - 1])) {
        this.reveal(this.cursor = this.all[index]);
        return true;
      }
    }
    return false;
  }

  seekChange(direction) {
    this.seek((row, above) => row.kind !== "kept" && (above?.kind ?? "kept") === "kept", direction);
  }

  draw() {
    const first = Math.max(Math.floor(this.box.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const count = Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const drawn = this.rows.slice(first, first + count).map((row, index) => this.rowElement(row, first + index));
    byId("listing-rows").style.top = `${first * ROW_HEIGHT}px`;
    byId("listing-rows").replaceChildren(...drawn);
  }

  rowElement(row, index) {
    if (row.folded) {
      return withData(element("div", "row fold", `⋯ ${plural(row.folded.length, "line")} unchanged`), "fold", index);
    }
    const made = element("div", `row ${row.kind}`, element("span", "sign", SIGNS[row.kind]));
    made.append("  ".repeat(row.depth), coloured(row.text, this.chosen, row.twin));
    made.classList.toggle("followed", this.isFollowed(row));
    made.classList.toggle("found", row === this.cursor);
    const subject = values[row.defines[0]];
    if (subject) made.dataset.value = subject.number;
    if (subject?.place) made.dataset.line = shortPlaceName(subject.place);
    return made;
  }
}
