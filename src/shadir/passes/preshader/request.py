"""What a user asks of preshaders, as plain data that can travel to a worker."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from shadir.analysis.resources import binding_of
from shadir.analysis.stages import label
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.opaque import stand_in
from shadir.ir.placement import is_variable
from shadir.ir.shader import Shader

Model = spv.ExecutionModel
Place = tuple[int, int]

DEFAULT_SIZE: Final = 1024
# The least `maxUniformBufferRange` that Vulkan allows.
MAX_SIZE: Final = 16384
ANY_STAGE: Final = ""

# As glslang names them, in the order in which they run.
_STAGES: Final = {
    Model.Vertex: "vert",
    Model.TessellationControl: "tesc",
    Model.TessellationEvaluation: "tese",
    Model.Geometry: "geom",
    **dict.fromkeys([Model.TaskEXT, Model.TaskNV], "task"),
    **dict.fromkeys([Model.MeshEXT, Model.MeshNV], "mesh"),
    Model.Fragment: "frag",
    Model.GLCompute: "comp",
    Model.RayGenerationKHR: "rgen",
    Model.IntersectionKHR: "rint",
    Model.AnyHitKHR: "rahit",
    Model.ClosestHitKHR: "rchit",
    Model.MissKHR: "rmiss",
    Model.CallableKHR: "rcall",
}
_PLACE: Final = re.compile(r"(?:(\w+)\s*=\s*)?(\d{1,9})\.(\d{1,9})", re.ASCII)


class PreshaderRequest(NamedTuple):
    """`places` has the set and binding for each stage that is named, and for `ANY_STAGE`."""

    places: tuple[tuple[str, Place], ...]
    size: int = DEFAULT_SIZE

    def refuse_taken(self, shaders: Sequence[Shader]) -> None:
        """Ask before optimising: the host also binds what the shader does not use."""
        wanted = set(self._places(shaders).values())
        for shader in shaders:
            for each in [
                *shader.variables,
                *map(stand_in, filter(is_variable, shader.declarations)),
            ]:
                is_bound = decorations.has(each.decorations, spv.Decoration.Binding)
                if is_bound and binding_of(each) in wanted:
                    where = "set {}, binding {}".format(*binding_of(each))
                    raise UsageError(f"a preshader cannot have {where}: {label(each)} is there")

    def apply(self, shaders: Sequence[Shader]) -> bool:
        """To one optimised module, or to all the stages of one pipeline."""
        from shadir.passes.preshader.extraction import extract_preshader

        self.refuse_taken(shaders)
        places = self._places(shaders).items()
        return any([extract_preshader(each, *place, self.size) for each, place in places])  # noqa: C419

    def _places(self, shaders: Sequence[Shader]) -> dict[Shader, Place]:
        """Each stage needs a block of its own, so those that are not named count up."""
        given, found = dict(self.places), {}
        following = given.get(ANY_STAGE)
        for shader in sorted(shaders, key=_first_stage):
            stage = [*_STAGES.values(), ANY_STAGE][_first_stage(shader)]
            if stage and stage in given:
                found[shader] = given[stage]
            elif following is not None:
                found[shader], following = following, (following[0], following[1] + 1)
        if len(set(found.values())) < len(found):
            raise UsageError("the preshaders of two stages of a pipeline cannot share a binding")
        return found


def _first_stage(shader: Shader) -> int:
    models = [entry.model for entry in shader.entry_points]
    return next((n for n, model in enumerate(_STAGES) if model in models), len(_STAGES))


def parse_request(places: object, size: object = None) -> PreshaderRequest:
    """From text such as `"3.0"` or `"vert=3.0,frag=3.1"`, a pair, or pairs by stage."""
    if places is None:
        raise UsageError("a preshader's size goes with its set and binding")
    size = DEFAULT_SIZE if size is None else size
    if type(size) is not int or not 4 <= size <= MAX_SIZE:
        raise UsageError(f"a preshader's size is from 4 to {MAX_SIZE} bytes, not {size!r}")
    found: dict[str, Place] = {}
    for word in _as_text(places).split(","):
        match = _PLACE.fullmatch(word.strip())
        if match is None:
            raise UsageError(
                f"a preshader's place is SET.BINDING or STAGE=SET.BINDING, not {word!r}"
            )
        stage = match[1] or ANY_STAGE
        if stage and stage not in _STAGES.values():
            known = ", ".join(dict.fromkeys(_STAGES.values()))
            raise UsageError(f"there is no stage {stage!r}; choose from {known}")
        if stage in found:
            raise UsageError(f"a preshader has two places{stage and f' for {stage}'}")
        found[stage] = int(match[2]), int(match[3])
    return PreshaderRequest(tuple(sorted(found.items())), size)


def _as_text(places: object) -> str:
    if isinstance(places, Mapping):
        return ",".join(f"{stage}={_as_text(place)}" for stage, place in places.items())
    if isinstance(places, tuple | list):
        return ".".join(map(str, places))
    if not isinstance(places, str):
        raise TypeError("preshader takes a set and a binding, such as (3, 0)")
    return places
