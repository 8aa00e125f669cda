# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "matplotlib"]
#
# [tool.cuda-core-docs]
# topics = ["compiling", "memory"]
# figures = ["A noisy pulse, then the same signal smoothed, and its slope."]
# ///
"""
Fill a table in constant memory
===============================

You will find a ``__constant__`` array in compiled code, fill it from NumPy, and change
what a kernel does without compiling it again.
"""

# %%
# A filter with its weights in a table
# ------------------------------------
# *Constant memory* is a 64 KB space that kernels can only read. It has its own cache,
# which is fastest when all the threads of a :term:`warp` read the same element. A
# filter's weights are a good fit: at each turn of the loop, every thread wants
# ``weights[k]``.
import matplotlib.pyplot as plt
import numpy as np
from cuda.bindings import driver
from cuda.core import (
    Buffer,
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

source = r"""
__constant__ float weights[33];

extern "C" __global__ void filter(const float* signal, float* out, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int k = 0; k < 33; ++k) {
        int j = i + k - 16;
        if (0 <= j && j < n) sum += weights[k] * signal[j];
    }
    out[i] = sum;
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
code = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
kernel = code.get_kernel("filter")
print(f"the kernel uses {kernel.attributes.const_size_bytes} bytes of constant memory")

# %%
# Find the table
# --------------
# cuda.core has no call that looks up a variable, but the driver does.
# :meth:`~cuda.core.ObjectCode.get_module` gives it the handle that it needs. Wrap the
# address in a :class:`~cuda.core.Buffer` to copy to it as usual. The table lives as
# long as the code does, so name that as the ``owner``. A ``__device__`` variable is
# found in the same way.
status, address, size = driver.cuModuleGetGlobal(code.get_module(), b"weights")
assert status == driver.CUresult.CUDA_SUCCESS, status
table = Buffer.from_handle(int(address), size, owner=code)
print(f"weights holds {table.size // 4} floats")

# %%
# Two filters from one kernel
# ---------------------------
# A bell curve smooths the signal, and its derivative finds the edges. The copy is
# queued on the same stream as the launch, so the kernel sees the new weights.
n = 601
pinned = LegacyPinnedMemoryResource()
buffers = [pinned.allocate(4 * count) for count in (n, n, 33)]
host_signal, host_out, host_weights = buffers
signal, out, weights = (np.from_dlpack(buffer).view(np.float32) for buffer in buffers)
signal[:] = (abs(np.arange(n) - 300) < 120) + np.random.default_rng(0).normal(0, 0.1, n)

offsets = np.arange(-16, 17)
bell = np.exp(-((offsets / 8) ** 2))
bell /= bell.sum()
config = LaunchConfig(grid=(n + 255) // 256, block=256)

results = {}
for name, values in (("smoothed", bell), ("edges", offsets * bell / 2)):
    weights[:] = values
    table.copy_from(host_weights, stream=stream)
    launch(stream, config, kernel, host_signal, host_out, np.int32(n))
    stream.sync()
    np.testing.assert_allclose(out, np.correlate(signal, values, "same"), atol=1e-5)
    results[name] = out.copy()
stream.close()

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.plot(signal, color="silver", linewidth=1, label="signal")
for name, result in results.items():
    axes.plot(result, label=name)
axes.set(xlabel="sample", ylabel="value")
axes.legend()
plt.show()

# %%
# The mistake to avoid
# --------------------
# There is one table for each loaded :class:`~cuda.core.ObjectCode` on a device, not
# one for each launch. If two streams use different weights at the same time, they
# overwrite each other's. Pass such values in an ordinary buffer, as in
# :doc:`/gallery/basics/kernel_arguments`.
