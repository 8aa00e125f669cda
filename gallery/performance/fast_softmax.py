# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "torch",
#     "matplotlib",
#     "numpy>=2.3",
# ]
#
# [tool.cuda-core-docs]
# measures-time = true
# sanitizer-args = ["--quick"]
# topics = ["kernels", "algorithms", "timing"]
# figures = ["Bandwidth of four softmaxes, PyTorch and a copy."]
# ///
"""
Fuse a softmax into one kernel
==============================

Softmax turns each row of a matrix into probabilities: subtract the row's maximum, take
``exp``, and divide by the row's sum. That is three passes over the row. You will *fuse*
them, so that each number comes from memory only once.
"""

# %%
# Set up
# ------
# PyTorch makes the arrays, and works on our stream. ``build`` compiles one kernel.
# ``seconds`` times work between events, as :doc:`/how-to/profile` explains.
import sys
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from math import ceil

import matplotlib.pyplot as plt
import numpy as np
import torch
from cuda.core import (
    Device,
    EventOptions,
    Kernel,
    LaunchConfig,
    Program,
    ProgramOptions,
    launch,
)

quick = "--quick" in sys.argv  # Small sizes, for a run under compute-sanitizer.
device = Device()
device.set_current()
stream = device.create_stream()
torch.cuda.set_stream(torch.cuda.ExternalStream(int(stream.handle)))


def build(source: str, name: str) -> Kernel:
    program = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
    return program.compile("cubin", name_expressions=[name]).get_kernel(name)


def seconds(work: Callable[[], object]) -> float:
    """Return the median time of one call, after a call to warm up."""
    marks = []
    for _ in range(2 if quick else 16):
        work()
        marks.append(stream.record(options=EventOptions(timing_enabled=True)))
    stream.sync()
    return float(np.median([end - start for start, end in pairwise(marks)])) / 1e3


# %%
# Measure the limit first
# -----------------------
# At the least, softmax reads the matrix once and writes it once, just as a copy does.
rows, cols = (16 if quick else 32768), 4096
while 32 * rows * cols > torch.cuda.mem_get_info()[0]:  # Shrink to fit free memory.
    rows //= 2
torch.manual_seed(0)
data = torch.randn(rows, cols, device="cuda")
out = torch.empty_like(data)

copy_rate = 2 * data.nbytes / seconds(lambda: out.copy_(data)) / 1e9
peer_rate = 2 * data.nbytes / seconds(lambda: data.softmax(dim=1)) / 1e9
print(f"{rows} x {cols} floats; a device copy moves {copy_rate:,.0f} GB/s")

# %%
# Each step goes through ``measure``, which checks it and then times it. One of the
# inputs is near 1000, where ``exp`` overflows unless the maximum is subtracted first.
awkward = [torch.randn(shape, device="cuda") for shape in ((1, 1), (5, 4001), (37, 99))]
awkward[-1] += 1000
rates = {}


def run(kernel: Kernel, blocks: int, *tensors: torch.Tensor) -> None:
    """Launch with the tensors' addresses, then the shape of the first."""
    args = [t.data_ptr() for t in tensors] + [np.int32(n) for n in tensors[0].shape]
    launch(stream, LaunchConfig(grid=blocks, block=256), kernel, *args)


def measure(name: str, softmax: Callable[[torch.Tensor, torch.Tensor], None]) -> None:
    for x in (*awkward, data):
        y = torch.full_like(x, torch.nan)
        softmax(x, y)
        assert torch.allclose(y, x.softmax(dim=1), rtol=1e-4, atol=0)
    rates[name] = 2 * data.nbytes / seconds(lambda: softmax(data, out)) / 1e9
    print(f"{name}: {rates[name]:,.0f} GB/s, {rates[name] / copy_rate:.0%} of the copy")


# %%
# Step 1: a thread for each row
# -----------------------------
# This is the formula, written out. Neighbouring threads read a whole row apart, which
# is the slow pattern from :doc:`fast_saxpy`.
source = r"""
__global__ void softmax(const float* x, float* y, int rows, int cols)
{
    int row = blockIdx.x * 256 + threadIdx.x;
    if (row >= rows) return;
    x += row * cols, y += row * cols;
    float top = x[0], sum = 0.0f;
    for (int i = 0; i < cols; ++i) top = fmaxf(top, x[i]);
    for (int i = 0; i < cols; ++i) sum += expf(x[i] - top);
    for (int i = 0; i < cols; ++i) y[i] = expf(x[i] - top) / sum;
}
"""
by_thread = build(source, "softmax")
measure("1. a thread a row", lambda x, y: run(by_thread, ceil(len(x) / 256), x, y))

# %%
# Step 2: a block for each row
# ----------------------------
# Let 256 threads share a row, so that neighbours read neighbours. ``across_block``
# combines one value from each of them with shuffles, as in :doc:`fast_reduction`, and
# gives them all the answer.
#
# Each pass is a kernel of its own, as it would be if you wrote softmax with array
# operations. The matrix is read three times and written once, so this can reach only
# about half the speed of the copy.
passes = r"""
#define LOWEST __int_as_float(0xff800000)  // Minus infinity.
enum Op { MAX, SUM };

template <Op op> __device__ float across_block(float value)
{
    __shared__ float of_warp[8];
    auto join = [](float a, float b) { return op == MAX ? fmaxf(a, b) : a + b; };
    for (int half = 16; half > 0; half /= 2)
        value = join(value, __shfl_xor_sync(0xffffffff, value, half));
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < 8; ++warp) value = join(value, of_warp[warp]);
    return value;
}

__device__ float row_max(const float* x, int cols)
{
    float top = LOWEST;
    for (int i = threadIdx.x; i < cols; i += 256) top = fmaxf(top, x[i]);
    return across_block<MAX>(top);
}

__device__ float row_sum(const float* x, int cols, float top)
{
    float sum = 0.0f;
    for (int i = threadIdx.x; i < cols; i += 256) sum += expf(x[i] - top);
    return across_block<SUM>(sum);
}

__device__ void row_write(const float* __restrict__ x, float* __restrict__ y,
                          int cols, float top, float sum)
{
    float scale = 1.0f / sum;
    for (int i = threadIdx.x; i < cols; i += 256) y[i] = expf(x[i] - top) * scale;
}
"""
source = r"""
template <int PASS> __global__
void softmax(const float* x, float* y, float2* notes, int rows, int cols)
{
    x += blockIdx.x * cols, y += blockIdx.x * cols;
    float2 note = notes[blockIdx.x];  // The row's maximum and sum.
    if (PASS == 1) note.x = row_max(x, cols);
    if (PASS == 2) note.y = row_sum(x, cols, note.x);
    if (PASS == 3) row_write(x, y, cols, note.x, note.y);
    else if (threadIdx.x == 0) notes[blockIdx.x] = note;
}
"""
three = [build(passes + source, f"softmax<{number}>") for number in (1, 2, 3)]


def in_three_kernels(x: torch.Tensor, y: torch.Tensor) -> None:
    notes = x.new_zeros(len(x), 2)
    for kernel in three:
        run(kernel, len(x), x, y, notes)


measure("2. three kernels", in_three_kernels)

# %%
# Step 3: one kernel
# ------------------
# Do the same three passes in one kernel. The second and third now come moments after
# the first, and can often find the row still in the cache.
source = r"""
__global__ void softmax(const float* x, float* y, int rows, int cols)
{
    x += blockIdx.x * cols, y += blockIdx.x * cols;
    float top = row_max(x, cols);
    row_write(x, y, cols, top, row_sum(x, cols, top));
}
"""
fused = build(passes + source, "softmax")
measure("3. fused", lambda x, y: run(fused, len(x), x, y))

# %%
# Step 4: keep the row in registers
# ---------------------------------
# A row of 4096 is only 16 numbers for each thread, and those fit in its
# :term:`registers <register>`. Then nothing is read twice, and ``exp`` is computed
# once.
#
# An array stays in registers only if the compiler knows its length and every index.
# That is easy when you compile at run time: build a kernel for the width you meet.
in_registers = r"""
template <int ITEMS>
__global__ void softmax(const float* x, float* y, int rows, int cols)
{
    x += blockIdx.x * cols + threadIdx.x, y += blockIdx.x * cols + threadIdx.x;
    int left = cols - threadIdx.x;
    float v[ITEMS], top = LOWEST, sum = 0.0f;

    for (int k = 0; k < ITEMS; ++k) v[k] = 256 * k < left ? x[256 * k] : LOWEST;
    for (int k = 0; k < ITEMS; ++k) top = fmaxf(top, v[k]);
    top = across_block<MAX>(top);

    for (int k = 0; k < ITEMS; ++k) sum += v[k] = expf(v[k] - top);
    float scale = 1.0f / across_block<SUM>(sum);

    for (int k = 0; k < ITEMS; ++k)
        if (256 * k < left) y[256 * k] = v[k] * scale;
}
"""


@cache
def kernel_for(items: int) -> Kernel:
    return build(passes + in_registers, f"softmax<{items}>")


def from_registers(x: torch.Tensor, y: torch.Tensor) -> None:
    run(kernel_for(ceil(x.shape[1] / 256)), len(x), x, y)


measure("4. in registers", from_registers)

# %%
# Compare
# -------
# PyTorch's softmax is fused too. Ours has the advantage of knowing the width.
fig, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
for group in (rates, {"PyTorch": peer_rate}, {"device copy": copy_rate}):
    ax.bar_label(ax.barh(list(group), list(group.values())), fmt=" {:,.0f}")
ax.set(xlabel="useful bytes moved (GB/s)", xmargin=0.12)
ax.invert_yaxis()
plt.show()

print(f"peer: PyTorch, {peer_rate / copy_rate:.0%} of a device copy")
print(f"best: {max(rates.values()) / copy_rate:.0%} of a device copy")

# %%
# The mistake to avoid
# --------------------
# Registers run out. For rows of tens of thousands, the compiler moves ``v`` to *local
# memory*, which is ordinary device memory, and tells you nothing. The answer stays
# right and the gain is lost. Check that ``kernel.attributes.local_size_bytes`` is 0,
# and use step 3 for wider rows.
#
# Next, :doc:`fast_matmul` is limited by arithmetic instead of memory.
