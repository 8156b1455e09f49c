// The IR of one step: its differences, folds and cursor, and the reader's place in it.
//
// `all` has a row for each line. `shown` has those that are open, and a fold for each run of the others.
// A row's `shownAt` is its index in `shown`, or that of its fold.

const CONTEXT_ROWS = 3;
const SIGNS = { kept: "", added: "+", removed: "−" };
const FILE_NAME_LETTERS = 18;

class Listing {
  // `follow` is called with a value that is clicked, and `moved` whenever the cursor moves.
  constructor(follow, moved) {
    Object.assign(this, { follow, moved, all: [], shown: [], cursor: null, chosen: new Set(), matches: new Map() });
    this.box = byId("listing");
    this.window = new RowWindow(this.box, row => rowElement(row), (made, row) => this.paint(made, row));
    const margin = [...valuesAt.keys()].reduce((most, place) => Math.max(most, marginText(place).length + 1), 0);
    this.box.style.setProperty("--margin", `${margin}ch`);

    this.box.addEventListener("click", event => {
      const row = this.window.rowAt(event.target);
      if (!row || endsSelecting(event)) return;
      this.setCursor(row.folded?.[0] ?? row);
      this.activate(event.target);
    });
    onTabInto(this.box, () => this.moveCursor(0));
    bindKeys(this.box, {
      ...rowKeys(this.box, distance => this.moveCursor(distance)),
      Enter: () => this.cursor && this.activate(document.activeElement),
    });
  }

  show(step, view, chosen) {
    // Until the reader moves, the same bookmark serves, so going through many passes does not drift.
    if (this.box.scrollTop !== this.settledTop) this.bookmark = this.bookmarkHere();
    const bookmark = this.bookmark;
    Object.assign(this, { all: rowsOf(step, view), chosen, cursor: null });
    const [row, y] = bookmark ? counterpart(bookmark, this.all) : [];
    const folds = view === "changes" && this.all.some(isChange);
    for (const each of this.all) each.isOpen = !folds;
    if (folds) this.openAround(this.all.filter(each => isChange(each) || this.isFollowed(each) || each === row));
    this.layOut(row, clamp(y, 1 - ROW_HEIGHT, this.box.clientHeight - ROW_HEIGHT));
    if (row && bookmark.hasCursor) this.setCursor(row);
    if (bookmark?.isFollowing ?? chosen.size) this.revealChosen();
    else if (!row && view === "difference") this.seekChange(1);
    this.settledTop = this.box.scrollTop;
  }

  choose(chosen) {
    this.chosen = chosen;
    this.settledTop = null;
    this.open(this.all.filter(row => this.isFollowed(row)));
    this.window.repaint();
  }

  // `matches` maps each row that was found to a note for it, which may be empty.
  markMatches(matches, wanted) {
    Object.assign(this, { matches, wanted });
    this.window.repaint();
  }

  isFollowed(row) {
    return row.defines.some(number => this.chosen.has(values[number]));
  }

  yOf(row) {
    return row.shownAt * ROW_HEIGHT - this.box.scrollTop;
  }

  isInSight(row) {
    return row !== null && this.yOf(row) > -ROW_HEIGHT / 2 && this.yOf(row) < this.box.clientHeight - ROW_HEIGHT / 2;
  }

  // Where the reader is: at the cursor if that is in sight, or else at the top of the view.
  here() {
    return this.isInSight(this.cursor) ? this.cursor : this.all.find(row => this.isInSight(row)) ?? this.all[0];
  }

  // Null for a reader who has not left the start.
  bookmarkHere() {
    const followed = this.all.filter(row => this.isFollowed(row));
    const hasCursor = this.isInSight(this.cursor);
    const seen = followed.find(row => this.isInSight(row));
    if (!hasCursor && !seen && !this.box.scrollTop) return null;
    const row = hasCursor ? this.cursor : seen ?? this.here();
    return { all: this.all, index: row.index, y: this.yOf(row), hasCursor, isFollowing: Boolean(seen) || !followed.length };
  }

  // Returns whether any row was folded.
  openAround(rows) {
    const near = rows.flatMap(({ index }) => this.all.slice(Math.max(index - CONTEXT_ROWS, 0), index + CONTEXT_ROWS + 1));
    const closed = near.filter(row => !row.isOpen);
    for (const row of closed) row.isOpen = true;
    return closed.length > 0;
  }

  // What the reader is looking at stays where it is.
  open(rows) {
    const steady = this.here();
    if (this.openAround(rows)) this.layOut(steady, this.yOf(steady));
  }

  // Folds each run of closed rows, unless it is short, and scrolls so that `steady` is at `y`.
  layOut(steady, y) {
    const runs = [];
    for (const row of this.all) {
      if (row.isOpen) runs.push(row);
      else if (runs.at(-1)?.folded) runs.at(-1).folded.push(row);
      else runs.push({ folded: [row] });
    }
    this.shown = runs.flatMap(row => (row.folded?.length <= CONTEXT_ROWS ? row.folded : row));
    let letters = 0;
    this.shown.forEach((row, shownAt) => {
      for (const each of row.folded ?? [row]) Object.assign(each, { shownAt, isOpen: !row.folded });
      if (!row.folded) letters = Math.max(letters, 2 * row.depth + row.text.length);
    });
    this.box.style.setProperty("--letters", `${letters}ch`);
    this.window.setRows(this.shown);
    this.box.scrollTop = steady ? steady.shownAt * ROW_HEIGHT - y : 0;
    this.window.draw();
  }

  // Acts on the cursor's row: opens a fold, or follows the value that `target` is or the row defines.
  activate(target) {
    const { folded } = this.shown[this.cursor.shownAt];
    const value = values[target.dataset.value ?? this.cursor.defines[0]];
    if (folded) this.open(folded);
    else if (value) this.follow(value);
  }

  setCursor(row) {
    if (this.window.sheet.contains(document.activeElement) && row !== this.cursor) this.box.focus({ preventScroll: true });
    this.cursor = row;
    this.settledTop = null;
    this.window.draw();
    this.window.repaint();
    this.moved();
  }

  moveCursor(distance) {
    const index = movedCursor(this.box, this.cursor?.shownAt ?? -1, distance, this.shown.length);
    const top = index * ROW_HEIGHT;
    this.box.scrollTop = clamp(this.box.scrollTop, top + ROW_HEIGHT - this.box.clientHeight, top);
    this.setCursor(this.shown[index].folded?.[0] ?? this.shown[index]);
  }

  // Puts the cursor on a row, and scrolls to it unless it is in sight already.
  reveal(row) {
    if (!row.isOpen) this.open([row]);
    const y = this.yOf(row);
    if (y < 0 || y > this.box.clientHeight - ROW_HEIGHT) this.box.scrollTop += y - this.box.clientHeight / 3;
    this.setCursor(row);
  }

  revealChosen() {
    const followed = this.all.filter(row => this.isFollowed(row));
    const present = followed.filter(row => row.kind !== "removed");
    const best = present.length ? present : followed;
    if (best.length) this.reveal(best.find(row => this.isInSight(row)) ?? best[0]);
  }

  // Goes from where the reader is to the next row that passes a test, or the one before, round the ends.
  // With `mayStay`, the cursor's own row counts.
  seek(test, direction, { mayStay = false } = {}) {
    const [count, start] = [this.all.length, this.here()];
    const nearest = mayStay || (start !== this.cursor && direction > 0) ? 0 : 1;
    for (let distance = nearest; distance < nearest + count; distance++) {
      const row = this.all[(start.index + direction * distance + count) % count];
      if (test(row)) return this.reveal(row);
    }
  }

  seekChange(direction) {
    this.seek(row => isChange(row) && !(row.index && isChange(this.all[row.index - 1])), direction);
  }

  paint(made, row) {
    const isCursor = row === this.shown[this.cursor?.shownAt];
    made.classList.toggle("cursor", isCursor);
    made.id = isCursor ? "listing-cursor" : "";
    if (row.folded) return;
    const isMatch = this.matches.has(row);
    made.classList.toggle("followed", this.isFollowed(row));
    made.classList.toggle("match", isMatch);
    made.dataset.note = this.matches.get(row) ?? "";
    for (const token of made.querySelectorAll(".text span")) {
      token.classList.toggle("hit", isMatch && token.textContent.toLowerCase().includes(this.wanted));
      if (!token.dataset.value) continue;
      token.classList.toggle("chosen", this.chosen.has(values[token.dataset.value]));
      // Tab reaches the values of the cursor's row.
      if (isCursor) token.tabIndex = 0;
      else token.removeAttribute("tabindex");
    }
  }
}

const isChange = row => row.kind !== "kept";

// A row's `twin` is the text of the same value on the other side of the difference.
function rowsOf(step, view) {
  const rows = [];
  walkEdits(step, (kind, line, depth) => {
    const [text, defines] = line;
    if (kind === "removed" && view === "result") return;
    rows.push({ kind: view === "result" ? "kept" : kind, line, text, defines, depth, twin: null, index: rows.length });
  });
  const removed = new Map(rows.filter(row => row.kind === "removed").map(row => [row.defines[0], row]));
  for (const row of rows) {
    const old = row.kind === "added" && row.defines.length && removed.get(row.defines[0]);
    if (old) [old.twin, row.twin] = [row.text, old.text];
  }
  return rows;
}

// Of `rows`, the one for the bookmarked line or else for its nearest neighbour, and how far down it belongs.
function counterpart({ all, index, y }, rows) {
  // A row goes by its line, which steps share while it is unchanged, and by its value.
  const rowOf = new Map(rows.filter(row => row.kind !== "removed").map(row => [row.line, row]));
  for (const row of rows) {
    const value = values[row.defines[0]];
    if (value && (row.kind !== "removed" || !rowOf.has(value))) rowOf.set(value, row);
  }
  for (let distance = 0; distance < all.length; distance++) {
    for (const offset of [distance, -distance]) {
      const old = all[index + offset];
      const value = values[old?.defines[0]];
      const relative = (value ? relativesOf(value) : [old?.line]).find(each => rowOf.has(each));
      if (relative) return [rowOf.get(relative), y + offset * ROW_HEIGHT];
    }
  }
  return [];
}

function marginText(place) {
  const [file, line] = partsOfPlace(place);
  return file ? placeName(place, FILE_NAME_LETTERS) : String(line);
}

function rowElement(row) {
  const made = element("div", `row ${row.folded ? "fold" : row.kind}`);
  made.setAttribute("role", "option");
  if (row.folded) {
    made.append(`⋯ ${plural(row.folded.length, "line")} unchanged`);
    return made;
  }
  const text = element("span", "text", "  ".repeat(row.depth), coloured(row.text, row.twin));
  made.append(element("span", "sign", SIGNS[row.kind]), text);
  const place = values[row.defines[0]]?.place;
  if (place) made.dataset.line = marginText(place);
  return made;
}
