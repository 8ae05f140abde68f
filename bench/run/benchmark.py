#!/usr/bin/env python3
"""Measures an unmodified CUDA program plain and under `headrace run`. Needs a GPU."""

from __future__ import annotations

import argparse
import importlib.util
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from harness import ROUNDS, Launcher, Pair, Samples, SubjectFailed, interleave

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
WAYS = ("up", "down")
SIZES = (4 * KIB, 64 * KIB, MIB, 2 * MIB, 4 * MIB, 16 * MIB, 64 * MIB, 256 * MIB, GIB)
NO_LOSS = 0.95


def size_name(size: int) -> str:
    unit, name = next(
        each for each in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")) if size >= each[0]
    )
    return f"{size // unit} {name}"


def time_name(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


class Table:
    def __init__(self) -> None:
        self.missed = 0
        print("| Work | Runs | Plain | `run` | Result | Target | |\n|---|---|---|---|---|---|---|")

    def row(self, work: str, samples: Samples, result: str, target: str, met: bool) -> None:
        self.missed += not met
        times = f"{time_name(samples.plain_median)} | {time_name(samples.run_median)}"
        verdict = "" if met else "MISSED"
        print(
            f"| {work} | {len(samples.run)} | {times} | {result} | {target} | {verdict} |",
            flush=True,
        )

    def speedup(self, work: str, samples: Samples, target: float) -> None:
        low, high = samples.speedup_interval()
        result = f"{samples.speedup:.2f}× ({low:.2f}-{high:.2f})"
        self.row(work, samples, result, f"{target:g}×", samples.speedup >= target)


@contextmanager
def copying_pair(launcher: Launcher, cores: int | None = None, turn: int = 0) -> Iterator[Pair]:
    with launcher.start_pair(cores, turn) as pair:
        for work in (f"reserve {GIB}", f"up {GIB} uncached", f"down {GIB} uncached"):
            pair.compare(work, 1)
        yield pair


def rounds_for(size: int, idle: bool = False) -> int:
    """For each of three pairs. Short copies vary more, and more of them are affordable."""
    if size > 16 * MIB:
        return ROUNDS // 3
    if size > 2 * MIB:
        return 7
    return 31 if idle else 61 if size >= MIB else 401


def copy_speed(launcher: Launcher, table: Table) -> None:
    with copying_pair(launcher) as pair:
        for way in WAYS:
            for size in (256 * MIB, GIB):
                pinned: list[float] = []
                samples = Samples([], [])
                for _ in range(ROUNDS):
                    pinned.append(pair.plain.time(f"{way} {size} pinned"))
                    samples.extend(pair.compare(f"{way} {size} uncached", 1))
                share = statistics.median(pinned) / samples.run_median
                speed = size / samples.run_median / 1e9
                result = f"{samples.speedup:.1f}×; {speed:.1f} GB/s, {share:.0%} of pinned"
                table.row(f"{size_name(size)} {way}", samples, result, "85%", share >= 0.85)
        for size, way, target in (
            (16 * MIB, "up", 3),
            (16 * MIB, "down", 2),
            (4 * MIB, "up", 2.5),
            (4 * MIB, "down", 1.5),
        ):
            samples = pair.compare(f"{way} {size} uncached", 41)
            table.speedup(f"{size_name(size)} {way}", samples, target)
        table.speedup("1 GiB down into untouched memory", pair.compare(f"down {GIB} untouched"), 6)


def any_copy(launcher: Launcher, table: Table) -> None:
    anywhere = {"in cache": ("cached", 0), "out of cache": ("uncached", 0)}
    for cores, cases in ((None, {**anywhere, "after 5 ms idle": ("uncached", 5)}), (2, anywhere)):
        rows: dict[str, Samples] = {}
        # Two processes can differ by 5% for their whole lives, so use three pairs.
        for turn in range(3):
            with copying_pair(launcher, cores, turn) as pair:
                for (name, (host, idle)), way, size in product(cases.items(), WAYS, SIZES):
                    if host == "cached" and size > 64 * MIB:
                        continue
                    label = f"{size_name(size)} {way}, {name}{', 2 cores' if cores else ''}"
                    samples = pair.compare(
                        f"{way} {size} {host} {idle}", rounds_for(size, idle > 0)
                    )
                    rows.setdefault(label, Samples([], [])).extend(samples)
        for label, samples in rows.items():
            table.speedup(label, samples, NO_LOSS)


def last_in_fresh_process(launcher: Launcher, work: list[str]) -> Samples:
    return interleave(ROUNDS, lambda under_run: launcher.once(under_run, work)[1][-1])


def only_small_copy(launcher: Launcher, table: Table) -> None:
    """One such copy varies by a third, so this needs many processes. They start in batches."""
    # 2 MiB is the smallest that `run` looks at.
    for way, size in product(WAYS, (4 * KIB, 2 * MIB)):
        samples = Samples([], [])
        for _ in range(4):
            with launcher.start_batch(10, f"reserve {size}") as batch:
                samples.extend(batch.each_once(f"{way} {size} uncached"))
        table.speedup(f"{size_name(size)} {way}, a process's only copy", samples, NO_LOSS)


def only_large_copy(launcher: Launcher, table: Table) -> None:
    # The smaller size of each direction is about the smallest that sets the engine up.
    for way, size, target in (
        ("up", 80 * MIB, NO_LOSS),
        ("down", 144 * MIB, NO_LOSS),
        ("up", GIB, 3),
        ("down", GIB, NO_LOSS),
    ):
        samples = last_in_fresh_process(launcher, [f"reserve {size}", f"{way} {size} uncached"])
        table.speedup(f"{size_name(size)} {way}, a process's only copy", samples, target)


def allocation(launcher: Launcher, table: Table) -> None:
    first_pin = last_in_fresh_process(launcher, [f"reserve {KIB}", f"pin {GIB}"])
    table.speedup("First `cudaMallocHost` of 1 GiB", first_pin, 7)
    with launcher.start_pair() as pair:
        churn = pair.compare(f"churn {16 * MIB} device 500")
        table.speedup("`cudaMalloc` + `cudaFree`, 16 MiB", churn, 3)
        # Rounds are short enough that `run` never goes idle and has to fill its cache again.
        table.speedup("Pin and free 4 KiB", pair.compare(f"churn {4 * KIB} pinned 100"), 100)


def untouched(launcher: Launcher, table: Table) -> None:
    with launcher.start_batch(ROUNDS, f"reserve {16 * MIB}") as batch:
        only_copy = batch.each_once(f"down {16 * MIB} untouched")
        table.speedup("16 MiB down into untouched memory, a process's only copy", only_copy, 1)
    for size in (8 * MIB, 256 * MIB):
        with launcher.start_batch(ROUNDS, f"reserve {KIB}") as batch:
            samples = batch.each_once(f"register {size}")
            table.speedup(f"A first `cudaHostRegister`, of {size_name(size)} untouched", samples, 1)


def hold_driver(launcher: Launcher, table: Table) -> None:
    loop = 'for turn in 1 2 3 4; do echo launch 1 | "$0" || exit; done'
    script = replace(launcher, program=("sh", "-c", loop, *launcher.command(False)))
    samples = interleave(5, lambda under_run: script.once(under_run, [], ["--hold-driver"])[0])
    table.speedup("A script of 4 short programs, `--hold-driver`", samples, 1)


def warm_start(launcher: Launcher, table: Table) -> None:
    trial = 50_000_000
    steps = int(trial * 0.3 / launcher.once(False, [f"compute {trial}"])[1][0])
    startups: list[float] = []

    def whole_process(under_run: bool) -> float:
        wall, times = launcher.once(
            under_run, [f"compute {steps}", f"reserve {MIB}"], ["--warm-start"]
        )
        if not under_run:
            startups.append(times[1])
        return wall

    samples = interleave(ROUNDS, whole_process)
    startup = statistics.median(startups)
    share = (samples.plain_median - samples.run_median) / startup
    result = f"shorter by {share:.0%} of {time_name(startup)} start-up"
    table.row("300 ms of host work, `--warm-start`", samples, result, "80%", share >= 0.8)


def overhead(launcher: Launcher, table: Table) -> None:
    launches = Samples([], [])
    for turn in range(8):
        with launcher.start_pair(turn=turn) as pair:
            launches.extend(pair.compare("launch 50", 75))
    table.speedup("Nothing to gain: launches and tiny copies", launches, 0.98)
    for name, work in (
        ("`main`", "compute 0"),
        ("the end of the first `cudaMalloc`", f"reserve {KIB}"),
    ):
        samples = interleave(31, partial(launcher.time_to_finish, work))
        added = samples.run_median - samples.plain_median
        result = f"{added * 1e3:+.1f} ms"
        table.row(f"From launch to {name}", samples, result, "under 10 ms", added < 0.01)


def pytorch(launcher: Launcher, table: Table) -> None:
    if importlib.util.find_spec("torch") is None:
        print("benchmark: skipped pytorch, which is not installed", file=sys.stderr)
        return
    subject = (sys.executable, str(Path(__file__).with_name("torch_subject.py")))
    with replace(launcher, program=subject).start_batch(ROUNDS, "start") as batch:
        for work, target in (("cuda", 4), ("cpu", 6), ("pin_memory", 3)):
            table.speedup(f"PyTorch, first `.{work}()` of 1 GiB", batch.each_once(work), target)


GROUPS: dict[str, Callable[[Launcher, Table], None]] = {
    group.__name__: group
    for group in (
        copy_speed,
        pytorch,
        allocation,
        untouched,
        warm_start,
        hold_driver,
        overhead,
        any_copy,
        only_large_copy,
        only_small_copy,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build/release")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    launcher = Launcher(options.build)
    try:
        launcher.once(True, [f"reserve {KIB}"])
        table = Table()
        for name in options.groups or GROUPS:
            GROUPS[name](launcher, table)
    except (SubjectFailed, OSError) as failure:
        print(f"benchmark: {failure}", file=sys.stderr)
        return 1
    print(f"\n{table.missed} missed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
