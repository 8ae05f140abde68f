#!/usr/bin/env python3
"""Times whole commands: plain, and under `headrace run` bare, with --auto and with --standby.

The program is examples/vector_sum.cu, or each of those in LIST. LIST has one command a line, after
any `--check FILE` for `headrace compare`. Needs a GPU that nothing else is using.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness import ROUNDS, SubjectFailed
from programs import SLOWEST_ALLOWED, ask, handling_share, split_checks

TIERS = {"run": [], "auto": ["--auto"], "standby": ["--standby"]}
APART_SECONDS = 0.5
BURST_RUNS = 50
# Long enough for the teardown that follows a quick exit.
SETTLING_SECONDS = 0.15


@dataclass(frozen=True)
class Run:
    seconds: float
    status: int
    output: str
    summary: str

    @property
    def handed_over(self) -> bool:
        return "handed the run" in self.summary


def median_of(runs: Iterable[Run]) -> float:
    return statistics.median(each.seconds for each in runs)


@dataclass(frozen=True)
class Starter:
    headrace: Path

    def run(self, tier: str, command: list[str], pause: float = 0) -> Run:
        """Pauses afterwards, which is not timed."""
        prefix = [str(self.headrace), "run", *TIERS[tier], "--"] if tier != "plain" else []
        began = time.perf_counter()
        ended = subprocess.run(
            [*prefix, *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        seconds = time.perf_counter() - began
        time.sleep(pause)
        return Run(seconds, ended.returncode, ended.stdout, ended.stderr)

    def standby(self, *flags: str) -> str:
        return subprocess.check_output([self.headrace, "standby", *flags], text=True)

    def in_each_tier(self, commands: list[list[str]]) -> dict[str, list[Run]]:
        """Standby goes last, since its started driver would speed up the others. It stays on."""
        runs: dict[str, list[Run]] = {"plain": [], "run": [], "auto": []}
        self.run("auto", commands[0], SETTLING_SECONDS)
        for turn, command in enumerate(commands):
            for tier in sorted(runs, reverse=turn % 2 == 1):
                runs[tier].append(
                    self.run(tier, command, 0 if tier == "plain" else SETTLING_SECONDS)
                )
        self.run("standby", commands[0], APART_SECONDS)
        runs["standby"] = [self.run("standby", command, APART_SECONDS) for command in commands]
        return runs


def time_vector_sum(starter: Starter, built: Path, scratch: Path, rounds: int, bursts: int) -> bool:
    program = scratch / built.name

    def build(version: int) -> None:
        program.unlink(missing_ok=True)
        program.write_bytes(built.read_bytes() + b"\0" * version)
        program.chmod(0o755)

    build(0)
    commands = [[str(program), str(60 + 10 * turn)] for turn in range(rounds)]
    runs = starter.in_each_tier(commands)
    listing = starter.standby()
    in_a_row: list[Run] = []
    burst_means = []
    for _ in range(bursts):
        burst = [starter.run("standby", commands[at % rounds]) for at in range(BURST_RUNS)]
        in_a_row += burst
        burst_means.append(statistics.mean(each.seconds for each in burst))
        time.sleep(APART_SECONDS)
    rebuilt = []
    for turn, command in enumerate(commands):
        build(turn + 1)
        rebuilt.append(starter.run("standby", command, APART_SECONDS))

    def result_of(run: Run) -> str:
        return f"{run.status} {run.output.rpartition(',')[0]}"  # without the time that it prints

    expected = [result_of(each) for each in runs["plain"]]
    if not all(each.startswith("0 correct") for each in expected):
        raise SubjectFailed(runs["plain"][0].summary.strip())
    print("| A small vector sum | Time | Range | Times faster | Handed over | Results |")
    print("|---|---|---|---|---|---|")
    all_same = True
    for label, made, samples, cycle in (
        ("Plain", runs["plain"], None, rounds),
        ("Bare `run`", runs["run"], None, rounds),
        ("`--auto`", runs["auto"], None, rounds),
        ("`--standby`, half a second apart", runs["standby"], None, rounds),
        (f"`--standby`, {BURST_RUNS} back to back", in_a_row, burst_means, BURST_RUNS),
        ("`--standby`, newly built", rebuilt, None, rounds),
    ):
        if not made:
            continue
        times = samples or [each.seconds for each in made]
        same = all(result_of(each) == expected[at % cycle % rounds] for at, each in enumerate(made))
        all_same &= same
        print(
            f"| {label} | {statistics.median(times) * 1e3:.1f} ms"
            f" | {min(times) * 1e3:.1f}-{max(times) * 1e3:.1f}"
            f" | {median_of(runs['plain']) / statistics.median(times):.2f}"
            f" | {sum(each.handed_over for each in made)} of {len(made)}"
            f" | {'same' if same else 'DIFFER'} |"
        )
    print(f"\n{listing}")
    for label, run in (("Half a second apart", runs["standby"][-1]), ("Newly built", rebuilt[-1])):
        print(f"{label}: {run.output}{run.summary}")
    return all_same


def results_of(starter: Starter, runs: dict[str, list[Run]], line: str) -> str:
    """Where outputs are not identical, `compare` tells timings from results."""
    checks, command = split_checks(line)
    plain = {(each.status, each.output) for each in runs["plain"]}
    shapes = {(status, re.sub(r"[-+.\de\s]+", " ", output)) for status, output in plain}
    doubtful = ["standby"] if checks or len(plain) > 1 else []
    for tier in TIERS:
        for each in runs[tier]:
            shape = (each.status, re.sub(r"[-+.\de\s]+", " ", each.output))
            if shape not in shapes or (len(plain) == 1 and (each.status, each.output) not in plain):
                doubtful.append(tier)
    verdicts = {
        ask(
            starter.headrace,
            ["compare", *TIERS[tier], *checks, "--runs", "2", "--phase-runs", "0"],
            command,
        )["results"]
        for tier in set(doubtful)
    }
    return next((each for each in ("differs", "not_verified") if each in verdicts), "same")


def time_programs(starter: Starter, lines: Iterable[str], rounds: int) -> bool:
    print(
        "| Program | In handling | Plain | `run` | `--auto` | `--standby` | Handed over | Results |"
    )
    print("|---|---|---|---|---|---|---|---|")
    heavy: list[dict[str, float]] = []
    slower = []
    passed = True
    for line in filter(None, map(str.strip, lines)):
        command = split_checks(line)[1]
        name = Path(command[0]).name
        try:
            share = handling_share(ask(starter.headrace, ["explain"], command))
            runs = starter.in_each_tier([command] * rounds)
            starter.standby("--stop")
            results = results_of(starter, runs, line)
        except (SubjectFailed, OSError, ValueError) as failure:
            print(f"startup: {shlex.join(command)}: {failure}", file=sys.stderr)
            starter.standby("--stop")
            passed = False
            continue
        gains = {tier: median_of(runs["plain"]) / median_of(runs[tier]) for tier in TIERS}
        heavy += [gains] if share > 0.5 else []
        slower += [f"{name} ({tier})" for tier in TIERS if gains[tier] < SLOWEST_ALLOWED]
        passed &= results != "differs"
        why_not = re.search("did not start the next run ahead: (.*)", runs["standby"][-1].summary)
        handed = why_not[1] if why_not else sum(each.handed_over for each in runs["standby"])
        print(
            f"| {name} | {share:.0%} | {median_of(runs['plain']) * 1e3:.0f} ms"
            f" | {' | '.join(f'{gain:.2f}' for gain in gains.values())} | {handed} | {results} |",
            flush=True,
        )
    if heavy:
        means = (statistics.geometric_mean(each[tier] for each in heavy) for tier in TIERS)
        listed = " / ".join(f"{mean:.2f}" for mean in means)
        print(f"\nGeometric means of the {len(heavy)} with over half in handling: {listed}")
    print(f"Over 3% slower: {', '.join(slower) or 'none'}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", metavar="BUILD", type=Path, help="such as build/release")
    parser.add_argument("list", metavar="LIST", type=argparse.FileType(), nargs="?")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="timed runs in each tier")
    parser.add_argument("--bursts", type=int, default=3, help="how often to run 50 back to back")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    starter = Starter(options.build.resolve() / "bin/headrace")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HEADRACE_STANDBY_DIR"] = scratch
        try:
            if options.list:
                return int(not time_programs(starter, options.list, options.rounds))
            built = options.build / "examples/vector_sum"
            return int(
                not time_vector_sum(starter, built, Path(scratch), options.rounds, options.bursts)
            )
        except (SubjectFailed, OSError) as failure:
            print(f"startup: {failure}", file=sys.stderr)
            return 1
        finally:
            starter.standby("--stop")


if __name__ == "__main__":
    sys.exit(main())
