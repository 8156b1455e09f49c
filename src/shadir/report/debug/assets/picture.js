// The picture, which only a draw has. The page holds one trace, so a click says how to get another.

byId("show-marks")?.addEventListener("click", ({ currentTarget: button }) => {
  byId("marks").hidden = !byId("marks").hidden;
  button.setAttribute("aria-pressed", !byId("marks").hidden);
});

byId("canvas")?.addEventListener("click", event => {
  const [box, image] = [byId("canvas").getBoundingClientRect(), byId("colour")];
  const along = (offset, size, count) => clamp(Math.floor((offset / size) * count), 0, count - 1);
  const x = along(event.clientX - box.left, box.width, image.naturalWidth);
  const y = along(event.clientY - box.top, box.height, image.naturalHeight);
  byId("caption").replaceChildren("To trace that pixel, run again with ", element("code", "", `--pixel ${x},${y}`));
});
