// The heat map, which only a run over a plane has. A pixel's cost is read back from its colour.

const VIEWS = [...document.querySelectorAll("[data-view]")].map(button => button.dataset.view);

function showView(view) {
  markCurrent("[data-view]", "view", view);
  for (const each of VIEWS) byId(`view-${each}`).hidden = each !== view;
}

if (data.heat) {
  const levels = new Map(data.heat.palette.map((colour, level) => [colour.join(), level]));
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const costAt = (view, x, y) => {
    context.drawImage(byId(`view-${view}`), x, y, 1, 1, 0, 0, 1, 1);
    const level = levels.get(context.getImageData(0, 0, 1, 1).data.slice(0, 3).join());
    // A browser may add noise to what is read, against fingerprinting.
    return level === undefined ? "?" : spell((level / 255) * data.heat.highest);
  };
  byId("highest").value = spell(data.heat.highest);
  byId("canvas").addEventListener("pointermove", event => {
    const [box, image] = [byId("canvas").getBoundingClientRect(), byId("view-paid")];
    const along = (offset, size, count) => clamp(Math.floor((offset / size) * count), 0, count - 1);
    const x = along(event.clientX - box.left, box.width, image.naturalWidth);
    const y = along(event.clientY - box.top, box.height, image.naturalHeight);
    byId("reading").textContent = `(${x}, ${y}) pays about ${costAt("paid", x, y)}; its own work is ${costAt("own", x, y)}`;
  });
}
