"""The group `legalize-wgsl`."""

from __future__ import annotations

from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.steps import Item, Step


def _step(name: str, **options: object) -> Step:
    return Step(PASSES[name], **options)


def steps() -> list[Item]:
    prepare = [
        _step("legalize"),
        _step("allow-narrow-arithmetic"),
        _step("expand-extension-ops"),
        _step("lower-ballots"),
        # Lengths and texel offsets must be known before the passes that read them.
        _step("lower-to-overrides"),
        _step("lower-var-copies", only_wildcards=True),
        _step("inline-for-wgsl"),
        _step("lower-variable-pointers"),
    ]
    stage: list[Item] = [
        _step("lower-terminate-to-demote"),
        _step("lower-draw-parameters"),
        _step("lower-input-attachments"),
        _step("shadow-indirect-io"),
        _step("split-io-aggregates"),
        _step("merge-io-components"),
        _step("match-varyings"),
        _step("remove-point-size"),
        _step("lower-clip-space", depth="keep"),
    ]
    textures: list[Item] = [
        _step("lower-sparse-residency"),
        # Before arrays, so that a sampler moves if any element of a texture shares its binding.
        _step("split-combined-samplers"),
        _step("split-resource-arrays"),
        _step("lower-image-dimensions"),
        _step("lower-texture-operations"),
        _step("type-compared-textures"),
        _step("assign-storage-formats"),
    ]
    memory: list[Item] = [
        _step("lower-push-constants"),
        # While the atomics are still the shader's own.
        _step("merge-barriers"),
        _step("split-shared-vectors"),
        _step("lower-buffer-layouts"),
        _step("widen-narrow-integers"),
        _step("isolate-atomic-memory"),
    ]
    code: list[Item] = [
        # Its clean-up could undo the passes that follow.
        _step("make-barriers-uniform"),
        _step("lower-missing-ops"),
        _step("dead-cf"),
        _step("lower-fallthrough"),
        _step("lower-switch-breaks"),
        _step("dce"),
        _step("defer-constant-expressions"),
    ]
    return [*prepare, *stage, *textures, *memory, *code]
