"""Measure `shadir build`: specialisations, rebuilds, workers, clusters and sudden deaths."""

import argparse
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from hashlib import sha256
from inspect import signature
from pathlib import Path
from random import Random
from statistics import geometric_mean, mean

import shapes
from measuring import cost_of, size_of

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.cluster import Cluster
from support.studio import INCLUDING

BUILD = ["shadir", "build", "shaders.toml"]
MATERIAL = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#if VARIANT == 0
#include "only{number}.glsl"
#endif
layout(constant_id = 0) const uint SALT = 0;
{work}
layout(location = 0) flat in uint key;
layout(location = 1) in float x;
layout(location = 0) out float shown;
void main() {{
  Result r = work(key + SALT, x);
  shown = r.x * float(r.key + VARIANT);
#ifdef TINT
  shown *= TINT;
#endif
}}
"""


def lay_out_materials(sources: int, variants: int, salts: int, size: int) -> int:
    """Every permutation gives a module of its own. One variant of each source has an include."""
    Path("common.glsl").write_text("struct Result { uint key; float x; };\n")
    for number in range(sources):
        variables = shapes.Variables(Random(number), 4)
        work = variables.function([variables.updates(size // 6)])
        Path(f"m{number}.frag").write_text(MATERIAL.format(number=number, work=work))
        Path(f"only{number}.glsl").write_text("#define TINT 0.5\n")
    matrix = f"defines.VARIANT = {list(range(variants))}\nspec.SALT = {list(range(salts))}\n"
    Path("shaders.toml").write_text(f'[[shader]]\nsources = "*.frag"\n{matrix}')
    return sources * variants * salts


def run(*command: str | Path) -> tuple[float, str]:
    """The time on the clock, and what it said."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed: {done.stdout}{done.stderr}")
    return time.perf_counter() - start, done.stderr.strip()


def cpu_of(*command: str | Path) -> float:
    cost = cost_of(*command, megabytes=1 << 20)
    if not cost.succeeded:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return cost.seconds


def rows(folder: str = "out") -> list[dict]:
    return json.loads(Path(folder, "index.json").read_bytes())["shaders"]


def built(folder: str) -> list[tuple[dict, bytes]]:
    return [(row, Path(folder, row["file"]).read_bytes()) for row in rows(folder)]


def specialise(size: int = 12_000, switches: int = 10, sample: int = 24) -> None:
    """Every choice of some switches in an uber-shader, beside spirv-opt on a sample of them."""
    turn = itertools.cycle(range(switches))
    text = shapes.uber(Random(0), size)
    text = re.sub(r"if \(USE_\w+\)", lambda _: f"if (S{next(turn)})", text)
    declared = [f"layout(constant_id = {n}) const bool S{n} = true;\n" for n in range(switches)]
    version, _, rest = text.lstrip().partition("\n")
    Path("uber.frag").write_text(f"{version}\n{''.join(declared)}{rest}")
    run("glslang", "-V", "uber.frag", "-o", "uber.spv")
    matrix = "".join(f"spec.S{n} = [false, true]\n" for n in range(switches))
    count = 2**switches
    print(f"{count:,} specialisations of {size_of(Path('uber.spv')).code:,} instructions")
    for flag, option in [("-O", "false"), ("-Os", "true")]:
        entry = f'[[shader]]\nsources = "uber.spv"\noptions.size = {option}\n'
        Path("shaders.toml").write_text(entry + matrix)
        ours = cpu_of(*BUILD, "-j1")
        times, pairs = [], []
        for row in Random(0).sample(rows(), min(sample, count)):
            values = [f"{n}:{json.dumps(row['values'][f'S{n}'])}" for n in range(switches)]
            fixing = ["--set-spec-const-default-value", " ".join(values), "--freeze-spec-const"]
            times.append(cpu_of("spirv-opt", *fixing, flag, "uber.spv", "-o", "peer.spv"))
            run("spirv-val", Path("out", row["file"]))
            pairs.append((size_of(Path("out", row["file"])), size_of(Path("peer.spv"))))
        peer = mean(times) * count
        code = geometric_mean(a.code / b.code for a, b in pairs)
        whole = geometric_mean(a.bytes / b.bytes for a, b in pairs)
        larger = sum(a.code > b.code or a.bytes > b.bytes for a, b in pairs)
        print(f"{flag}: {ours:.1f} s of CPU; spirv-opt {peer:.0f} s, from a sample of {len(times)}")
        print(f"  time 1/{peer / ours:.1f}; code {code:.3f}; bytes {whole:.3f}; larger: {larger}")


def rebuild(sources: int = 50, variants: int = 4, salts: int = 50, size: int = 1000) -> None:
    """A first build, then one with nothing changed, then one with one include changed."""
    lay_out_materials(sources, variants, salts, size)
    first, said = run(*BUILD)
    print(f"first: {first:.2f} s ({said})")
    before = rows()
    seconds, said = run(*BUILD)
    print(f"unchanged: {seconds:.2f} s, {seconds / first:.2%} of the first ({said})")
    Path("only0.glsl").write_text("#define TINT 0.25\n")
    seconds, said = run(*BUILD)
    print(f"one include: {seconds:.2f} s, {seconds / first:.2%} of the first ({said})")
    changed = sum(a != b for a, b in zip(before, rows(), strict=True))
    print(f"  {salts:,} permutations use it, and {changed:,} changed")


def includes(sources: int = 20, headers: int = 40, rounds: int = 3) -> None:
    """A build with nothing to do, as its sources' includes grow. A folder has ten of them."""
    for count in (headers, 10 * headers, 100 * headers):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            paths = [Path(f"d{number // 10}/h{number}.glsl") for number in range(count)]
            for number, path in enumerate(paths):
                path.parent.mkdir(exist_ok=True)
                path.write_text(f"#define H{number} {number}\n")
            Path("all.glsl").write_text("".join(f'#include "{path}"\n' for path in paths))
            for number in range(sources):
                text = f'{INCLUDING}#include "all.glsl"\nvoid main() {{}}\n'
                Path(f"m{number}.frag").write_text(text)
            Path("shaders.toml").write_text('[[shader]]\nsources = "*.frag"\n')
            run(*BUILD)
            seconds = min(cpu_of(*BUILD) for _ in range(rounds))
        print(f"{count:,} headers in {count // 10:,} folders: {seconds:.2f} s of CPU")


def workers(modules: int = 2000, size: int = 1000, rounds: int = 2) -> None:
    """Two workers against one, by the clock: the best of some rounds of each."""
    Path("in").mkdir()
    kinds = []
    for name in sorted(set(shapes.SHAPES) - {"uber"}):
        text = shapes.HEADER + shapes.SHAPES[name](Random(0), size) + shapes.STAGES[".comp"]
        Path("a.comp").write_text(text)
        run("glslang", "-V", "a.comp", "-o", "a.spv")
        kinds.append(Path("a.spv").read_bytes())
    for number in range(modules):
        Path(f"in/{number}.spv").write_bytes(kinds[number % len(kinds)])
    Path("shaders.toml").write_text('[[shader]]\nsources = "in/*.spv"\n')
    for command in (["shadir", "opt", "in", "-o", "mirror"], [*BUILD, "--no-cache"]):
        times = [[run(*command, f"-j{count}")[0] for count in (1, 2)] for _ in range(rounds)]
        one, two = map(min, zip(*times, strict=True))
        print(f"{command[1]}: {one:.2f} s with one, {two:.2f} s with two: {one / two:.2f} times")


def start_cluster(cluster: Cluster) -> list[subprocess.Popen]:
    cluster.start()
    started = [cluster.add_worker("--no-nanny") for _ in range(2)]
    cluster.wait_for_workers(2)
    return started


def build_and_kill(folder: str, count: int, victim, *flags: str) -> None:
    """Kill the process that `victim` names, once a third of the modules are there."""
    process = subprocess.Popen([*BUILD, "--no-cache", "-o", folder, *flags], stderr=subprocess.PIPE)
    while len(list(Path(folder).glob("*.spv"))) < count // 3 and process.poll() is None:
        time.sleep(0.01)
    if process.poll() is not None:
        sys.exit("the build was over before a worker could be killed; make it larger")
    victim(process).kill()
    said = process.communicate()[1]
    if process.returncode != 0:
        sys.exit(said.decode())


def same(sources: int = 8, variants: int = 3, salts: int = 40, size: int = 400) -> None:
    """Local, cached and Dask builds give the same bytes, also with a worker killed midway."""
    import psutil

    count = lay_out_materials(sources, variants, salts, size)
    run(*BUILD, "-o", "local")
    run(*BUILD, "-o", "cached")
    build_and_kill("local-killed", count, lambda build: psutil.Process(build.pid).children()[0])
    with tempfile.TemporaryDirectory() as far, closing(Cluster(far)) as cluster:
        doomed, _ = start_cluster(cluster)
        run(*BUILD, "--no-cache", "-o", "dask", "--scheduler", cluster.address)
        build_and_kill("dask-killed", count, lambda _: doomed, "--scheduler", cluster.address)
    for folder in ("cached", "local-killed", "dask", "dask-killed"):
        verdict = "the same" if built(folder) == built("local") else "DIFFERENT"
        print(f"{folder}: {verdict}, over {len(rows(folder)):,} permutations")


def kills(builds: int = 100, salts: int = 30, seed: int = 0) -> None:
    """Builds killed at random moments and run again, while an include goes back and forth."""
    lay_out_materials(1, 1, salts, 100)
    rng, right = Random(seed), {}
    for tint in (0.5, 0.25, 0.125):
        Path("only0.glsl").write_text(f"#define TINT {tint}\n")
        seconds, _ = run(*BUILD, "--no-cache", "-o", "right")
        right[tint] = built("right")
    killed = damaged = wrong = warned = 0
    while killed < builds:
        tint = rng.choice(list(right))
        Path("only0.glsl").write_text(f"#define TINT {tint}\n")
        for folder in ("out", ".shadir-cache"):
            if rng.random() < 0.5:
                shutil.rmtree(folder, ignore_errors=True)
        process = subprocess.Popen(BUILD, stderr=subprocess.DEVNULL)
        # Not in the first part, in which Python is only starting.
        time.sleep(rng.uniform(0.25, 1.05) * seconds)
        process.kill()
        if process.wait() == 0:
            continue
        killed += 1
        for path in Path("out").glob("*.spv"):
            damaged += not sha256(path.read_bytes()).hexdigest().startswith(path.stem)
        damaged += Path("out/index.json").exists() and built("out") not in right.values()
        warned += "warning" in run(*BUILD)[1]
        wrong += built("out") != right[tint]
    print(f"{killed} builds killed: {damaged} damaged outputs, {warned} damaged caches")
    print(f"run again: {wrong} wrong")


def scheduler(sources: int = 4, salts: int = 2000, size: int = 1000) -> None:
    """The CPU time that a scheduler and a client spend, beside that of the work itself."""
    import psutil
    from distributed import Client

    def local_and_client_cpu() -> tuple[float, float]:
        remote = cpu_of(*BUILD, "--no-cache", "-o", "remote", "--scheduler", cluster.address)
        return cpu_of(*BUILD, "--no-cache", "-j1"), remote

    def scheduler_state() -> tuple[float, int]:
        jobs = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        return sum(psutil.Process(cluster.scheduler.pid).cpu_times()[:2]), jobs

    with tempfile.TemporaryDirectory() as far, closing(Cluster(far)) as cluster:
        start_cluster(cluster)
        with Client(cluster.address) as client:
            # A build of one permutation shows what starting costs.
            lay_out_materials(1, 1, 1, size)
            local_start, client_start = local_and_client_cpu()
            count = lay_out_materials(sources, 1, salts, size)
            work = cpu_of(*BUILD, "--no-cache", "-j1") - local_start
            cpu_before, jobs_before = scheduler_state()
            feeding = cpu_of(*BUILD, "--no-cache", "-o", "remote", "--scheduler", cluster.address)
            cpu_after, jobs_after = scheduler_state()
    jobs = jobs_after - jobs_before
    print(f"{count:,} permutations in {jobs:,} jobs; a job is {work / jobs * 1000:.0f} ms of work")
    for name, cpu in [("scheduler", cpu_after - cpu_before), ("client", feeding - client_start)]:
        each = f"{cpu / jobs * 1000:.2f} ms a job, {cpu / count * 1e6:.0f} µs a permutation"
        print(f"{name}: {each}; enough for {work / cpu:.0f} workers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for measure in (specialise, rebuild, includes, workers, same, kills, scheduler):
        command = commands.add_parser(measure.__name__, help=measure.__doc__)
        command.set_defaults(measure=measure)
        for name, parameter in signature(measure).parameters.items():
            default = parameter.default
            command.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        options.pop("measure")(**options)


if __name__ == "__main__":
    main()
