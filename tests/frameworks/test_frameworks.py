"""Runs real frameworks plain, under `explain`, and under `run`: bare, with --pool and with the
flags that `explain` gives. Each program prints digests of its results, which must be the same."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from needs_gpu import has_gpu

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD_DIR", HERE.parents[1] / "build" / "release"))
HEADRACE = BUILD / "bin" / "headrace"


class FrameworkTest(unittest.TestCase):
    package = ""

    def setUp(self):
        if not has_gpu():
            self.skipTest("no GPU")
        if importlib.util.find_spec(self.package) is None:
            self.skipTest(f"{self.package} is not installed")
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)

    def output_of(self, launcher, program, variables):
        ended = subprocess.run(
            [*launcher, sys.executable, "-B", HERE / "programs" / program],
            env={**os.environ, **variables},
            cwd=self.dir,
            capture_output=True,
            text=True,
            timeout=300,
        )
        self.assertEqual(ended.returncode, 0, f"{launcher}\n{ended.stderr}")
        return ended.stdout

    def agree(self, program, uses, **variables):
        """`uses` names the counts that show `run` took part. Returns `explain`'s report."""
        summary, report = self.dir / "summary.json", self.dir / "report.json"
        launchers = (
            [],
            [HEADRACE, "run", "--json", summary, "--"],
            [HEADRACE, "run", "--pool", "--"],
            [HEADRACE, "explain", "--json", report, "--"],
        )
        with ThreadPoolExecutor() as pool:
            plain, accelerated, pooled, recorded = pool.map(
                lambda launcher: self.output_of(launcher, program, variables), launchers
            )
        self.assertNotEqual(plain, "")
        self.assertEqual(accelerated, plain)
        self.assertEqual(pooled, plain)
        self.assertEqual(recorded, plain)

        counts = json.loads(summary.read_text())
        for count in uses:
            self.assertGreater(counts[count], 0, counts)
        explained = json.loads(report.read_text())
        self.assertGreater(explained["totals"]["uploaded_bytes"], 0)
        if flags := explained["run"]["flags"]:
            flagged = self.output_of([HEADRACE, "run", *flags, "--"], program, variables)
            self.assertEqual(flagged, plain, flags)
        return explained


class PyTorch(FrameworkTest):
    package = "torch"

    def test_training_with_forked_workers_and_pinned_batches(self):
        self.agree("torch_training.py", ["fast_pins", "staged_copies"])

    def test_training_with_expandable_segments(self):
        self.agree(
            "torch_training.py",
            ["fast_pins", "staged_copies"],
            PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True",
        )

    def test_training_without_its_own_cache(self):
        self.agree("torch_training.py", ["device_reuses"], PYTORCH_NO_CUDA_MEMORY_CACHING="1")

    def test_graphs(self):
        self.agree("torch_graphs.py", ["device_reuses", "fast_pins", "staged_copies"])

    def test_tensors_shared_between_processes(self):
        self.agree("torch_sharing.py", ["device_reuses", "staged_copies"])

    def test_its_own_profiler(self):
        report = self.agree("torch_profiler.py", ["staged_copies"])
        self.assertIn("profiler", json.dumps(report["not_checked"]))

    def test_its_own_profiler_after_a_warm_start(self):
        """A wrong order of exit handlers corrupts the heap, which shows in only some runs."""
        python = Path(sys.executable).resolve().name
        warmed = [HEADRACE, "run", "--warm-start", "--warm-program", python, "--"]
        with ThreadPoolExecutor() as pool:
            outputs = pool.map(
                lambda launcher: self.output_of(launcher, "torch_profiler.py", {}),
                [[], *[warmed] * 10],
            )
        self.assertEqual(len(set(outputs)), 1)

    def test_one_nccl_rank(self):
        self.agree("torch_nccl.py", ["staged_copies"], NCCL_SOCKET_IFNAME="lo")

    def test_cublas_cufft_and_cudnn(self):
        self.agree("torch_libraries.py", ["device_reuses", "staged_copies"])


class CuPy(FrameworkTest):
    package = "cupy"

    def test_arrays_streams_and_graphs(self):
        self.agree("cupy_arrays.py", ["device_reuses", "fast_pins", "staged_copies"])


class Jax(FrameworkTest):
    package = "jax"

    def test_training(self):
        self.agree("jax_training.py", ["fast_pins"], XLA_PYTHON_CLIENT_PREALLOCATE="false")

    def test_training_without_its_own_cache(self):
        self.agree("jax_training.py", ["fast_pins"], XLA_PYTHON_CLIENT_ALLOCATOR="platform")


class Numba(FrameworkTest):
    package = "numba"

    def test_kernels_and_host_arrays(self):
        self.agree(
            "numba_kernels.py",
            ["device_reuses", "fast_pins", "staged_copies"],
            NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT="0",  # or it frees eleven arrays at a time
        )


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(77 if len(result.skipped) >= result.testsRun else 0)
