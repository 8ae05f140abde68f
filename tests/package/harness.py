"""What an installed Headrace must do, whichever way it was installed."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
BUILD = Path(os.environ.get("BUILD_DIR", SOURCE / "build" / "check")).resolve()
COMPILERS = {"C": os.environ.get("CC", "cc"), "CXX": os.environ.get("CXX", "c++")}
APPS = {"C": "app.c", "CXX": "app.cpp"}

# What the module's own tests leave to these: that it is whole once installed.
MODULE_JOB = """
import importlib.metadata, importlib.resources, headrace
from headrace import _native
assert importlib.resources.files("headrace").joinpath("py.typed").is_file()
block = _native.allocate(1 << 20, 0, None)
assert headrace.device_statistics().live_bytes == 1 << 20
_native.free(block, 0)
headrace.trim()
assert headrace.device_statistics().reserved_bytes == 0
print("headrace", importlib.metadata.version("headrace"))
"""


def only_if_rebuilds_are_wanted() -> None:
    if not os.environ.get("HEADRACE_TEST_REBUILDS"):
        print("Skipped: this suite builds Headrace again. Set HEADRACE_TEST_REBUILDS=1 to run it.")
        sys.exit(77)


class PackageTest(unittest.TestCase):
    """Works in a scratch folder, with copies of the fake driver and of the subject."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name).resolve()
        (self.dir / "driver").mkdir()
        shutil.copy(BUILD / "fake-driver" / "libcuda.so.1", self.dir / "driver")
        self.subject = Path(shutil.copy(BUILD / "test-bin" / "package_subject", self.dir))
        shutil.copytree(HERE / "consumer", self.dir / "consumer")

        ours = ("HEADRACE_", "FAKE_CUDA_", "GIT_", "PYTHONPATH")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.on_fake_driver = {
            "LD_LIBRARY_PATH": str(self.dir / "driver"),
            "FAKE_CUDA_DELAY": "cuMemAlloc:500,cuMemFree:500",
            "XDG_CACHE_HOME": str(self.dir / "cache"),
            "HEADRACE_STANDBY_DIR": str(self.dir / "standby"),
            "HEADRACE_CUPTI": "off",
        }
        self.launcher: list[object] = []  # put before each program that uses the driver

    def call(self, *words: object, status: int = 0, **variables: str) -> str:
        """Returns standard output, or standard error if the command is meant to fail."""
        done = subprocess.run(
            [str(word) for word in words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=self.dir,
            env=self.env | variables,
            check=False,
        )
        self.assertEqual(done.returncode, status, f"{words}\n{done.stdout}\n{done.stderr}")
        return done.stdout if status == 0 else done.stderr

    def start(self, *words: object, status: int = 0) -> str:
        return self.call(*self.launcher, *words, status=status, **self.on_fake_driver)

    def unpack(self, tarball: Path) -> Path:
        (self.dir / "my tools").mkdir()
        self.call("tar", "-xzf", tarball, "-C", "my tools")
        (prefix,) = (self.dir / "my tools").iterdir()
        return prefix

    def commit_source(self) -> Path:
        """A repository with the working tree's files, whether or not they are committed."""
        repository = self.dir / "repository"
        listed = self.call("git", "-C", SOURCE, "ls-files", "-coz", "--exclude-standard")
        for name in listed.split("\0"):
            if (SOURCE / name).is_file():
                (repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(SOURCE / name, repository / name)
        git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost")
        self.call(*git, "init", "--initial-branch=main")
        self.call(*git, "add", "--all")
        self.call(*git, "commit", "--no-gpg-sign", "--message=Source")
        return repository

    def assert_command_works(self, headrace: Path) -> None:
        subject = ("--", self.subject)
        ran = json.loads(self.start(headrace, "run", "--no-self-check", "--json", "-", *subject))
        self.assertGreater(ran["device_reuses"], 90)
        self.assertEqual(self.start(headrace, "run", *subject), "right\n")
        self.start(headrace, "run", *subject, 42, status=42)
        summary = self.start(headrace, "run", "--standby", *subject, 42, status=42)
        self.start(headrace, "standby", "--stop")
        self.assertIn("started afresh", summary)
        self.assertNotIn("is missing", summary)

        explained = self.start(headrace, "explain", "--json", "-", "--html", "page.html", *subject)
        self.assertIn("alloc-churn", [found["id"] for found in json.loads(explained)["findings"]])
        self.assertIn("subject.c", explained, "lines are named by elfutils")
        self.assertIn("round_trip", (self.dir / "page.html").read_text())

    def assert_signals_pass(self, headrace: Path) -> None:
        command = [headrace, "run", "--", self.subject, "wait"]
        env = self.env | self.on_fake_driver
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env
        ) as running:
            self.assertEqual(running.stdout.readline(), b"waiting\n")
            running.terminate()
            self.assertEqual(running.wait(30), -signal.SIGTERM)
            self.assertEqual(running.stdout.read(), b"")

    def assert_module_works(self, python: Path, headrace: Path) -> None:
        self.assertEqual(self.start(python, "-c", MODULE_JOB), self.start(headrace, "--version"))

    def assert_cmake_project_works(self, language: str, *options: str) -> None:
        build = f"built in {language}"
        self.call("cmake", "-GNinja", "-Sconsumer", "-B", build, f"-DLANGUAGE={language}", *options)
        self.call("cmake", "--build", build)
        self.assertEqual(self.start(self.dir / build / "app"), "right\n")

    def assert_pkg_config_works(self, language: str, prefix: Path) -> None:
        only_ours = {"PKG_CONFIG_LIBDIR": str(prefix / "lib" / "pkgconfig")}
        flags = shlex.split(self.call("pkg-config", "--cflags", "--libs", "headrace", **only_ours))
        standard = "-std=c99" if language == "C" else "-std=c++17"
        self.call(COMPILERS[language], standard, f"consumer/{APPS[language]}", *flags, "-o", "app")
        self.assertEqual(self.start(self.dir / "app"), "right\n")
