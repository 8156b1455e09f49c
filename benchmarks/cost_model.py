"""Fits the weights of the cost model to RADV's estimates, and judges them on other modules.

    python benchmarks/cost_model.py FOLDER... [--unseen FOLDER...] [--chip gfx1100]

Half of the .spv modules of the FOLDERs are fitted, after -O, and the new weights are printed for
`analysis/costs.py` and `analysis/estimate.py`.
The rank correlations are those of the weights that shadir has now.
"""

import argparse
import tempfile
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from driver_cost import COST, CachedDriver

import shadir
from shadir.analysis.costs import WEIGHTS
from shadir.analysis.estimate import VERTEX_COST, CostEstimate
from shadir.analysis.work import ALU, KINDS, TRANSCENDENTAL
from shadir.driver_stats.client import Driver
from shadir.driver_stats.figures import REGISTERS

NAMES, CURRENT = [*KINDS, "vertex"], [*WEIGHTS, VERTEX_COST]
# RADV's figure is that of the busiest unit, which is seldom the one that samples, moves data or
# branches. A free fit makes such work cost nothing, so no weight may fall below these.
FLOORS = {"shared_alu": 0.1, "memory": 2, "local_memory": 1, "sample": 3, "branch": 1}
FLOORS |= {"output": 0.5, "uniform_load": 0.25}
# How strongly a weight is drawn to that of an addition, which settles the kinds that are rare.
RIDGE = 0.05
STEPS = 200


@dataclass
class Sample:
    """The work of each kind and the registers that the model counts, and the driver's figures."""

    work: np.ndarray
    registers: int
    figures: dict[str, float]


def measure(driver: CachedDriver, module: Path) -> Sample:
    figures = driver.figures(module)
    estimate = CostEstimate(shadir.load(module).ir)
    amounts = np.array([0.0] * len(KINDS) + [estimate.vertex_stages()])
    for instr, work in estimate.work.items():
        amounts[work.kind] += work.amount * estimate.frequency[instr]
        amounts[TRANSCENDENTAL] += work.transcendentals * estimate.frequency[instr]
    return Sample(amounts * estimate.lanes_per_invocation(), estimate.registers(), figures)


def measure_both(
    driver: CachedDriver, modules: list[Path], scratch: Path
) -> tuple[list[Sample], list[Sample]]:
    """The modules that the driver compiles, as they are and after -O."""
    sources, outputs = [], []
    for module in modules:
        try:
            source = measure(driver, module)
            scratch.write_bytes(shadir.optimize(module.read_bytes()))
            outputs.append(measure(driver, scratch))
            sources.append(source)
        except shadir.Error:
            continue
    return sources, outputs


def fit(work: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The positive weights with the least squared error of the logarithm, by Gauss-Newton steps.

    A last column stands for what the driver adds to every shader. An addition weighs 1.
    """
    floors = np.array([FLOORS.get(kind, 0) for kind in NAMES])
    columns = np.column_stack([work, np.ones(len(work))])
    columns[:, ALU] += work @ floors
    count = columns.shape[1]
    prior = RIDGE * (np.eye(count) - np.eye(count)[ALU])
    logs = np.zeros(count)
    for _ in range(STEPS):
        terms = columns * np.exp(logs)
        totals = terms.sum(axis=1)
        jacobian = np.vstack([terms / totals[:, None], prior])
        errors = np.concatenate([np.log(costs / totals), -prior @ logs])
        logs += np.clip(np.linalg.lstsq(jacobian, errors, rcond=None)[0], -1, 1) / 2
    return floors + np.exp(logs[:-1] - logs[ALU])


def ranks(values: list[float]) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[index]


def rank_correlation(a: list[float], b: list[float]) -> float:
    """Spearman's."""
    return float(np.corrcoef(ranks(a), ranks(b))[0, 1])


def report(title: str, samples: list[Sample]) -> None:
    def correlation(ours: list[float], figure: str) -> float:
        return rank_correlation(ours, [sample.figures[figure] for sample in samples])

    cost = correlation([float(sample.work @ CURRENT) for sample in samples], COST)
    registers = correlation([sample.registers for sample in samples], REGISTERS)
    print(f"{title:44} {len(samples):7} {cost:7.3f} {registers:9.3f}")


def is_fitted(module: Path) -> bool:
    """By the name up to its first dot, so that the stages of one shader stay together."""
    return zlib.crc32(module.name.partition(".")[0].encode()) >> 8 & 1 == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="FOLDER")
    add("--unseen", type=Path, nargs="+", default=[], metavar="FOLDER", help="only judge by these")
    add("--chip", default="navi21")
    add("--cache", type=Path, help="keep the driver's figures in this folder")
    args = parser.parse_args()
    modules = [module for folder in args.folders for module in sorted(folder.rglob("*.spv"))]
    judged = {"the other half": [module for module in modules if not is_fitted(module)]}
    judged |= {folder.name: sorted(folder.rglob("*.spv")) for folder in args.unseen}
    with tempfile.TemporaryDirectory() as temporary, closing(Driver(args.chip)) as driver:
        cached = CachedDriver(driver, args.cache or Path(temporary, "cache"))
        scratch = Path(temporary, "module.spv")
        _, fitted = measure_both(cached, list(filter(is_fitted, modules)), scratch)
        if not fitted:
            parser.error("the driver compiled no module to fit to")
        costs = np.array([max(sample.figures[COST], 1) for sample in fitted])
        weights = fit(np.array([sample.work for sample in fitted]), costs)
        print(f"{'kind of work':16} {'now':>7} {'fitted':>7}")
        for kind, now, new in zip(NAMES, CURRENT, weights, strict=True):
            print(f"{kind:16} {now:7.2f} {new:7.2f}")
        print(f"\n{'rank correlation':44} modules    cost registers")
        report("the fitted half, after -O", fitted)
        for name, listed in judged.items():
            sources, outputs = measure_both(cached, listed, scratch)
            report(f"{name}, after -O", outputs)
            report(f"{name}, as they are", sources)


if __name__ == "__main__":
    main()
