"""The kernels that the native engine is measured on, as `kernels/kernels.json` lists them."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import shadir

FOLDER = Path(__file__).parent / "kernels"
SOURCES = (FOLDER, FOLDER.parents[1] / "tests" / "run" / "kernels")
OPENCL_TWINS = FOLDER / "workloads.cl"


@dataclass
class Time:
    """Milliseconds; `cpu` sums every thread of the process."""

    wall: float
    cpu: float

    def __add__(self, other: "Time") -> "Time":
        return Time(self.wall + other.wall, self.cpu + other.cpu)


def timed(action: Callable[[], Any]) -> tuple[Any, Time]:
    wall, cpu = time.perf_counter(), time.process_time()
    value = action()
    return value, Time(1e3 * (time.perf_counter() - wall), 1e3 * (time.process_time() - cpu))


def best(times: Iterable[Time]) -> Time:
    listed = list(times)
    return Time(min(each.wall for each in listed), min(each.cpu for each in listed))


@dataclass
class Outcome:
    """`compile` runs from the module to the end of a first dispatch, of one workgroup."""

    compile: Time
    dispatch: Time
    result: np.ndarray


class Workload:
    """One that has a `local_size` has a twin in OpenCL C."""

    def __init__(self, name: str, described: dict[str, Any]) -> None:
        self.name, self._described = name, described
        self.groups, self.local_size = described["groups"], described.get("local_size")
        self.result = described["result"]["binding"]
        self.values = [np.dtype(each["dtype"]).type(each["value"]) for each in described["push"]]

    def spirv(self) -> bytes:
        paths = [folder / f"{self.name}.comp" for folder in SOURCES]
        return shadir.load(next(path for path in paths if path.exists())).to_spirv()

    def push(self) -> bytes:
        return b"".join(value.tobytes() for value in self.values)

    def buffers(self) -> dict[int, np.ndarray]:
        return {each["binding"]: _filled(each) for each in self._described["buffers"]}

    def accepts(self, got: np.ndarray, wanted: np.ndarray) -> bool:
        limits = self._described["result"]
        close = np.isclose(got, wanted, limits["rtol"], limits["atol"])
        return np.mean(~close) <= limits["outliers"]


def _filled(buffer: dict[str, Any]) -> np.ndarray:
    """RandomState's stream is the same in every NumPy release."""
    fill, count = buffer["fill"], buffer["count"]
    if fill == "zeros":
        return np.zeros(count, buffer["dtype"])
    numbers = np.random.RandomState(fill["seed"]).uniform(fill["low"], fill["high"], count)
    return numbers.astype(buffer["dtype"])


WORKLOADS = {
    name: Workload(name, described)
    for name, described in json.loads((FOLDER / "kernels.json").read_text()).items()
}
