"""The group `legalize-wgsl`."""

from __future__ import annotations

from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.steps import Item, Step


def _step(name: str, **options: object) -> Step:
    return Step(PASSES[name], **options)


def steps() -> list[Item]:
    prepare = [
        _step("legalize"),
    ]
    stage: list[Item] = [
        # The stage's interface and clip space.
    ]
    textures: list[Item] = [
        # Handles and texture operations.
    ]
    memory: list[Item] = [
        # Overrides, buffers and atomics.
    ]
    code: list[Item] = [
        _step("dead-cf"),
        _step("dce"),
    ]
    return [*prepare, *stage, *textures, *memory, *code]
