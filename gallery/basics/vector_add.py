# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3"]
#
# [tool.cuda-core-docs]
# topics = ["kernels", "memory"]
# ///
"""
Add two vectors
===============

You will compile a kernel, give it two arrays, and read the sum back. Nearly every
cuda.core program has these same steps, so this is a good file to start from.
"""

# %%
# Write and compile the kernel
# ----------------------------
# A *kernel* is a function that the GPU runs in many threads at once. Each thread works
# out its own index and adds one pair of numbers. Threads come in whole *blocks*, so the
# last block usually has some to spare. The ``if`` keeps those away from memory that is
# not ours.
#
# ``__global__`` marks the function as a kernel, and ``extern "C"`` keeps its name as
# written, so that we can ask for it. :class:`~cuda.core.Program` compiles it to a
# *cubin*: machine code for this GPU.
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
extern "C" __global__
void add(const float* a, const float* b, float* total, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) total[i] = a[i] + b[i];
}
"""

device = Device()
device.set_current()
options = ProgramOptions(arch=f"sm_{device.arch}")
add = Program(source, "c++", options).compile("cubin").get_kernel("add")

# %%
# Fill the inputs on the host
# ---------------------------
# The *host* is the CPU and its memory. The GPU can copy straight from *pinned* memory,
# which is host memory that the operating system will not move. NumPy views it without
# making a copy.
n = 1_000_003
nbytes = n * np.dtype(np.float32).itemsize

pinned = LegacyPinnedMemoryResource()
host_a, host_b, host_total = (pinned.allocate(nbytes) for _ in range(3))
a = np.from_dlpack(host_a).view(np.float32)
b = np.from_dlpack(host_b).view(np.float32)
total = np.from_dlpack(host_total).view(np.float32)

rng = np.random.default_rng(0)
a[:] = rng.random(n)
b[:] = rng.random(n)

# %%
# Copy, launch, copy back
# -----------------------
# A *stream* is a queue of work for the GPU. Each call below joins the queue and returns
# at once. The GPU then does the work in that order.
#
# The *grid* is all the blocks of one launch. Round its size up, so that every element
# gets a thread. ``n`` goes as ``np.int32`` to match the kernel's ``int``.
stream = device.create_stream()
gpu_a, gpu_b, gpu_total = (device.allocate(nbytes, stream=stream) for _ in range(3))
gpu_a.copy_from(host_a, stream=stream)
gpu_b.copy_from(host_b, stream=stream)

block = 256
grid = (n + block - 1) // block
config = LaunchConfig(grid=grid, block=block)
launch(stream, config, add, gpu_a, gpu_b, gpu_total, np.int32(n))

gpu_total.copy_to(host_total, stream=stream)
print(f"{grid} blocks of {block} threads, {grid * block - n} of them idle")

# %%
# Wait, then check
# ----------------
# :meth:`Stream.sync <cuda.core.Stream.sync>` waits until the queue is empty. Only
# then does ``total`` hold the answer.
stream.sync()
np.testing.assert_array_equal(total, a + b)
print(f"{a[0]:.4f} + {b[0]:.4f} = {total[0]:.4f}")
print(f"all {n:,} sums match NumPy")

for buffer in (gpu_a, gpu_b, gpu_total):
    buffer.close(stream)
stream.close()

# %%
# The mistake to avoid
# --------------------
# If you read ``total`` before ``stream.sync()``, you get no error. You get whatever
# was in that memory, and on a small input it may even be right by luck.
#
# Next, :doc:`kernel_printf` shows how to look inside a running kernel.
