// Keeps a page's state in its address, so that a reload, a shared link and Back all return to it.
// The address reads like `#3&view=result`: the `step`, and then each field that is not at its default.

class Address {
  // `restore` gets `step` as a number, and the fields of `defaults` as strings. Anyone can type an address,
  // so it must check them. It is called for each address that `save` did not make.
  constructor(defaults, restore) {
    this.defaults = defaults;
    this.restore = restore;
    addEventListener("hashchange", () => this.load());
    // A key that is held down makes one entry, as browsers refuse more than a few in a second.
    addEventListener("keydown", event => (this.isKeyHeld = event.repeat), true);
    for (const type of ["keyup", "blur"]) addEventListener(type, () => this.releaseKey());
  }

  load() {
    const hash = location.hash.slice(1);
    const given = new URLSearchParams(hash);
    const fields = Object.entries(this.defaults).map(([name, value]) => [name, given.get(name) ?? value]);
    this.restore({ ...Object.fromEntries(fields), step: parseInt(hash, 10) || 0 });
  }

  // Back returns to the state before, unless this one is to `replace` it.
  save(state, { replace = false } = {}) {
    if (this.isKeyHeld) {
      this.unsaved = state;
      return;
    }
    const fields = Object.entries(this.defaults)
      .filter(([name, value]) => String(state[name] ?? value) !== value)
      .map(([name]) => `&${name}=${encodeURIComponent(String(state[name]).toWellFormed()).replaceAll("%3A", ":")}`);
    const hash = new URL(`#${state.step}${fields.join("")}`, location.href).hash;
    if (hash !== (location.hash || "#0")) history[replace ? "replaceState" : "pushState"](null, "", hash);
  }

  releaseKey() {
    const state = this.unsaved;
    [this.isKeyHeld, this.unsaved] = [false, null];
    if (state) this.save(state, { replace: true });
  }
}
