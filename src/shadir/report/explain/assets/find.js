// Searches the listing. A name also finds what its variable or value has since become.

class Finder {
  // `typed` is called with the text of the field, whenever that changes.
  constructor(listing, typed) {
    Object.assign(this, { listing, matches: new Map(), wanted: "" });
    this.field = byId("find");
    this.field.addEventListener("input", () => {
      typed(this.field.value);
      listing.seek(row => this.matches.has(row), 1, { mayStay: true });
    });
    bindKeys(this.field, {
      Enter: () => listing.seek(row => this.matches.has(row), 1),
      "Shift+Enter": () => listing.seek(row => this.matches.has(row), -1),
      Escape: () => listing.box.focus({ preventScroll: true }),
    });
  }

  search(text, step) {
    if (this.field.value !== text) this.field.value = text;
    const wanted = this.wanted = text.toLowerCase();
    const hasName = value => value.names.some(name => !/^.\d+$/.test(name) && name.toLowerCase().includes(wanted));
    const gone = wanted ? values.filter(value => value.died <= step.index && hasName(value)) : [];
    const heirs = heirsOf(gone, step);
    this.matches = new Map();
    for (const row of wanted ? this.listing.all : []) {
      const former = row.kind !== "removed" && row.defines.map(number => heirs.get(values[number])).find(Boolean);
      const isInText = row.text.toLowerCase().includes(wanted);
      if (isInText || former) this.matches.set(row, isInText ? "" : `was ${labelOf(former)}`);
    }
    this.listing.markMatches(this.matches, wanted);
    this.field.classList.toggle("missing", wanted !== "" && !this.matches.size);
    this.showCount();
    const named = gone.findLast(value => value.names.includes(text) || value.names.includes(`%${text}`));
    this.showFate(named ?? (this.matches.size ? undefined : gone.at(-1)));
  }

  showCount() {
    const [count, position] = [this.matches.size, [...this.matches.keys()].indexOf(this.listing.cursor) + 1];
    const words = position ? `${position.toLocaleString("en")} of ${count.toLocaleString("en")}` : plural(count, "line");
    byId("found").textContent = this.wanted && (count ? words : "none");
  }

  // Says what became of a value that was sought and is gone.
  showFate(value) {
    byId("fate").hidden = !value;
    if (value) byId("fate").replaceChildren("Pass ", stepLink(steps[value.died]), " ", ...fateOf(value), ".");
  }
}
