# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "matplotlib"]
#
# [tool.cuda-core-docs]
# topics = ["timing", "kernels"]
# measures-time = true
# sanitizer-args = ["--quick"]
# figures = ["Time against array size for NumPy, and the GPU with and without copies."]
# ///
"""
Find out when the GPU beats NumPy
=================================

You will compute one formula with NumPy and with a kernel, on arrays from tiny to
large. The result shows where the GPU starts to win, and what copying costs.
"""

# %%
# The same formula, twice
# -----------------------
# NumPy makes a pass over memory for each operation, on one CPU core. The kernel does
# them all while the value is in a :term:`register`.
import sys
import timeit

import matplotlib.pyplot as plt
import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

source = r"""
extern "C" __global__ void ripple(const float* x, float* y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = sinf(5 * x[i]) * expf(-x[i] * x[i]);
}
"""


def ripple_numpy(x: np.ndarray) -> np.ndarray:
    return np.sin(5 * x) * np.exp(-x * x)


device = Device()
device.set_current()
stream = device.create_stream()
options = ProgramOptions(arch=f"sm_{device.arch}")
ripple = Program(source, "c++", options).compile("cubin").get_kernel("ripple")
pinned = LegacyPinnedMemoryResource()

# %%
# Time three ways
# ---------------
# The fair comparison depends on where your data lives. If it starts and ends on the
# host, the GPU must pay for two copies. If other kernels made it and will use it,
# only the launch counts. Both GPU timings end with a wait, and each figure is the
# best of five runs.


def measure(n: int) -> list[float]:
    """Return seconds for NumPy, the GPU with copies, and the GPU without."""
    host_x, host_y = (pinned.allocate(4 * n) for _ in range(2))
    x, y = (np.from_dlpack(buffer).view(np.float32) for buffer in (host_x, host_y))
    x[:] = np.linspace(-3, 3, n, dtype=np.float32)
    gpu_x, gpu_y = (device.allocate(4 * n, stream=stream) for _ in range(2))
    config = LaunchConfig(grid=(n + 255) // 256, block=256)

    def with_copies() -> None:
        gpu_x.copy_from(host_x, stream=stream)
        launch(stream, config, ripple, gpu_x, gpu_y, np.int32(n))
        gpu_y.copy_to(host_y, stream=stream)
        stream.sync()

    def without_copies() -> None:
        launch(stream, config, ripple, gpu_x, gpu_y, np.int32(n))
        stream.sync()

    ways = (lambda: ripple_numpy(x), with_copies, without_copies)
    seconds = [min(timeit.repeat(way, number=1, repeat=5)) for way in ways]
    assert np.allclose(y, ripple_numpy(x), atol=1e-5)
    gpu_x.close(stream)
    gpu_y.close(stream)
    return seconds


# %%
# Compare
# -------
# The GPU's lines start flat. A launch and a wait cost the same however little work
# there is, and NumPy finishes a small array in less than that. On large arrays the
# GPU wins either way, but nearly all of its time goes to the copies.
sizes = [10**power + 1 for power in range(1, 5 if "--quick" in sys.argv else 8)]
times = 1e6 * np.array([measure(n) for n in sizes])
stream.close()

labels = ["NumPy", "GPU, with copies", "GPU, no copies"]
print(f"{'elements':>10}", *(f"{label:>17}" for label in labels))
for n, row in zip(sizes, times, strict=True):
    print(f"{n:10,}", *(f"{time:14,.0f} µs" for time in row))

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.loglog(sizes, times, marker="o", label=labels)
axes.set(xlabel="elements", ylabel="time (µs)")
axes.legend()
plt.show()

# %%
# The mistake to avoid
# --------------------
# Leave out ``stream.sync()`` and you time only how long it takes to queue the work.
# The GPU then seems equally fast at every size.
#
# The lesson for real programs is to copy once, run many kernels, and copy back once.
# :doc:`/learn/memory-and-streams` shows how.
