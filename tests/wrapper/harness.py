"""Starts programs under the `headrace` of a build, on the fake driver, in a scratch folder."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD_DIR", HERE.parents[1] / "build" / "release"))
HEADRACE = str(BUILD / "bin" / "headrace")
STEPS = str(BUILD / "test-bin" / "run_steps")
WORK = [STEPS, "start", "work"]
SUMMARY = "device allocations"

# Only a test that fails ever waits this long.
PATIENCE = 30

Process = subprocess.Popen[str]


def kernel_is_at_least(*version: int) -> bool:
    return tuple(int(part) for part in os.uname().release.split(".")[:2]) >= version


def shell(script: str, *arguments: str) -> list[str]:
    return ["sh", "-c", script, *arguments]


def state_of(process: int) -> str:
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


class WrapperTest(unittest.TestCase):
    wrapper: tuple[str, ...] = (HEADRACE, "run", "--")

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("HEADRACE_")}
        self.env["XDG_CACHE_HOME"] = str(self.dir / ".cache")
        self.env["HEADRACE_STANDBY_DIR"] = str(self.dir / ".standby")
        self.env["TMPDIR"] = str(self.dir)
        self.env["LD_LIBRARY_PATH"] = str(BUILD / "fake-driver")

    def wrapped(self, program: list[str]) -> list[str]:
        return [*self.wrapper, *program]

    def start(self, command: list[str], **options: Any) -> Process:
        """In a process group of its own, with a pipe for each stream unless `options` differ."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        prepare = options.pop("prepare", lambda: None)

        def in_child() -> None:
            os.setpgid(0, 0)
            for inherited in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
                signal.signal(inherited, signal.SIG_DFL)
            prepare()

        process = subprocess.Popen(
            command, cwd=self.dir, env=self.env, text=True, preexec_fn=in_child, **pipes | options
        )
        self.addCleanup(self.end, process)
        return process

    @staticmethod
    def end(process: Process) -> None:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError), process:
            pass

    def finish(self, command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
        process = self.start(command, **options)
        output, errors = process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def read_line(self, stream: IO[str] | None) -> str:
        """Empty at the end of the stream."""
        assert stream is not None
        line = b""
        while not line.endswith(b"\n"):
            self.assertTrue(select.select([stream], [], [], PATIENCE)[0], "nothing came")
            if not (byte := os.read(stream.fileno(), 1)):
                break
            line += byte
        return line.decode().strip()

    def eventually(self, holds: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            self.assertLess(time.monotonic(), deadline, f"never true: {what}")
            time.sleep(0.005)

    def compile(self, source: str, *flags: str) -> str:
        program = str(self.dir / "compiled")
        command = [os.environ.get("CC", "cc"), *flags, "-xc", "-", "-o", program]
        if subprocess.run(command, input=source, text=True, check=False).returncode != 0:
            self.skipTest(f"cannot build with {flags}")
        return program
