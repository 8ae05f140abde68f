"""Starts subjects plain and under `headrace run`, and gathers what they report."""

from __future__ import annotations

import json
import os
import select
import signal
import socket
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SIDES = ("plain", "run")
SECONDS_TO_START = 120


@dataclass(frozen=True)
class Scenario:
    name: str
    cores: int | None = None
    """How many it is confined to."""
    processes: int = 1
    """For each side in a round."""
    paired: bool = False
    """Whether both sides run at once, and take short turns. See turns.hpp."""


@dataclass
class Case:
    nanoseconds: list[int] = field(default_factory=list)
    cpu_seconds: float = 0
    means: list[float] = field(default_factory=list)
    """Of each turn's own samples."""


@dataclass(frozen=True)
class Failure:
    kind: str
    """A hang, a crash or an error."""
    detail: str


@dataclass
class Side:
    """What one side's processes reported for one scenario, pooled."""

    processes: int = 0
    cases: dict[str, Case] = field(default_factory=dict)
    peak_bytes: list[int] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    summaries: list[Any] = field(default_factory=list)
    """From `run --json`, one for each process."""

    def add(self, ended: Ended) -> None:
        self.processes += 1
        earlier = {label: len(case.nanoseconds) for label, case in self.cases.items()}
        # What follows the last newline was cut short.
        for line in ended.output.split("\n")[:-1]:
            report = json.loads(line) if line.startswith('{"') else {}
            if "case" in report:
                case = self.cases.setdefault(report["case"], Case())
                case.nanoseconds += report["nanoseconds"]
                case.cpu_seconds += report["cpu_seconds"]
            elif "peak_bytes" in report:
                self.peak_bytes.append(report["peak_bytes"])
            elif "hang" in report:
                self.failures.append(Failure("hang", report["hang"]))
        for label, case in self.cases.items():
            if added := case.nanoseconds[earlier.get(label, 0) :]:
                case.means.append(statistics.fmean(added))
        if ended.failure:
            self.failures.append(ended.failure)
        if ended.summary:
            self.summaries.append(ended.summary)


@dataclass(frozen=True)
class Ended:
    output: str
    failure: Failure | None
    summary: Any


class Subject:
    """A process that waits for its turn before its first CUDA call."""

    def __init__(self, process: subprocess.Popen[bytes], summary: Path | None) -> None:
        self._process = process
        self._summary = summary

    def wait_until_ready(self) -> None:
        """If it never is, `play` reports why."""
        output = self._process.stdout
        assert output
        while select.select([output], [], [], SECONDS_TO_START)[0]:
            if output.readline() in (b"ready\n", b""):
                return

    def play(self, limit: float) -> Ended:
        try:
            output, errors = self._process.communicate(b"\n", timeout=limit)
        except subprocess.TimeoutExpired as late:
            self.kill()
            detail = f"killed after {limit:g} s\n{text_of(late.stderr)}"
            return Ended(text_of(late.stdout), Failure("hang", detail.strip()), None)
        status = self._process.returncode
        if status == 0:
            return Ended(text_of(output), None, self._read_summary())
        kind = "hang" if status == -signal.SIGALRM else "crash" if status < 0 else "error"
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Ended(text_of(output), Failure(kind, f"{how}\n{text_of(errors)}".strip()), None)

    def kill(self) -> None:
        """With the processes that it started."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            # One that is stuck in the driver cannot be killed, and must not hold up the rest.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)

    def _read_summary(self) -> Any:
        """It may be written a moment after the program has ended."""
        deadline = time.monotonic() + 1
        while self._summary and time.monotonic() < deadline:
            with suppress(FileNotFoundError, ValueError):
                return json.loads(self._summary.read_bytes())
            time.sleep(0.005)
        return None


def text_of(output: bytes | None) -> str:
    return (output or b"").decode(errors="replace")


@dataclass(frozen=True)
class Launcher:
    programs: Path
    """The folder of `headrace` and `company_subject`."""
    run_flags: Sequence[str]
    seconds: float
    scratch: Path

    @contextmanager
    def start(
        self, scenario: Scenario, side: str, number: int, partner: socket.socket | None = None
    ) -> Iterator[Subject]:
        """`number` tells apart the processes of one scenario."""
        command = [str(self.programs / "company_subject"), scenario.name, str(self.seconds)]
        if scenario.name == "torch_loop":
            command[:2] = [sys.executable, str(Path(__file__).with_name("company_torch.py"))]
        summary = None
        if side == "run":
            summary = self.scratch / f"{scenario.name}-{number}.json"
            flags = ["--quiet", "--json", str(summary), *self.run_flags]
            command = [str(self.programs / "headrace"), "run", *flags, "--", *command]
        with confined_to(scenario.cores):
            process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=[partner.fileno()] if partner else [],
                env=os.environ | ({"COMPANY_TURNS": str(partner.fileno())} if partner else {}),
            )
        if partner:
            partner.close()
        subject = Subject(process, summary)
        try:
            yield subject
        finally:
            subject.kill()


@contextmanager
def confined_to(cores: int | None) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def joined_sockets() -> tuple[socket.socket, socket.socket]:
    """For two subjects that take turns. The first has the first turn."""
    first, second = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    second.send(struct.pack("i", -1))
    return first, second


def turns(pairs: int, first: int = 0) -> list[str]:
    """Both sides `pairs` times, taking turns to go first."""
    return [SIDES[(first + pair + second) % 2] for pair in range(pairs) for second in (0, 1)]
