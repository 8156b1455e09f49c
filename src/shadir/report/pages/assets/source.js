// The source pane, which shows one file at a time. source_table.py makes `data.files`.
// A place is a string of a file's number and a line, such as "0:12".

const partsOfPlace = place => place.split(":").map(Number);

// As "line 12" in the shader's own file, and as "lights.glsl:12" in any other, whose name is cut to `letters`.
function placeName(place, letters = Infinity) {
  const [file, line] = partsOfPlace(place);
  return file ? `${clipped(data.files[file].name, letters)}:${line}` : `line ${line}`;
}

class SourcePane {
  // `choose` is called with the place of a line that is clicked, or on which Enter is pressed.
  constructor(choose) {
    this.box = byId("source-lines");
    this.menu = byId("source-file");
    this.lines = new Map();
    this.marks = new Map();
    this.noted = [];
    this.files = data.files.map(({ lines }, file) => this.fileElement(file, lines));
    this.scrollTops = [];
    data.files.forEach(({ name, lines }, file) => lines.length && this.menu.add(new Option(name, file)));
    this.menu.hidden = this.menu.length < 2;
    byId("source-name").hidden = !this.menu.hidden;
    byId("source").hidden = !this.menu.length;
    if (this.menu.length) this.showFile(Number(this.menu.value));

    this.menu.addEventListener("change", () => this.showFile(Number(this.menu.value)));
    this.box.addEventListener("click", event => {
      const line = event.target.closest(".line");
      if (!line || endsSelecting(event)) return;
      this.setCursor(line);
      choose(line.dataset.place);
    });
    onTabInto(this.box, () => this.moveCursor(0));
    bindKeys(this.box, {
      ...rowKeys(this.box, distance => this.moveCursor(distance)),
      Enter: () => this.cursor && choose(this.cursor.dataset.place),
    });
  }

  has(place) {
    return this.lines.has(place);
  }

  // Gives a class to the lines at `places`, and takes it from all others.
  mark(className, places) {
    for (const line of this.marks.get(className) ?? []) line.classList.remove(className);
    const lines = [...places].flatMap(place => this.lines.get(place) ?? []);
    for (const line of lines) line.classList.add(className);
    this.marks.set(className, lines);
  }

  // Shows text at the ends of lines, in place of what was there. `notes` are pairs of a place and text.
  annotate(notes) {
    for (const line of this.noted.splice(0)) delete line.dataset.note;
    for (const [place, text] of notes) {
      if (this.has(place)) this.noted.push(withData(this.lines.get(place), "note", text));
    }
  }

  // Opens the file of a place, and brings the line into sight and the cursor to it.
  reveal(place) {
    if (!this.has(place)) return;
    this.showFile(partsOfPlace(place)[0]);
    this.setCursor(this.lines.get(place));
    scrollWithin(this.box, this.cursor, { centre: true });
  }

  fileElement(file, lines) {
    const made = element("div", "file");
    for (const [number, text] of lines) {
      const line = made.appendChild(element("div", "line", text));
      Object.assign(line.dataset, { line: number, place: `${file}:${number}` });
      line.id = `line-${file}-${number}`;
      line.setAttribute("role", "option");
      this.lines.set(line.dataset.place, line);
    }
    return made;
  }

  showFile(file) {
    if (file === this.file) return;
    if (this.file !== undefined) this.scrollTops[this.file] = this.box.scrollTop;
    this.menu.value = this.file = file;
    const { name, path } = data.files[file];
    byId("source-name").textContent = name;
    byId("source-path").textContent = byId("source-path").title = path === name ? "" : path;
    this.box.replaceChildren(this.files[file]);
    this.box.scrollTo(0, this.scrollTops[file] ?? 0);
  }

  setCursor(line) {
    this.cursor?.classList.remove("cursor");
    (this.cursor = line).classList.add("cursor");
    this.box.setAttribute("aria-activedescendant", line.id);
  }

  moveCursor(distance) {
    const lines = [...this.files[this.file].children];
    this.setCursor(lines[movedCursor(this.box, lines.indexOf(this.cursor), distance, lines.length)]);
    scrollWithin(this.box, this.cursor);
  }
}
