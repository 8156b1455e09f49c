"""Run shadir beside spirv-opt on a folder of valid .spv modules, and print size and time ratios."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from measuring import Size, cost_of, size_of

# Neither of spirv-opt's own recipes keeps a function, which is often the smaller choice.
KEEPING_FUNCTIONS = [
    "--eliminate-dead-functions", "--private-to-local", "--scalar-replacement=0",
    "--convert-local-access-chains", "--ssa-rewrite", "--ccp", "--simplify-instructions",
    "--eliminate-dead-branches", "--if-conversion", "--redundancy-elimination", "--vector-dce",
    "--eliminate-dead-inserts", "--simplify-instructions", "--eliminate-dead-code-aggressive",
    "--merge-blocks", "--cfg-cleanup",
]  # fmt: skip
PEER = ["spirv-opt", "--scalar-block-layout"]
RECIPES = [["-O"], ["-Os"], KEEPING_FUNCTIONS]


def run_peer(source: Path, scratch: Path) -> tuple[Size, float]:
    """The smallest that any recipe reaches, and the time of `-O`."""
    sizes, times = [], []
    for recipe in RECIPES:
        cost = cost_of(*PEER, *recipe, source, "-o", scratch / "peer.spv")
        sizes.append(size_of(scratch / "peer.spv" if cost.succeeded else source))
        times.append(cost.seconds)
    return Size(min(size.code for size in sizes), min(size.bytes for size in sizes)), times[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--worst", type=int, default=5, help="list this many where we are longest")
    args = parser.parse_args()
    names = sorted(path.relative_to(args.folder) for path in args.folder.rglob("*.spv"))
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for name in names:
            (scratch / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(args.folder / name, scratch / "in" / name)
        times = {}
        for flag in ["-O", "-Os"]:
            cost = cost_of("shadir", "opt", flag, scratch / "in", "-o", scratch / flag)
            if not cost.succeeded:
                sys.exit(f"shadir opt {flag} failed")
            times[flag] = cost.seconds
        ours = [size_of(scratch / "-Os" / name) for name in names]
        peers, peer_times = zip(*[run_peer(args.folder / n, scratch) for n in names], strict=True)
    start = median(cost_of("spirv-opt", "--version").seconds for _ in range(25))
    pairs = list(zip(ours, peers, names, strict=True))
    for our, peer, name in sorted(pairs, key=lambda p: p[1].code / max(p[0].code, 1))[: args.worst]:
        print(f"{name}: {our.code} instructions against {peer.code}")
    print(f"modules: {len(names)}; longer: {sum(a.code > b.code for a, b, _ in pairs)}")
    print(f"code: {geometric_mean(max(a.code, 1) / max(b.code, 1) for a, b, _ in pairs):.3f}")
    print(f"bytes: {geometric_mean(a.bytes / b.bytes for a, b, _ in pairs):.3f}")
    total = sum(peer_times)
    for flag, seconds in times.items():
        without_starts = seconds / (total - start * len(names))
        print(f"time of {flag}: {seconds / total:.3f}; less its starts, {without_starts:.3f}")


if __name__ == "__main__":
    main()
