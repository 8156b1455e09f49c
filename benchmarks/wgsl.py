"""How many of a folder's .spv modules are written as WGSL, beside naga's rate, and at what cost.

    python benchmarks/wgsl.py FOLDER

Only vertex, fragment and compute modules count. naga reads each as SPIR-V, through wgpu on
lavapipe. It needs the extra `test`.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from measuring import cost_of

import shadir
from shadir.batch.parallel import run_all
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.stages import STAGES

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

TIMEOUT = 60


def has_webgpu_stages(path: Path) -> bool:
    return all(entry.model in STAGES for entry in shadir.load(path).ir.entry_points)


def refusal_of(path: Path) -> str:
    module = shadir.load(path)
    module.optimize()
    try:
        module.to_wgsl()
    except shadir.Error as error:
        return error.construct if isinstance(error, NotExpressible) else str(error)
    return ""


def naga_reads(path: Path) -> bool:
    import wgpu
    from support.webgpu.device import device

    try:
        device().create_shader_module(code=path.read_bytes())
    except wgpu.GPUError:
        return False
    return True


def naga_count(paths: list[Path]) -> int:
    """In a worker, since naga can abort."""
    with closing(run_all(naga_reads, paths, [0] * len(paths), 1, TIMEOUT)) as answers:
        return sum(answer is True for _, answer in answers)


def time_ratio(written: list[Path], repeats: int) -> float:
    """Of the least CPU time of each, on the modules that both formats can hold."""
    with tempfile.TemporaryDirectory() as scratch:
        source, times = Path(scratch, "in"), {"spirv": [], "wgsl": []}
        source.mkdir()
        for number, path in enumerate(written):
            shutil.copyfile(path, source / f"{number}.spv")
        for turn in range(repeats):
            for format, seconds in times.items():
                output = Path(scratch, f"{format}{turn}")
                command = ["-m", "shadir", "opt", source, "-o", output, "-j1", "--format", format]
                cost = cost_of(sys.executable, *command)
                assert cost.succeeded
                seconds.append(cost.seconds)
    return min(times["wgsl"]) / min(times["spirv"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="of each timing (default: 3)")
    args = parser.parse_args()
    paths = list(filter(has_webgpu_stages, sorted(args.folder.rglob("*.spv"))))
    refusals = dict(zip(paths, map(refusal_of, paths), strict=True))
    written = [path for path in paths if not refusals[path]]
    print(
        f"of {len(paths)} modules shadir writes {len(written)}, and naga reads {naga_count(paths)}"
    )
    for reason, count in Counter(filter(None, refusals.values())).most_common():
        print(f"  {count:4} {reason}")
    print(f"CPU time against -O to SPIR-V: {time_ratio(written, args.repeats):.2f}")


if __name__ == "__main__":
    main()
