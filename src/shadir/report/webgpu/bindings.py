"""Each binding of the WGSL: where it came from, and its `GPUBindGroupLayoutEntry`."""

from __future__ import annotations

from typing import Any, Final

from shadir.analysis.handles import image_variable
from shadir.analysis.resources import binding_of
from shadir.formats.wgsl import memory
from shadir.formats.wgsl.context import Context
from shadir.formats.wgsl.texture_types import HandleType
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.values import Variable
from shadir.report.webgpu.origins import BindingOrigin, OriginFinder

Json = dict[str, Any]

_BUFFER_TYPES: Final = {
    "uniform": "uniform",
    "storage, read": "read-only-storage",
    "storage, read_write": "storage",
}
_ACCESSES: Final = {"read": "read-only", "write": "write-only", "read_write": "read-write"}
_INTEGER_SAMPLES: Final = {types.I32: "sint", types.U32: "uint"}


class WgslBinding:
    """`kind` is the member of a layout entry that describes it, and `layout` is that member."""

    def __init__(self, context: Context, variable: Variable, origins: OriginFinder) -> None:
        self.variable = variable
        self.name = context.named[variable]
        self.group, self.binding = binding_of(variable)
        handle = context.handles.get(variable)
        self.origin = origins.find(variable, handle is not None and handle.is_compared)
        self._source_image = None if self.origin is None else self.origin.resource.image
        self.notes: list[str] = []
        if handle is None:
            self.kind, self.layout = "buffer", self._buffer(context)
        elif handle.image is None:
            self.kind, self.layout = "sampler", self._sampler(context, handle)
        elif handle.image.storage:
            self.kind, self.layout = "storageTexture", self._storage_texture(handle)
        else:
            self.kind, self.layout = "texture", self._texture(handle)

    def to_dict(self) -> Json:
        return {
            "name": self.name,
            "group": self.group,
            "binding": self.binding,
            "kind": self.kind,
            "source": _source(self.origin),
            "notes": self.notes,
        }

    def _buffer(self, context: Context) -> Json:
        if self.origin is None:
            self.notes.append(
                "Fill it for each draw with four 32-bit integers: the first or base vertex, "
                "the first instance, the index of the draw and the index of the view."
            )
        type = _BUFFER_TYPES[memory.address_space(self.variable)]
        return {"type": type, "minBindingSize": memory.least_size(context, self.variable)}

    def _sampler(self, context: Context, handle: HandleType) -> Json:
        if handle.is_compared:
            return {"type": "comparison"}
        textures = [image_variable(each.operands[0]) for each in handle.operations]
        filters = all(_sample_type(context.handles[each]) == "float" for each in textures if each)
        return {"type": "filtering" if filters else "non-filtering"}

    def _texture(self, handle: HandleType) -> Json:
        assert handle.image is not None
        self._note_dimension()
        sample_type = _sample_type(handle)
        if sample_type == "float":
            self.notes.append(
                "For a depth format, or 32-bit floats without float32-filterable, use the "
                "sampleType unfilterable-float and a non-filtering sampler."
            )
        return {
            "sampleType": sample_type,
            "viewDimension": handle.dimension,
            "multisampled": handle.image.multisampled,
        }

    def _storage_texture(self, handle: HandleType) -> Json:
        self._note_dimension()
        image = self._source_image
        if image is not None and image.format == spv.ImageFormat.Unknown:
            self.notes.append("The source gives no format. The setting storage_format chooses it.")
        return {
            "access": _ACCESSES[handle.access],
            "format": handle.format,
            "viewDimension": handle.dimension,
        }

    def _note_dimension(self) -> None:
        image = self._source_image
        if image is None:
            return
        if image.dim == spv.Dim.Dim1D:
            self.notes.append("The source's 1D image is a 2D texture that is one texel high.")
        elif image.dim == spv.Dim.Cube and image.storage:
            self.notes.append("The source's cube is a 2D array with a layer for each face.")
        elif image.dim == spv.Dim.SubpassData:
            self.notes.append("Bind the attachment that an earlier render pass wrote.")


def _sample_type(handle: HandleType) -> str:
    """The type that accepts the most formats, given how the texture is used."""
    assert handle.image is not None
    if handle.is_compared:
        return "depth"
    if handle.texel in _INTEGER_SAMPLES:
        return _INTEGER_SAMPLES[handle.texel]
    handles = [each.operands[0].type for each in handle.operations]
    is_sampled = any(each.kind == types.SAMPLED_IMAGE_KIND for each in handles)
    is_depth = handle.image.words[1] == 1
    return "float" if is_sampled and not is_depth else "unfilterable-float"


def _source(origin: BindingOrigin | None) -> Json:
    if origin is None:
        return {
            "name": "",
            "kind": "draw parameters",
            "set": None,
            "binding": None,
            "element": None,
        }
    resource, is_bound = origin.resource, origin.resource.set >= 0
    return {
        "name": resource.name,
        "kind": resource.kind,
        "set": resource.set if is_bound else None,
        "binding": resource.binding if is_bound else None,
        "element": origin.element,
    }
