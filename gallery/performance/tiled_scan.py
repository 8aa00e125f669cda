# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "cupy-cuda13x[ctk]>=14",
#     "matplotlib",
#     "numpy>=2.3",
# ]
#
# [tool.cuda-core-docs]
# measures-time = true
# counters = true
# module = "prefix_sum"
# sanitizer-args = ["--quick"]
# topics = ["algorithms", "shared memory", "timing"]
# figures = ["Bandwidth of three prefix sums, prefix_sum(), CuPy and a copy."]
# ///
"""
Compute a prefix sum, tile by tile
==================================

Compute a prefix sum, or *scan*, of a large array, working up from the Hillis-Steele
scan to reduce-then-scan. An *inclusive* scan is NumPy's ``cumsum``: each output is the
sum of all the inputs up to it. The difficulty is that every block needs a total from
all the blocks before it. This page has steps 1 to 3, and :doc:`fast_scan` has the last.
"""

# %%
# Set up
# ------
# CuPy makes the arrays, so our kernels must queue up behind its work.
# ``current_stream`` asks for its stream at every call, since a caller may have changed
# it.
import sys
from collections.abc import Callable
from functools import cache, partial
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
    Stream,
    launch,
)

quick = "--quick" in sys.argv  # Small sizes, for a run under compute-sanitizer.


def current_stream(*arrays: cp.ndarray) -> Stream:
    """Return the stream that CuPy is using now, on the GPU that it is using."""
    device = Device(cp.cuda.Device().id)
    for array in arrays:
        if not isinstance(array, cp.ndarray) or array.device.id != device.device_id:
            raise ValueError("the arrays must be CuPy's, and on its current GPU")
    device.set_current()  # It is CuPy's already, but a new thread has no context yet.
    return device.create_stream(cp.cuda.get_current_stream())


# %%
# ``build`` compiles a kernel for a GPU, when it is first asked for. ``seconds``
# times work between events, as :doc:`/how-to/profile` explains.


@cache
def build(source: str, name: str, gpu: int) -> Kernel:
    program = Program(source, "c++", ProgramOptions(arch=f"sm_{Device(gpu).arch}"))
    return program.compile("cubin", name_expressions=[name]).get_kernel(name)


def seconds(work: Callable[[], object]) -> float:
    """Return the median time of one call, after a call to warm up."""
    stream = current_stream()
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
spare = cp.empty_like(data)

copy_rate = 8 * n / seconds(lambda: cp.copyto(spare, data)) / 1e9
peer_rate = 8 * n / seconds(data.cumsum) / 1e9
print(f"{n:,} floats; a device copy moves {copy_rate:,.0f} GB/s")

# %%
# ``run`` launches the 256 threads a block that the kernels assume. Each step goes
# through ``measure``, which checks it at the full size, at awkward sizes and on a view
# that starts part of the way in, and then times it. The input is new each time, so that
# an earlier answer, left in memory, can't pass for this one.
rates = {}


def run(source: str, name: str, blocks: int, *arrays: cp.ndarray) -> None:
    """Launch with contiguous arrays' addresses, then the length of the first."""
    stream = current_stream(*arrays)
    kernel = build(source, name, arrays[0].device.id)
    args = [array.data.ptr for array in arrays] + [np.uint64(arrays[0].size)]
    launch(stream, LaunchConfig(grid=blocks, block=256), kernel, *args)


def measure(name: str, scan: Callable[[cp.ndarray], cp.ndarray]) -> None:
    for start, stop in ((0, n), (0, n - 1), (1, n), (0, 1027), (0, 1)):
        x = cp.rint(200 * rng.random(stop, dtype=cp.float32) - 100)[start:]
        assert (scan(x) == x.cumsum()).all()
    rates[name] = 8 * n / seconds(lambda: scan(data)) / 1e9
    print(f"{name}: {rates[name]:,.0f} GB/s, {rates[name] / copy_rate:.0%} of the copy")


# %%
# Step 1: scan tiles, then add offsets
# ------------------------------------
# Each block scans a *tile* of 256 elements in :term:`shared memory`. Every element adds
# the one 1 place before it, then 2 places, then 4, and after eight rounds the tile is
# done. This is the *Hillis-Steele* scan, also called Kogge-Stone.
#
# A tile's total is its *aggregate*. Scanning the aggregates, in the same way, tells
# each tile what came before it, and a second kernel adds that on. The whole scheme is
# known as *scan-then-propagate*.
#
# .. cells::
#    :alt: Three tiles are scanned alone. The second then gets 8 added, and the third
#       15.
#    :caption: Drawn for tiles of 3 in place of 256. The aggregates are orange.
#
#    x: [blue] 3 1 4 _*0.5 1 5 1 _*0.5 2 6 1
#    1>1 4.5>4.5 8>8
#    tiles: 3 4 [orange] 8 _*0.5 [plain] 1 6 [orange] 7 _*0.5 [plain] 2 8 [orange] 9
#    2>4 2.3>7 5.5>8
#    add: _*3.5 8*3 _*0.5 "8 + 7"*3
#    4.5>4.5 8>8
#    y: [green] 3 4 8 _*0.5 9 14 15 _*0.5 17 23 24
#
# .. kernel-lines:: scan_small_tiles
#
#    the eight rounds = for (int back = 1 ... if (t >= back)
small = r"""
__global__ void scan_small_tiles(const float* x, float* y, float* aggregates, size_t n)
{
    __shared__ float sums[256];
    int t = threadIdx.x;
    size_t i = size_t(blockIdx.x) * 256 + t;
    float sum = i < n ? x[i] : 0.0f;
    for (int back = 1; back < 256; back *= 2) {
        sums[t] = sum;
        __syncthreads();
        if (t >= back) sum += sums[t - back];
        __syncthreads();
    }
    if (i < n) y[i] = sum;
    if (t == 255) aggregates[blockIdx.x] = sum;
}
"""
propagate = r"""
template <size_t TILE>
__global__ void add_offsets(float* y, const float* prefixes, size_t n)
{
    float offset = prefixes[blockIdx.x];  // Block 0 mends tile 1, and so on.
    size_t start = (blockIdx.x + 1) * TILE;
    int count = min(n - start, TILE);
    for (int i = threadIdx.x; i < count; i += 256) y[start + i] += offset;
}
"""


def scan_then_add(source: str, name: str, tile: int, x: cp.ndarray) -> cp.ndarray:
    y = cp.empty_like(x)
    aggregates = cp.empty(ceil(x.size / tile), cp.float32)
    run(source, name, aggregates.size, x, y, aggregates)
    if aggregates.size > 1:
        prefixes = scan_then_add(source, name, tile, aggregates)
        run(propagate, f"add_offsets<{tile}>", prefixes.size - 1, y, prefixes)
    return y


measure("1. scan, then add", partial(scan_then_add, small, "scan_small_tiles", 256))

# %%
# Step 2: large tiles in registers
# --------------------------------
# Step 1 stops at sixteen ``__syncthreads()`` barriers, and each thread has only one
# element to show for it. In ``Tile``, each thread holds many groups of four elements in
# its registers. It scans a group by itself. A :term:`warp` of 32 threads joins its
# groups with *shuffles*, which read another thread's register. Only the eight warp
# totals go through shared memory.
#
# .. cells::
#    :alt: A tile has eight warps' parts. Each is 16 runs of 32 groups of four floats.
#    :caption: A tile, from large to small: each row opens up the blue box above it, and
#       g counts a thread's groups. Shared memory joins the warps, a running total joins
#       one g to the next, and shuffles join the lanes, which are a warp's threads.
#
#    : [blue] "warp 0"*3 [plain] "warp 1"*3 [bare] … [plain] "warp 7"*3
#    0>0 2>9
#    : [blue] "g = 0"*3 [plain] "g = 1"*3 [bare] … [plain] "g = 15"*3
#    0>0 2>9
#    : [blue] "lane 0"*3 [plain] "lane 1"*3 [bare] … [plain] "lane 31"*3
#    0>0 2>9
#    : [green] float*2.5 float*2.5 float*2.5 float*2.5
#
# A group moves as one ``float4``, which must start at a multiple of 16 bytes. The last
# tile, and a view such as ``x[1:]``, go one float at a time.
#
# Here are the counters of each step's two kernels together, over the whole array. With
# less waiting and far fewer instructions, memory is now busy.
#
# .. counters::
#    :show: barrier-stalls, instructions, memory-throughput
#
#    1. scan, then add = scan_small_tiles + add_offsets<256>
#    2. large tiles = scan_large_tiles + add_offsets<16384>
#
# .. kernel-lines:: scan_large_tiles
#
#    the vector loads = *(float4*)v[g] =
#    the shuffles = Number other =
GROUPS = 16  # Of four floats, in each thread's registers.
TILE = 256 * 4 * GROUPS
sizes = f"constexpr int GROUPS = {GROUPS}, TILE = {TILE};"
tiles = r"""
__device__ int lane() { return threadIdx.x % 32; }  // A thread's place in its warp.

template <class Number> __device__ Number warp_scan(Number value)
{
    for (int back = 1; back < 32; back *= 2) {
        Number other = __shfl_up_sync(0xffffffff, value, back);
        if (lane() >= back) value += other;
    }
    return value;
}

struct Tile {  // One block's part of the array. For blocks of exactly 256 threads.
    alignas(16) float v[GROUPS][4];  // Group g starts at element first + 128 * g.
    int first = threadIdx.x / 32 * (TILE / 8) + lane() * 4;
    size_t start;  // Where the tile is in the array, which may be too far for an int.
    int count;  // How many of its elements are inside the array.
    float before_warp = 0.0f;  // The sum of the earlier warps' parts of the tile.
    float aggregate;

    __device__ Tile(size_t index, const float* x, size_t n)
    {
        start = index * TILE;
        count = min(n - start, size_t(TILE));
        x += start;
        if (count == TILE && size_t(x) % 16 == 0) {
            for (int g = 0; g < GROUPS; ++g)
                *(float4*)v[g] = *(const float4*)&x[first + 128 * g];
        } else {
            #pragma unroll
            for (int g = 0; g < GROUPS; ++g)
                for (int k = 0; k < 4; ++k) {
                    int i = first + 128 * g + k;
                    v[g][k] = i < count ? x[i] : 0.0f;
                }
        }
    }

    __device__ void scan()
    {
        float carry = 0.0f;  // The sum of this warp's earlier groups.
        #pragma unroll
        for (int g = 0; g < GROUPS; ++g) {
            for (int k = 1; k < 4; ++k) v[g][k] += v[g][k - 1];
            float inclusive = carry + warp_scan(v[g][3]);
            float exclusive = __shfl_up_sync(0xffffffff, inclusive, 1);
            if (lane() == 0) exclusive = carry;
            for (int k = 0; k < 4; ++k) v[g][k] += exclusive;
            carry = __shfl_sync(0xffffffff, inclusive, 31);
        }
        __shared__ float warp_totals[8];
        if (lane() == 0) warp_totals[threadIdx.x / 32] = carry;
        __syncthreads();
        aggregate = 0.0f;
        for (int warp = 0; warp < 8; ++warp) {
            if (warp == threadIdx.x / 32) before_warp = aggregate;
            aggregate += warp_totals[warp];
        }
        __syncthreads();  // Now another tile may use warp_totals.
    }

    __device__ void store(float* y, float offset)
    {
        y += start;
        #pragma unroll
        for (int g = 0; g < GROUPS; ++g) {
            int i = first + 128 * g;
            for (int k = 0; k < 4; ++k) v[g][k] += offset + before_warp;
            if (count == TILE && size_t(y) % 16 == 0) {
                *(float4*)(y + i) = *(float4*)v[g];
            } else {
                for (int k = 0; k < 4; ++k)
                    if (i + k < count) y[i + k] = v[g][k];
            }
        }
    }
};
"""
large = r"""
__global__ void scan_large_tiles(const float* x, float* y, float* aggregates, size_t n)
{
    Tile tile(blockIdx.x, x, n);
    tile.scan();
    tile.store(y, 0.0f);
    if (threadIdx.x == 0) aggregates[blockIdx.x] = tile.aggregate;
}
"""


def large_scan(x: cp.ndarray) -> cp.ndarray:
    return scan_then_add(sizes + tiles + large, "scan_large_tiles", TILE, x)


measure("2. large tiles", large_scan)

# %%
# Step 3: sum first, then scan
# ----------------------------
# Step 2 reads and writes the array twice, which holds it to half the speed of the copy.
# But the first kernel need not write the array at all. Let it find only the aggregates,
# and let the second scan each tile from its offset. This is *reduce-then-scan*. Three
# trips instead of four raise the ceiling to two thirds.
#
# .. cells::
#    :alt: Step 2 reads and writes in both kernels. Step 3's first kernel only reads.
#    :caption: The trips through the whole array, with a gap between the two kernels.
#
#    step 2: [blue] read*2.3 [orange] write*2.3 _*0.6 [blue] read*2.3 [orange] write*2.3
#    step 3: [blue] read*2.3 _*2.9 read*2.3 [orange] write*2.3
#
# Memory is a little busier, and has a quarter less to move.
#
# .. counters::
#    :show: dram-bytes, memory-throughput
#
#    2. large tiles = scan_large_tiles + add_offsets<16384>
#    3. sum, then scan = sum_tiles + scan_from
#
# .. kernel-lines:: sum_tiles
#
#    its only store = aggregates[blockIdx.x] =
two_passes = r"""
__global__ void sum_tiles(const float* x, float* aggregates, size_t n)
{
    Tile tile(blockIdx.x, x, n);
    tile.scan();
    if (threadIdx.x == 0) aggregates[blockIdx.x] = tile.aggregate;
}

__global__ void scan_from(const float* x, float* y, const float* prefixes, size_t n)
{
    float offset = blockIdx.x > 0 ? prefixes[blockIdx.x - 1] : 0.0f;
    Tile tile(blockIdx.x, x, n);
    tile.scan();
    tile.store(y, offset);
}
"""


def sum_then_scan(x: cp.ndarray) -> cp.ndarray:
    y = cp.empty_like(x)
    aggregates = cp.empty(ceil(x.size / TILE), cp.float32)
    run(sizes + tiles + two_passes, "sum_tiles", aggregates.size, x, aggregates)
    prefixes = large_scan(aggregates)
    run(sizes + tiles + two_passes, "scan_from", prefixes.size, x, y, prefixes)
    return y


measure("3. sum, then scan", sum_then_scan)

# %%
# Use it in your program
# ----------------------
# A kernel gets only an address, so ``prefix_sum`` refuses a type that step 3 would
# misread, and copies a view such as ``x[::2]`` first.
#
# .. kernel-module::


def prefix_sum(x: cp.ndarray) -> cp.ndarray:
    """Compute running totals, as ``cumsum`` does, on CuPy's current stream.

    Parameters
    ----------
    x : cupy.ndarray
        float32, of any shape and size, taken row by row. A strided view is copied
        first.

    Returns
    -------
    cupy.ndarray
        One row of float32. Element ``i`` is the sum of the first ``i + 1`` of ``x``.
        The same input always gives the same bits.
    """
    current_stream(x)  # This refuses an array that is elsewhere.
    if x.dtype != cp.float32:
        raise ValueError(f"x must be float32, not {x.dtype}")
    row = cp.ascontiguousarray(x).ravel()
    return sum_then_scan(row) if row.size else cp.empty(0, cp.float32)


for view in (data[:1000:3], data[:0]):
    np.testing.assert_array_equal(prefix_sum(view).get(), view.get().cumsum())
measure("prefix_sum()", prefix_sum)

# %%
# Compare
# -------
# Only one read and one write of the array are counted, however many a step makes. So no
# tuning can take step 3 much past two thirds of the copy. It must make one trip fewer.
fig, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
for group in (rates, {"CuPy": peer_rate}, {"device copy": copy_rate}):
    ax.bar_label(ax.barh(list(group), list(group.values())), fmt=" {:,.0f}")
ax.set(xlabel="useful bytes moved (GB/s)", xmargin=0.12)
ax.invert_yaxis()
plt.show()

print(f"peer: CuPy, {peer_rate / copy_rate:.0%} of a device copy")
print(f"best: {rates['prefix_sum()'] / copy_rate:.0%} of a device copy")

# %%
# The mistake to avoid
# --------------------
# Don't let a block wait for the others inside a kernel, to save a launch. CUDA starts
# only as many blocks as fit, and those would wait for ever for the rest. Here the end
# of one kernel is the barrier before the next.
#
# Next, :doc:`fast_scan` finds a way to wait that is safe, and reads the array once.
