// The control-flow panel: which function it shows, what the pass changed there, and the zoom.

const ZOOM = { step: 1.25, least: 0.02, most: 3, readable: 0.7 };

class Flow {
  constructor(follow) {
    this.before = new GraphView(byId("graph-before"), follow);
    this.after = new GraphView(byId("graph-after"), follow);
    // A number, "fit" for the whole graph, or "width" for as much of its width as can still be read.
    this.zoom = "width";
    const zoomBy = factor => () => this.setZoom(clamp(this.after.scale * factor, ZOOM.least, ZOOM.most));
    const actions = {
      "zoom-in": zoomBy(ZOOM.step),
      "zoom-out": zoomBy(1 / ZOOM.step),
      "zoom-reset": () => this.setZoom(1),
      "zoom-fit": () => this.setZoom(this.zoom === "fit" ? "width" : "fit"),
    };
    for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
    for (const [view, other] of [[this.before, this.after], [this.after, this.before]]) {
      view.box.addEventListener("scroll", () => {
        if (!this.isPaired || view.position() === view.alignedAt) return;
        view.alignedAt = null;
        other.alignWith(view);
      });
    }
    const seek = direction => () => (this.before.box === document.activeElement ? this.before : this.after).seekChange(direction);
    bindKeys(byId("flow"), {
      "+": actions["zoom-in"], "=": actions["zoom-in"], "-": actions["zoom-out"], 0: actions["zoom-reset"], f: actions["zoom-fit"],
      n: seek(1), p: seek(-1),
    });
    byId("graphs").addEventListener("wheel", event => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoomBy(ZOOM.step ** clamp(-event.deltaY / 40, -1, 1))();
    });
    new ResizeObserver(() => this.step && !byId("flow").hidden && this.setZoom(this.zoom)).observe(byId("graphs"));
  }

  views() {
    return [this.before, this.after].filter(view => !view.figure.hidden);
  }

  // Shows `owner` if it exists here, or else the function that holds what is chosen.
  show(step, chosen, owner, compares) {
    const previous = steps[step.index - 1];
    const isPaired = compares && previous !== undefined;
    const owners = [...new Set([step, ...(isPaired ? [previous] : [])].flatMap(each => [...each.graphs.keys()]))];
    const holdsChosen = each => chosen.has(each) || blocksOf(step, each).some(block => block.holds(chosen));
    if (!owners.includes(owner)) owner = (chosen.size && owners.find(holdsChosen)) || (owners.includes(this.owner) ? this.owner : owners[0]);
    const keepsToFollowed = this.after.showsFollowed() || !this.after.box.querySelector(".followed");

    if (step !== this.step || owner !== this.owner || isPaired !== this.isPaired) {
      this.before.figure.hidden = !isPaired;
      this.draw(previous ?? step, step, owner);
      if (owner !== this.owner) this.after.box.scrollTo(0, 0);
      byId("function").replaceChildren(...owners.map(each => {
        const note = !step.graphs.has(each) ? " (removed)" : step.changedFunctions.has(each) ? " (changed)" : "";
        return new Option(labelOf(each) + note, each.number, false, each === owner);
      }));
      Object.assign(this, { step, owner, isPaired });
    }
    this.setZoom(this.zoom);
    if (isPaired) this.before.alignWith(this.after);
    for (const view of this.views()) view.mark(chosen);
    if (keepsToFollowed) this.revealFollowed();
  }

  revealFollowed() {
    const isInAfter = this.after.box.querySelector(".followed") !== null;
    (isInAfter || !this.isPaired ? this.after : this.before).revealFollowed();
  }

  draw(previous, step, owner) {
    const [old, now] = [blocksOf(previous, owner), blocksOf(step, owner)];
    const edgesOf = each => each.graphs.get(owner)?.edges ?? [];
    if (!this.before.figure.hidden) this.before.draw(`Before ${step.name}`, compared(old, now, "removed"), edgesOf(previous));
    this.after.draw(step.index ? `After ${step.name}` : "The input", compared(now, old, "added"), edgesOf(step));
  }

  setZoom(zoom) {
    this.zoom = zoom;
    const fitting = side => Math.min(1, ...this.views().map(view => view.scaleToFit(side)));
    let scale = zoom;
    if (zoom === "fit") scale = Math.min(fitting("width"), fitting("height"));
    if (zoom === "width") scale = Math.max(fitting("width"), ZOOM.readable);
    for (const view of this.views()) if (view.scale !== scale) view.zoom(scale);
    byId("zoom-reset").textContent = `${Math.max(Math.round(100 * scale), 1)}%`;
    byId("zoom-fit").setAttribute("aria-pressed", zoom === "fit");
  }
}

// The blocks of a function in a step, each with its lines of IR. One that has none goes by the line before it.
function blocksOf(step, owner) {
  return (step.graphs.get(owner)?.nodes ?? []).map(([column, row, first, last, size, title, end]) => {
    const lines = last === null ? [] : step.lines.slice(lineIndex(step, first), lineIndex(step, last) + 1);
    const members = lines.flatMap(([, defines]) => defines.map(number => values[number]));
    return {
      column, row, size, title, end, members,
      first: values[first],
      place: (members.find(value => value.place) ?? values[first]).place,
      text: [first, ...lines.map(([text]) => text), end].join("\n"),
      holds: chosen => members.some(value => chosen.has(value)),
    };
  });
}

// Gives each block its `change` against `others`: none, "changed", or `absent` if they have nothing of it.
function compared(blocks, others, absent) {
  const texts = new Set(others.map(block => block.text));
  const known = new Set(others.flatMap(block => block.members));
  return blocks.map(block => ({ ...block, change: texts.has(block.text) ? "" : block.holds(known) ? "changed" : absent }));
}
