# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "cupy-cuda13x[ctk]",
#     "matplotlib",
#     "numpy>=2.3",
# ]
#
# [tool.cuda-core-docs]
# measures-time = true
# sanitizer-args = ["--quick"]
# topics = ["algorithms", "shared memory", "timing"]
# figures = ["Bandwidth of four prefix sums, CuPy and a copy."]
# ///
"""
Compute a prefix sum in one pass
================================

A *scan*, or prefix sum, is NumPy's ``cumsum``: each output is the sum of all the inputs
up to it. Every block needs a total from all the blocks before it, which seems to call
for several passes over memory. You will get it down to one.
"""

# %%
# Set up
# ------
# CuPy makes the arrays, and works on our stream. ``build`` compiles one kernel.
# ``seconds`` times work between events, as :doc:`/how-to/profile` explains.
import sys
from collections.abc import Callable
from itertools import pairwise
from math import ceil

import cupy as cp
import matplotlib.pyplot as plt
import numpy as np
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
cp.cuda.Stream.from_external(stream).use()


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
# At the least, a scan reads each element once and writes it once, just as a copy does.
# The input holds small whole numbers of both signs. Their sums stay small enough for
# ``float32`` to hold exactly, so the check can be exact too.
n = 2**17 if quick else 2**28
while 24 * n > cp.cuda.Device().mem_info[0]:  # Shrink to fit the free memory.
    n //= 2
rng = cp.random.Generator(cp.random.Philox4x3210(seed=0))
data = cp.rint(200 * rng.random(n, dtype=cp.float32) - 100)
out = cp.empty_like(data)

copy_rate = 8 * n / seconds(lambda: cp.copyto(out, data)) / 1e9
peer_rate = 8 * n / seconds(data.cumsum) / 1e9
expected = data.cumsum()
print(f"{n:,} floats; a device copy moves {copy_rate:,.0f} GB/s")

# %%
# Each step goes through ``measure``, which checks it at awkward sizes and at the full
# size, and then times it.
rates = {}


def run(kernel: Kernel, blocks: int, *arrays: cp.ndarray) -> None:
    """Launch with the arrays' addresses, then the length of the first."""
    args = [array.data.ptr for array in arrays] + [np.int32(arrays[0].size)]
    launch(stream, LaunchConfig(grid=blocks, block=256), kernel, *args)


def measure(name: str, scan: Callable[[cp.ndarray, cp.ndarray], None]) -> None:
    for size in (1, 1027, n - 1, n):
        out.fill(np.nan)
        scan(data[:size], out[:size])
        assert abs(out[:size] - expected[:size]).max() == 0
    rates[name] = 8 * n / seconds(lambda: scan(data, out)) / 1e9
    print(f"{name}: {rates[name]:,.0f} GB/s, {rates[name] / copy_rate:.0%} of the copy")


# %%
# Step 1: scan tiles, then add offsets
# ------------------------------------
# Each block scans a *tile* of 256 elements in :term:`shared memory`. Every element adds
# the one 1 place before it, then 2 places, then 4, and after eight rounds the tile is
# done. Scanning the tiles' totals, in the same way, tells each tile what came before
# it. A second kernel adds that on.
simple = r"""
__global__ void scan_tiles(const float* x, float* y, float* totals, int n)
{
    __shared__ float sums[256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    float sum = i < n ? x[i] : 0.0f;
    for (int back = 1; back < 256; back *= 2) {
        sums[t] = sum;
        __syncthreads();
        if (t >= back) sum += sums[t - back];
        __syncthreads();
    }
    if (i < n) y[i] = sum;
    if (t == 255) totals[blockIdx.x] = sum;
}

template <int TILE> __global__ void add_offsets(float* y, const float* totals, int n)
{
    float offset = totals[blockIdx.x];  // Block 0 mends tile 1, and so on.
    int start = (blockIdx.x + 1) * TILE, end = min(start + TILE, n);
    for (int i = start + threadIdx.x; i < end; i += 256) y[i] += offset;
}
"""


def scan_then_add(source: str, tile: int) -> Callable[[cp.ndarray, cp.ndarray], None]:
    scan_tiles = build(source, "scan_tiles")
    add_offsets = build(simple, f"add_offsets<{tile}>")

    def scan(x: cp.ndarray, y: cp.ndarray) -> None:
        totals = cp.empty(ceil(x.size / tile), cp.float32)
        run(scan_tiles, totals.size, x, y, totals)
        if totals.size > 1:
            scan(totals, totals)
            run(add_offsets, totals.size - 1, y, totals)

    return scan


measure("1. scan, then add", scan_then_add(simple, 256))

# %%
# Step 2: large tiles in registers
# --------------------------------
# Step 1 stops at sixteen ``__syncthreads()`` barriers, and each thread has only one
# element to show for it. In ``Tile``, each thread holds many groups of four elements in
# its registers. It scans a group by itself. A :term:`warp` of 32 threads joins its
# groups with *shuffles*, which read another thread's register. Only the eight warp
# totals go through shared memory, behind a single barrier.
GROUPS = 12
TILE = 256 * 4 * GROUPS
tiles = f"constexpr int GROUPS = {GROUPS}, TILE = {TILE};"
tiles += r"""
__device__ float warp_scan(float value)
{
    for (int back = 1; back < 32; back *= 2) {
        float other = __shfl_up_sync(0xffffffff, value, back);
        if (threadIdx.x % 32 >= back) value += other;
    }
    return value;
}

struct Tile {
    alignas(16) float v[GROUPS][4];  // Group g starts at element first + 128 * g.
    int first;
    bool whole;  // Is all of the tile inside the array?
    float before_warp = 0.0f, total = 0.0f;

    __device__ Tile(int index, const float* x, int n)
    {
        first = index * TILE + threadIdx.x / 32 * (TILE / 8) + threadIdx.x % 32 * 4;
        whole = (index + 1) * TILE <= n;
        if (whole)
            for (int g = 0; g < GROUPS; ++g)
                *(float4*)v[g] = *(const float4*)&x[first + 128 * g];
        else
            #pragma unroll
            for (int g = 0; g < GROUPS; ++g)
                for (int k = 0, i = first + 128 * g; k < 4; ++k, ++i)
                    v[g][k] = i < n ? x[i] : 0.0f;
    }

    __device__ void scan()
    {
        float carry = 0.0f;  // The sum of this warp's earlier groups.
        #pragma unroll
        for (int g = 0; g < GROUPS; ++g) {
            for (int k = 1; k < 4; ++k) v[g][k] += v[g][k - 1];
            float through = carry + warp_scan(v[g][3]);
            float before = __shfl_up_sync(0xffffffff, through, 1);
            for (int k = 0; k < 4; ++k) v[g][k] += threadIdx.x % 32 ? before : carry;
            carry = __shfl_sync(0xffffffff, through, 31);
        }
        __shared__ float warp_totals[8];
        if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = carry;
        __syncthreads();
        for (int warp = 0; warp < 8; ++warp) {
            if (warp == threadIdx.x / 32) before_warp = total;
            total += warp_totals[warp];
        }
    }

    __device__ void store(float* y, int n, float offset)
    {
        #pragma unroll
        for (int g = 0; g < GROUPS; ++g) {
            int i = first + 128 * g;
            for (int k = 0; k < 4; ++k) v[g][k] += offset + before_warp;
            if (whole) *(float4*)(y + i) = *(float4*)v[g];
            else for (int k = 0; k < 4; ++k) if (i + k < n) y[i + k] = v[g][k];
        }
    }
};
"""
source = r"""
__global__ void scan_tiles(const float* x, float* y, float* totals, int n)
{
    Tile tile(blockIdx.x, x, n);
    tile.scan();
    tile.store(y, n, 0.0f);
    if (threadIdx.x == 0) totals[blockIdx.x] = tile.total;
}
"""
large_scan = scan_then_add(tiles + source, TILE)
measure("2. large tiles", large_scan)

# %%
# Step 3: sum first, then scan
# ----------------------------
# Step 2 reads and writes the array twice, which holds it to half the speed of the copy.
# But the first kernel need not write the array at all. Let it find only the totals, and
# let the second scan each tile from its offset. Three trips instead of four raise the
# ceiling to two thirds.
source = r"""
__global__ void sum_tiles(const float* x, float* totals, int n)
{
    Tile tile(blockIdx.x, x, n);
    tile.scan();
    if (threadIdx.x == 0) totals[blockIdx.x] = tile.total;
}

__global__ void scan_from(const float* x, float* y, const float* totals, int n)
{
    float offset = blockIdx.x > 0 ? totals[blockIdx.x - 1] : 0.0f;
    Tile tile(blockIdx.x, x, n);
    tile.scan();
    tile.store(y, n, offset);
}
"""
sum_tiles = build(tiles + source, "sum_tiles")
scan_from = build(tiles + source, "scan_from")


def sum_then_scan(x: cp.ndarray, y: cp.ndarray) -> None:
    totals = cp.empty(ceil(x.size / TILE), cp.float32)
    run(sum_tiles, totals.size, x, totals)
    large_scan(totals, totals)
    run(scan_from, totals.size, x, y, totals)


measure("3. sum, then scan", sum_then_scan)

# %%
# Step 4: look back
# -----------------
# To read the array only once, a block must learn its offset while it still holds its
# tile. This is Merrill and Garland's *decoupled look-back*. Each block posts two
# notices on a board in device memory:
#
# 1. As soon as it can, the total of its ``OWN`` tile. That depends on no one.
# 2. Once it knows its offset, the total of everything ``SO_FAR``.
#
# Between the two, one warp reads the board backwards, 32 notices at a time. It adds up
# ``OWN`` totals until it meets a ``SO_FAR``. A notice is a single 64-bit word, so its
# kind and its value always arrive together. Memory works in *sectors* of 32 bytes, and
# each notice gets one to itself, so that blocks don't get in each other's way.
look_back = r"""
using Notice = unsigned long long;  // Zero means that nothing is posted yet.
constexpr Notice OWN = 1ull << 32, SO_FAR = 2ull << 32;
struct alignas(32) Slot { volatile Notice notice; };

__device__ float look_back(const Slot* board, int index)
{
    float offset = 0.0f;
    for (int other = index - 1 - threadIdx.x; ; other -= 32) {
        Notice notice = other < 0 ? SO_FAR : 0;  // Before the first tile, the sum is 0.
        for (int tries = 0; notice == 0; ++tries) {
            if (tries == 1 << 24) __trap();  // Fail, rather than hang.
            notice = board[other].notice;
        }
        unsigned found = __ballot_sync(0xffffffff, notice >= SO_FAR);
        float sums = warp_scan(__uint_as_float((unsigned)notice));
        offset += __shfl_sync(0xffffffff, sums, found ? __ffs(found) - 1 : 31);
        if (found) return offset;
    }
}

__global__ __launch_bounds__(256, 4)  // Leave registers for four blocks at once.
void scan(const float* x, float* y, Slot* board, int n)
{
    __shared__ int index;
    __shared__ float offset;
    if (threadIdx.x == 0) index = atomicAdd((Notice*)&board[gridDim.x], 1);
    __syncthreads();

    Tile tile(index, x, n);
    tile.scan();
    if (threadIdx.x < 32) {
        if (threadIdx.x == 0) board[index].notice = OWN | __float_as_uint(tile.total);
        float before = look_back(board, index);
        if (threadIdx.x == 0) {
            board[index].notice = SO_FAR | __float_as_uint(before + tile.total);
            offset = before;
        }
    }
    __syncthreads();
    tile.store(y, n, offset);
}
"""
single_pass = build(tiles + look_back, "scan")


def in_one_pass(x: cp.ndarray, y: cp.ndarray) -> None:
    blocks = ceil(x.size / TILE)
    board = cp.zeros((blocks + 1, 4), cp.uint64)  # The last slot hands out numbers.
    run(single_pass, blocks, x, y, board)


measure("4. one pass", in_one_pass)

# %%
# Compare
# -------
# What is left of the gap is waiting: a block that is looking back moves no data. There
# is one more price. How far a block looks back depends on timing, so on ordinary floats
# the last digits can differ from run to run. Step 3 always gives the same digits.
fig, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
for group in (rates, {"CuPy": peer_rate}, {"device copy": copy_rate}):
    ax.bar_label(ax.barh(list(group), list(group.values())), fmt=" {:,.0f}")
ax.set(xlabel="useful bytes moved (GB/s)", xmargin=0.12)
ax.invert_yaxis()
plt.show()

print(f"peer: CuPy, {peer_rate / copy_rate:.0%} of a device copy")
print(f"best: {max(rates.values()) / copy_rate:.0%} of a device copy")

# %%
# The mistake to avoid
# --------------------
# Don't number the tiles by ``blockIdx.x`` in step 4. CUDA does not promise to start
# blocks in order, so the running blocks could all be waiting for one that has no room
# to start. With numbers from a counter, a block only waits for blocks that have begun.
#
# Next, :doc:`fast_softmax` saves whole trips to memory by joining kernels.
