"""Registers every built-in pass and group. A new pass needs one line here, or in its `opt` list."""

from collections.abc import Sequence
from importlib import import_module
from typing import Final

from shadir.passes.legalize import hlsl  # noqa: F401
from shadir.passes.manager.registry import CUMULATIVE, GROUPS, PASSES
from shadir.passes.manager.steps import Group, Item, Repeat, Step
from shadir.passes.opt import flow, memory, module, values  # noqa: F401
from shadir.passes.pipelines import groups

# The passes just imported. They keep what a shader does, and so may run any number of times.
_OPTIMISING: Final = list(PASSES.values())
# The module of each pass that `-O` never needs, and so does not pay to import.
_ON_DEMAND: Final = {
    "fix-spec-constants": "shadir.passes.specialize.spec_constants",
    "fold-spec-constants": "shadir.passes.specialize.spec_constants",
    "remove-unused-varyings": "shadir.passes.link.linker",
    "set-spec-defaults": "shadir.passes.specialize.spec_constants",
    "lower-io": "shadir.passes.backend.lower_io",
    "lower-system-values": "shadir.passes.backend.system_values",
    "lower-samplers": "shadir.passes.backend.samplers",
    "lower-large-constants": "shadir.passes.backend.large_constants",
    "lower-returns-to-derefs": "shadir.passes.backend.returns_to_derefs",
    "lower-math": "shadir.passes.backend.math.functions",
    "lower-to-scalar": "shadir.passes.backend.to_scalar",
    "lower-locals-to-regs": "shadir.passes.backend.locals_to_regs",
    "gather-info": "shadir.passes.backend.info",
    "select-entry-point": "shadir.passes.backend.entry_point",
    "lower-kernel-arguments": "shadir.passes.backend.kernel_arguments",
    "internalize": "shadir.passes.backend.internalize",
    "lower-images": "shadir.passes.backend.graphics.images",
    "lower-derivatives": "shadir.passes.backend.graphics.derivatives",
    "lower-fragment-to-compute": "shadir.passes.backend.graphics.fragments",
    "lower-memcpy": "shadir.passes.backend.memcpy",
    "lower-grid": "shadir.passes.backend.grid",
    "hint-unrolling": "shadir.passes.backend.unroll_hints",
    "hint-loop-nests": "shadir.passes.backend.unroll_nests",
    "reroll-samples": "shadir.passes.backend.graphics.rolling",
    "lower-long-copies": "shadir.passes.backend.long_copies",
    "lower-pointers": "shadir.passes.backend.pointers",
    "lcssa": "shadir.passes.backend.lcssa",
    "apply-pipeline-layout": "shadir.passes.stages.pipeline_layout",
    "lower-alpha-test": "shadir.passes.stages.alpha_test",
    "lower-atomics": "shadir.passes.stages.atomics",
    "lower-clip-cull-distance-arrays": "shadir.passes.stages.clip_cull_distance_arrays",
    "lower-clip-space": "shadir.passes.stages.clip_space",
    "lower-draw-parameters": "shadir.passes.stages.draw_parameters",
    "lower-indirect-derefs": "shadir.passes.stages.indirect_derefs",
    "lower-input-attachments": "shadir.passes.stages.input_attachments",
    "lower-io-to-temporaries": "shadir.passes.stages.io_to_temporaries",
    "lower-patch-vertices": "shadir.passes.stages.patch_vertices",
    "lower-wpos-ytransform": "shadir.passes.stages.wpos_ytransform",
    "split-per-member-structs": "shadir.passes.stages.per_member_structs",
    "assign-storage-formats": "shadir.passes.legalize.wgsl.storage_formats",
    "inline-for-wgsl": "shadir.passes.legalize.wgsl.required_inlining",
    "lower-image-dimensions": "shadir.passes.legalize.wgsl.image_dimensions",
    "lower-sparse-residency": "shadir.passes.legalize.wgsl.sparse_residency",
    "lower-terminate-to-demote": "shadir.passes.legalize.wgsl.terminate_to_demote",
    "lower-texture-operations": "shadir.passes.legalize.wgsl.texture_operations",
    "match-varyings": "shadir.passes.legalize.wgsl.match_varyings",
    "merge-io-components": "shadir.passes.legalize.wgsl.io_components",
    "remove-point-size": "shadir.passes.legalize.wgsl.point_size",
    "shadow-indirect-io": "shadir.passes.legalize.wgsl.shadowed_io",
    "split-combined-samplers": "shadir.passes.legalize.wgsl.combined_samplers",
    "split-io-aggregates": "shadir.passes.legalize.wgsl.io_aggregates",
    "split-resource-arrays": "shadir.passes.legalize.wgsl.resource_arrays",
    "type-compared-textures": "shadir.passes.legalize.wgsl.compared_textures",
    "allow-narrow-arithmetic": "shadir.passes.legalize.wgsl.narrow_arithmetic",
    "isolate-atomic-memory": "shadir.passes.legalize.wgsl.atomic_memory",
    "lower-buffer-layouts": "shadir.passes.legalize.wgsl.buffer_layouts",
    "lower-push-constants": "shadir.passes.legalize.wgsl.push_constants",
    "lower-to-overrides": "shadir.passes.legalize.wgsl.overrides",
    "lower-variable-pointers": "shadir.passes.legalize.wgsl.variable_pointers",
    "merge-barriers": "shadir.passes.legalize.wgsl.barriers",
    "split-shared-vectors": "shadir.passes.legalize.wgsl.shared_vectors",
    "widen-narrow-integers": "shadir.passes.legalize.wgsl.narrow_integers",
    "allow-inlining": "shadir.passes.stages.module_settings",
    "flatten-resource-arrays": "shadir.passes.legalize.flatten_resource_arrays",
    "merge-returns": "shadir.passes.legalize.merge_returns",
    "move-descriptor-set": "shadir.passes.stages.module_settings",
    "place-interlocks": "shadir.passes.legalize.interlocks",
    "relax-floats": "shadir.passes.stages.relax_floats",
    "require-legal": "shadir.passes.legalize.require_legal",
    "set-reconvergence": "shadir.passes.stages.module_settings",
    "strip-nonsemantic": "shadir.passes.stages.strip_nonsemantic",
    "trim-interface": "shadir.passes.stages.trim_interface",
    "wrap-kills": "shadir.passes.legalize.wrap_kills",
    "lower-fallthrough": "shadir.passes.legalize.wgsl.fallthrough",
    "lower-switch-breaks": "shadir.passes.legalize.wgsl.switch_breaks",
    "lower-ballots": "shadir.passes.legalize.wgsl.ballots",
    "expand-extension-ops": "shadir.passes.legalize.wgsl.extension_ops",
    "lower-missing-ops": "shadir.passes.legalize.wgsl.missing_ops",
    "make-barriers-uniform": "shadir.passes.legalize.wgsl.uniform_barriers",
    "defer-constant-expressions": "shadir.passes.legalize.wgsl.constant_expressions",
}


PASSES.register_modules(_ON_DEMAND)
CUMULATIVE.update(["lower-clip-space", "lower-wpos-ytransform", "lower-alpha-test"])
CUMULATIVE.update(["apply-pipeline-layout", "lower-io-to-temporaries"])
GROUPS.update({each.name: each for each in groups()})
GROUPS["lower-native"] = Group(
    "lower-native",
    "Run all that the native engine does ahead of LLVM",
    lambda: import_module("shadir.passes.backend.native").steps(),
)
GROUPS["legalize-wgsl"] = Group(
    "legalize-wgsl",
    "Run all that writing WGSL does ahead of the printer",
    lambda: import_module("shadir.passes.legalize.wgsl.pipeline").steps(),
)


def repeatable(items: Sequence[Item]) -> list[Item]:
    """Without the passes that may not bear running twice: a flip of y, say, or a user's."""
    kept: list[Item] = []
    for item in items:
        if isinstance(item, Group):
            kept += repeatable(item.items)
        elif isinstance(item, Repeat):
            kept.append(Repeat(repeatable(item.items), item.at_most))
        elif (item.definition if isinstance(item, Step) else item) in _OPTIMISING:
            kept.append(item)
    return kept
