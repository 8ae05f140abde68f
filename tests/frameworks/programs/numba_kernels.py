"""Numba calls the driver itself, and allocates and frees every array."""

from numba import cuda
from results import samples, show


@cuda.jit
def scale(values, factor):
    at = cuda.grid(1)
    if at < values.size:
        values[at] *= factor


for turn in range(16):
    stream = cuda.stream() if turn % 2 else 0
    values = cuda.to_device(samples(32, turn), stream=stream)
    scale.forall(values.size, stream=stream)(values, 3)
    result = values.copy_to_host(stream=stream)
    cuda.synchronize()
    show(f"turn {turn}", result)
    del values

pinned = cuda.pinned_array_like(result)
mapped = cuda.mapped_array_like(result)
pinned[:] = mapped[:] = result
scale.forall(mapped.size)(mapped, 5)
cuda.synchronize()
show("mapped", mapped)
with cuda.pinned(result):
    cuda.to_device(pinned).copy_to_host(result)
show("registered", result)
