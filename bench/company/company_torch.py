"""company_torch.py SECONDS: ordinary PyTorch loops. It speaks and samples as main.cpp does."""

from __future__ import annotations

import json
import resource
import sys
import time
from collections.abc import Callable

import torch  # type: ignore[import-not-found, unused-ignore]

FLOATS_IN_MIB = 1 << 18


def measure(label: str, step: Callable[[], None], seconds: float) -> None:
    for _ in range(3):
        step()
    samples: list[int] = []
    cpu_at_start, start = time.process_time(), time.perf_counter()
    while not samples or time.perf_counter() - start < seconds * (3 if len(samples) < 200 else 1):
        began = time.perf_counter_ns()
        step()
        samples.append(time.perf_counter_ns() - began)
    cpu = time.process_time() - cpu_at_start
    print(json.dumps({"case": label, "cpu_seconds": cpu, "nanoseconds": samples}), flush=True)


def round_trip(mebibytes: int) -> Callable[[], None]:
    """Host work on OpenMP's threads before and after the GPU's."""
    source = torch.rand(mebibytes * FLOATS_IN_MIB)
    prepared, result = torch.empty_like(source), torch.empty_like(source)

    def step() -> None:
        torch.mul(source, 2, out=prepared)
        result.copy_(prepared.cuda().add_(1))
        result.sum()

    return step


def offload() -> Callable[[], None]:
    """An upload and a product, while another stream moves 512 MiB to pinned memory."""
    batch = torch.rand(4 * FLOATS_IN_MIB)
    state = torch.empty(512 * FLOATS_IN_MIB, device="cuda")
    saved = torch.empty(512 * FLOATS_IN_MIB, pin_memory=True)
    matrix = torch.rand(6144, 6144, device="cuda")
    aside = torch.cuda.Stream()
    torch.cuda.synchronize()

    def step() -> None:
        with torch.cuda.stream(aside):
            saved.copy_(state, non_blocking=True)
        batch.cuda()
        torch.matmul(matrix, matrix)
        torch.cuda.synchronize()

    return step


def main() -> None:
    # These steps are slow, and their process is dear, so they get more time than other cases.
    seconds = 2 * float(sys.argv[1])
    print("ready", flush=True)
    if not sys.stdin.readline():
        return
    weights = torch.ones(256 * FLOATS_IN_MIB)
    for _ in range(3):
        weights.cuda()
    for mebibytes in (4, 16):
        measure(f"host op, up, down, sum {mebibytes} MiB", round_trip(mebibytes), seconds)
    measure("up and matmul beside an offload", offload(), seconds)
    print(json.dumps({"peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}))


if __name__ == "__main__":
    main()
