"""Turns a profile into the page's data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from shadir.report.pages.source_table import SourceTable
from shadir.report.pages.writer import HtmlPage
from shadir.report.profile.heat_map import PALETTE, as_plane, colours
from shadir.report.profile.results import CostMap, ShaderProfile
from shadir.report.profile.wording import KIND_NAMES, advice, summary
from shadir.run.pictures import data_address

PAGE: Final = HtmlPage("profile", "shadir.report.profile", ["tables.js", "heat.js", "page.js"])
_LEGEND_STOPS: Final = 8


def render_page(title: str, flags: str, profile: ShaderProfile) -> bytes:
    """`flags` say how the shader was optimised."""
    rows = (*profile.lines, *profile.functions, *profile.branches)
    sources = SourceTable(profile.sources, (each.place for each in rows))
    data = profile.to_dict()
    data.update(files=sources.data(), kinds=KIND_NAMES)
    for name in ("lines", "functions", "branches"):
        _add_places(data[name], sources)
    for function in data["functions"]:
        _add_places(function["callers"], sources)
    heat = profile.map and _heat(profile.map)
    if heat:
        data["heat"] = {"palette": PALETTE[:, :3].tolist(), "highest": heat["highest"]}
    notices = list(filter(None, [advice(profile)]))
    return PAGE.render(title, data, notices, flags=flags, summary=summary(profile), heat=heat)


def _add_places(rows: Sequence[dict[str, Any]], sources: SourceTable) -> None:
    for row in rows:
        file, line = row.pop("file"), row.pop("line")
        row["place"] = sources.key(None if line is None else (file, line))


def _heat(costs: CostMap) -> dict[str, Any] | None:
    paid, own = as_plane(costs.paid), as_plane(costs.own)
    if paid is None or own is None or (costs.paid.ndim == 3 and len(paid) == 1):
        return None
    highest = float(paid.max())
    planes = {"paid": paid, "own": own, "idle": (paid - own).clip(0)}
    pictures = {name: colours(plane, highest) for name, plane in planes.items()}
    if costs.colour is not None:
        pictures["colour"] = costs.colour
    stops = [PALETTE[255 * n // _LEGEND_STOPS] for n in range(_LEGEND_STOPS + 1)]
    return {
        "width": paid.shape[1],
        "height": paid.shape[0],
        "highest": highest,
        "pictures": {name: data_address(texels) for name, texels in pictures.items()},
        "legend": ", ".join(f"#{stop.tobytes().hex()}" for stop in stops),
    }
