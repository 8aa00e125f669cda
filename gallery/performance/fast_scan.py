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
# figures = ["Bandwidth of the single pass, prefix_sum(), CuPy and a copy."]
# ///
"""
Compute a prefix sum with decoupled look-back
=============================================

Compute a prefix sum, or *scan*, in a single pass over memory, with decoupled look-back.
Every block needs a total from all the blocks before it. Here it gets that total while
they are still running, and not from a kernel that ran first. This page has step 4,
after those of :doc:`tiled_scan`.
"""

# %%
# Set up
# ------
# CuPy makes the arrays, so our kernels must queue up behind its work.
# ``current_stream`` asks for its stream at every call, since a caller may have changed
# it.
import sys
from collections.abc import Callable
from functools import cache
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
# ``run`` launches the 256 threads a block that the kernels assume. ``measure`` checks a
# scan at the full size, at awkward sizes and on a view that starts part of the way in,
# and then times it. The input is new each time, so that an earlier answer, left in
# memory, can't pass for this one.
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
# A tile in registers
# -------------------
# ``Tile`` is from step 2, in :doc:`tiled_scan`. A block loads its part of the array
# into registers, and ``scan`` finds the running totals within it. The last of them is
# the tile's *aggregate*. ``store`` adds an *offset*, which is the sum of all earlier
# tiles, and writes the result. All that is missing is that offset.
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

# %%
# Step 4: look back
# -----------------
# To read the array only once, a block must learn its offset while it still holds its
# tile. This is Merrill and Garland's *decoupled look-back*. Each tile has a
# *descriptor* in device memory, which holds a value and one of three *status flags*:
#
# ``INVALID`` (X)
#    Nothing is known yet.
# ``AGGREGATE`` (A)
#    The value is this tile's own total. That depends on no one, so it comes early.
# ``PREFIX`` (P)
#    The value is the *inclusive prefix*: the total of this tile and all before it.
#
# A block publishes its aggregate. Then one of its warps reads the descriptors of its
# *predecessors*, 32 at a time, and adds up aggregates until it meets a prefix. The sum
# is the tile's offset, or *exclusive prefix*. Now it can publish a prefix of its own.
#
# .. cells::
#    :alt: Tile 4 adds the aggregates 1 and 5 of tiles 3 and 2 to the prefix 6 of tile
#       1. Its offset is 12, and it publishes the prefix 15.
#    :caption: Tile 4 looks back as far as the nearest prefix, at tile 1. It need not
#       wait for tiles 2 and 3 to find their own offsets.
#
#    tile: [bare] 0*1.5 1*1.5 2*1.5 3*1.5 4*1.5 5*1.5
#    total: 4*1.5 2*1.5 5*1.5 1*1.5 3*1.5 [dashed] .*1.5
#
#    before: [green] P4*1.5 P6*1.5 [orange] A5*1.5 A1*1.5 A3*1.5 [dashed] X*1.5
#    1.75>3.5 3.25>4.25 4.75>5
#    offset: _*3 [blue] "6 + 5 + 1 = 12"*4.5
#    6.25>6.25
#    after: [green] P4*1.5 P6*1.5 [orange] A5*1.5 A1*1.5 [green] P15*1.5 [dashed] X*1.5
#
# Flag and value share one 64-bit word, so they always arrive together. The value is a
# ``double`` that gives its two lowest bits to the flag: in a ``float``, a prefix handed
# on through thousands of tiles would gather a rounding error from each. Memory works in
# *sectors* of 32 bytes, and each descriptor gets one to itself.
#
# The traffic is now that of a copy. While one warp looks back, the other seven wait at
# a barrier.
#
# .. counters::
#    :show: dram-bytes, barrier-stalls, memory-throughput
#
#    3. sum, then scan = tiled_scan: sum_tiles + scan_from
#    4. one pass = single_pass
#
# .. kernel-lines:: single_pass
#
#    the look-back = double exclusive = look_back
look_back = r"""
// A tile's descriptor tells later tiles its own total, and then the total up to it.
enum Status { INVALID, AGGREGATE, PREFIX };
using Word = unsigned long long;
struct alignas(32) Descriptor { volatile Word word; };

__device__ Word pack(Status status, double value)
{
    return (__double_as_longlong(value) & ~3ull) | status;
}
__device__ Status status_of(Word word) { return Status(word & 3); }
__device__ double value_of(Word word) { return __longlong_as_double(word & ~3ull); }

// Returns a tile's exclusive prefix. All of one warp must call this.
__device__ double look_back(const Descriptor* descriptors, int index)
{
    double exclusive = 0.0;
    for (int predecessor = index - 1 - lane(); ; predecessor -= 32) {
        // Before the first tile, the prefix is 0.
        Word word = pack(predecessor < 0 ? PREFIX : INVALID, 0.0);
        for (int tries = 0; status_of(word) == INVALID; ++tries) {
            if (tries == 1 << 22) __trap();  // Fail, rather than hang.
            word = descriptors[predecessor].word;
        }
        unsigned has_prefix = __ballot_sync(0xffffffff, status_of(word) == PREFIX);
        int last_lane = has_prefix ? __ffs(has_prefix) - 1 : 31;
        double sums = warp_scan(value_of(word));
        exclusive += __shfl_sync(0xffffffff, sums, last_lane);
        if (has_prefix) return exclusive;
    }
}

// Every launch needs descriptors of zeros: one for each tile, then a tile counter.
__global__ __launch_bounds__(256, 3)  // Leave registers for three blocks at once.
void single_pass(const float* x, float* y, Descriptor* descriptors, size_t n)
{
    __shared__ int index;
    __shared__ float offset;
    Word* counter = (Word*)&descriptors[gridDim.x];
    if (threadIdx.x == 0) index = atomicAdd(counter, 1);
    __syncthreads();

    Tile tile(index, x, n);
    tile.scan();
    if (threadIdx.x < 32) {
        if (threadIdx.x == 0) descriptors[index].word = pack(AGGREGATE, tile.aggregate);
        double exclusive = look_back(descriptors, index);
        if (threadIdx.x == 0) {
            descriptors[index].word = pack(PREFIX, exclusive + tile.aggregate);
            offset = exclusive;
        }
    }
    __syncthreads();
    tile.store(y, offset);
}
"""


def in_one_pass(x: cp.ndarray) -> cp.ndarray:
    """Scan a contiguous float32 array that is not empty."""
    y = cp.empty(x.size, cp.float32)
    blocks = ceil(x.size / TILE)
    descriptors = cp.zeros((blocks + 1, 4), cp.uint64)
    run(sizes + tiles + look_back, "single_pass", blocks, x, y, descriptors)
    return y


measure("4. one pass", in_one_pass)

# %%
# Use it in your program
# ----------------------
# A kernel gets only an address, so ``prefix_sum`` refuses a type that step 4 would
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
        Its last bits can differ between runs, as timing sets the order of adding.
    """
    current_stream(x)  # This refuses an array that is elsewhere.
    if x.dtype != cp.float32:
        raise ValueError(f"x must be float32, not {x.dtype}")
    return in_one_pass(cp.ascontiguousarray(x)) if x.size else cp.empty(0, cp.float32)


for view in (data[:1000:3], data[:0]):
    np.testing.assert_array_equal(prefix_sum(view).get(), view.get().cumsum())
measure("prefix_sum()", prefix_sum)

# %%
# Compare
# -------
# What is left of the gap is waiting: a block that is looking back moves no data. There
# is one more price. How far a block looks back depends on timing, so on ordinary floats
# the last digits can differ from run to run. If they must not, use
# :doc:`step 3 <tiled_scan>`.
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
# Don't number the tiles by ``blockIdx.x`` in step 4. CUDA does not promise to start
# blocks in order, so the running blocks could all be waiting for one that has no room
# to start. With numbers from a counter, a block only waits for blocks that have begun.
#
# Next, :doc:`fused_softmax` saves whole trips to memory by joining kernels.
