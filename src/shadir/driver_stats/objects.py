"""The Vulkan objects and structs of one pipeline, which all live equally long."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import vulkan as vk

from shadir.run.vulkan.device import Device


class Objects:
    def __init__(self, device: Device, scope: ExitStack) -> None:
        self.device, self.scope = device, scope
        # A struct that is copied into an array no longer holds on to what it points at.
        self._structs: list[Any] = []

    def struct(self, kind: str, **fields: Any) -> Any:
        self._structs.append(getattr(vk, f"Vk{kind}")(**fields))
        return self._structs[-1]

    def state(self, kind: str, **fields: Any) -> Any:
        return self.struct(f"Pipeline{kind}StateCreateInfo", **fields)

    def create(self, kind: str, **fields: Any) -> Any:
        return self.device.create(self.scope, kind, **fields)
