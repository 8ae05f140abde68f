"""Judges each case against its bar, and prints it."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence

from company_harness import SIDES, Case, Side

LEAST_SPEEDUP = 0.95
MOST_TAIL_GROWTH = 1.5
LEAST_FIRST_UPLOADS_SPEEDUP = 2
LEAST_SHARE_OF_PINNED = 0.7
LEAST_TURNS_FOR_ERROR = 3
PINNED_UPLOADS = "24 MiB pinned"

HEADING = f"""\
Times are plain, then under `run`. "faster" is plain's mean over `run`'s; its bar is \
{LEAST_SPEEDUP}, or {LEAST_FIRST_UPLOADS_SPEEDUP} for first uploads.
"±" is its standard error, from the spread between {LEAST_TURNS_FOR_ERROR} or more rounds.
"growth" is `run`'s 99th percentile over plain's; its bar is {MOST_TAIL_GROWTH}. \
n is the smaller side's number of samples:
below 100, the 99th percentile is the worst sample. CPU time is the whole process's, for one sample.

{"":35}{"n":>6}{"mean":>14}{"faster":>7}{"±":>6}{"p99":>14}{"growth":>7}{"worst":>14}{"CPU":>14}"""


def mean(case: Case) -> float:
    return statistics.fmean(case.nanoseconds)


def p99(case: Case) -> float:
    return sorted(case.nanoseconds)[math.ceil(len(case.nanoseconds) * 99 / 100) - 1]


def worst(case: Case) -> float:
    return max(case.nanoseconds)


def cpu(case: Case) -> float:
    return case.cpu_seconds * 1e9 / len(case.nanoseconds)


def standard_error(ratio: float, cases: Sequence[Case]) -> str:
    """A process's samples share its luck with cores and neighbours, so each process counts once."""
    if any(len(case.means) < LEAST_TURNS_FOR_ERROR for case in cases):
        return ""
    shares = (
        statistics.stdev(case.means) / math.sqrt(len(case.means)) / mean(case) for case in cases
    )
    return f"{ratio * math.hypot(*shares):.2f}"


def time_name(nanoseconds: float) -> str:
    for unit, name in ((1e3, "µs"), (1e6, "ms")):
        if nanoseconds < 999.5 * unit:
            return f"{round(nanoseconds / unit, 2):.3g}{name}"
    return f"{nanoseconds / 1e9:.3g}s"


def verdict(missed: list[str]) -> str:
    return f"MISSED {', '.join(missed)}" if missed else "met"


def print_case(scenario: str, label: str, sides: Mapping[str, Side]) -> bool:
    """Returns whether it met its bars."""
    if any(label not in side.cases for side in sides.values()):
        print(f" {label:34} MISSED: one side did not get this far")
        return False
    plain, run = (sides[side].cases[label] for side in SIDES)
    speedup, growth = mean(plain) / mean(run), p99(run) / p99(plain)
    first_uploads = scenario.startswith("first_uploads")
    bars = {
        "mean": speedup >= (LEAST_FIRST_UPLOADS_SPEEDUP if first_uploads else LEAST_SPEEDUP),
        "p99": growth <= MOST_TAIL_GROWTH,
    }
    remark = ""
    if scenario == "upload_threads" and label != PINNED_UPLOADS:
        share = mean(sides["plain"].cases[PINNED_UPLOADS]) / mean(run)
        bars["share"] = share >= LEAST_SHARE_OF_PINNED
        remark = f" ({share:.0%} of pinned speed; bar {LEAST_SHARE_OF_PINNED:.0%})"
    means, tails, worsts, cpus = (
        f"{time_name(figure(plain)):>7}{time_name(figure(run)):>7}"
        for figure in (mean, p99, worst, cpu)
    )
    count = min(len(plain.nanoseconds), len(run.nanoseconds))
    missed = [name for name, met in bars.items() if not met]
    print(
        f" {label:34}{count:6}{means}{speedup:7.2f}{standard_error(speedup, (plain, run)):>6}"
        f"{tails}{growth:7.2f}{worsts}{cpus} {verdict(missed)}{remark}"
    )
    return not missed


def print_troubles(sides: Mapping[str, Side]) -> None:
    # A `run` that did nothing would meet most bars, so its warnings matter.
    for warning in sorted({each for done in sides["run"].summaries for each in done["warnings"]}):
        print(f" `run` warns: {warning}")
    for name, side in sides.items():
        for failure in side.failures:
            print(f" {failure.kind.upper()}, {name}: " + failure.detail.replace("\n", "\n    "))


def print_timed(scenario: str, sides: Mapping[str, Side], seconds: float) -> int:
    """Returns how many bars were missed. A hang or any other failure counts as one."""
    peaks = ", ".join(
        f"{max(side.peak_bytes) >> 20} MiB {name}"
        for name, side in sides.items()
        if side.peak_bytes
    )
    print(f"{scenario} ({seconds:.1f} s){': peak resident ' if peaks else ''}{peaks}")
    labels = dict.fromkeys(label for side in sides.values() for label in side.cases)
    missed = sum(not print_case(scenario, label, sides) for label in labels)
    print_troubles(sides)
    return missed + any(side.failures for side in sides.values())


def print_counted(scenario: str, sides: Mapping[str, Side], seconds: float) -> int:
    """Returns 1 if `run` failed more often. The runtime has races of its own at exit."""
    print(f"{scenario} ({seconds:.1f} s)")
    for name, side in sides.items():
        kinds = [failure.kind for failure in side.failures]
        print(
            f" {name}: {kinds.count('crash')} crashes, {kinds.count('hang')} hangs and"
            f" {kinds.count('error')} errors in {side.processes} runs"
        )
    print_troubles(sides)
    return int(len(sides["run"].failures) > len(sides["plain"].failures))
