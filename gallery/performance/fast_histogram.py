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
# module = "histogram"
# sanitizer-args = ["--quick"]
# topics = ["algorithms", "shared memory", "timing"]
# figures = ["Bandwidth of four histograms, histogram(), CuPy and a copy."]
# ///
"""
Build a histogram with privatized atomics
=========================================

Count the 256 byte values of a large array at memory speed, by giving each block, and
then each lane, private bins in shared memory. Every thread wants to update the same few
counters. That is *contention*, and the work is to stop the threads from waiting for
each other.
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
    for _ in range(2 if quick else 8):
        work()
        marks.append(stream.record(options=EventOptions(timing_enabled=True)))
    stream.sync()
    return float(np.median([end - start for start, end in pairwise(marks)])) / 1e3


# %%
# Measure the limit first
# -----------------------
# A histogram must read each byte once, and writes next to nothing. The yardstick is how
# many bytes a second a plain copy moves.
n = 2**16 if quick else 2**28
while 16 * n > cp.cuda.Device().mem_info[0]:  # Shrink to fit the free memory.
    n //= 2
rng = cp.random.Generator(cp.random.Philox4x3210(seed=0))
data = (256 * rng.random(n, dtype=cp.float32)).astype(cp.uint8)

spare = cp.empty_like(data)
copy_rate = 2 * n / seconds(lambda: cp.copyto(spare, data)) / 1e9
peer_rate = n / seconds(lambda: cp.bincount(data, minlength=256)) / 1e9
print(f"{n:,} bytes; a device copy moves {copy_rate:,.0f} GB/s")

# %%
# The grid is just large enough to fill the GPU, and each thread steps through the array
# in a *grid-stride loop*. Lengths and the final counts have 64 bits, since one value
# may occur billions of times.


def run(source: str, name: str, x: cp.ndarray) -> cp.ndarray:
    """Count the bytes of a contiguous array."""
    stream = current_stream(x)
    kernel = build(source, name, x.device.id)
    blocks = kernel.occupancy.max_active_blocks_per_multiprocessor(1024, 0)
    blocks *= Device(x.device.id).properties.multiprocessor_count
    blocks = min(blocks, x.size // 2**15 + 1)  # A small array needs fewer.
    bins = cp.zeros(256, cp.int64)
    args = (x.data.ptr, bins.data.ptr, np.uint64(x.size))
    launch(stream, LaunchConfig(grid=blocks, block=1024), kernel, *args)
    return bins


# %%
# Each step goes through ``measure``. It checks the full size, awkward sizes, views that
# start part of the way in, and an input whose bytes are all the same.
rates = {}


def measure(name: str, count: Callable[[cp.ndarray], cp.ndarray]) -> None:
    same = cp.full(10_007, 255, cp.uint8)
    for x in (data, data[:50_003], data[1:50_003], data[3:9], same):
        cp.testing.assert_array_equal(count(x), cp.bincount(x, minlength=256))
    rates[name] = n / seconds(lambda: count(data)) / 1e9
    print(f"{name}: {rates[name]:,.0f} GB/s, {rates[name] / copy_rate:.0%} of the copy")


# %%
# Step 1: one set of bins
# -----------------------
# ``atomicAdd`` updates a counter without losing anyone else's update. It does so by
# making updates take turns, and here the whole GPU queues for 256 counters.
#
# .. cells::
#    :alt: Five threads of two blocks all want bin 2, which takes five turns.
#    :caption: Two blocks count their bytes, drawn for 4 bins in place of 256.
#
#    : [bare] "block 0"*4 _ "block 1"*4
#    byte: [blue] 0 1 2 2 _ 2 2 3 2
#    0>1 1>3 2>4.4 3>4.7 5>5 6>5.3 7>7 8>5.6
#    bin: _*0.5 0*2 1*2 [red] 2*2 [plain] 3*2
#    turns: _*0.5 [bare] 1*2 1*2 5*2 1*2
#
# .. kernel-lines:: global_bins
#
#    the loop = atomicAdd(&bins[x[i]]
source = r"""
__global__ void global_bins(const unsigned char* x, unsigned long long* bins, size_t n)
{
    size_t first = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    size_t step = size_t(gridDim.x) * blockDim.x;
    for (size_t i = first; i < n; i += step) atomicAdd(&bins[x[i]], 1);
}
"""
measure("1. global bins", partial(run, source, "global_bins"))

# %%
# Step 2: private bins for each block
# -----------------------------------
# Give each block bins of its own in *shared memory*, the small fast store that its
# threads have in common. This is *privatization*. Blocks no longer wait for each other,
# and each adds its counts to the real bins once, at the end.
#
# .. cells::
#    :alt: Each block counts into its own four bins. Those add up to 1, 1, 5 and 1.
#    :caption: The same bytes. However many a block counts, it touches each real bin
#       once.
#
#    : [bare] "block 0"*4 _ "block 1"*4
#    byte: [blue] 0 1 2 2 _ 2 2 3 2
#    0>0 1>1 2>1.9 3>2.1 5>6.8 6>7 7>8 8>7.2
#    own: [orange] 1 1 2 0 _ 0 0 3 1
#    1.5>3 6.5>5
#    bins: _*2.5 [green] 1 1 5 1
#
# There are as many atomics as before, but hardly any leave the block. Those that do are
# carried out in the L2 cache.
#
# .. counters::
#    :show: global-atomics, shared-atomics, l2-bytes
#
#    1. global bins = global_bins
#    2. private bins = private_bins
#
# .. kernel-lines:: private_bins
#
#    counting = atomicAdd(&own[x[i]]
#    adding to the real bins = atomicAdd(&bins[bin]
source = r"""
__global__ void private_bins(const unsigned char* x, unsigned long long* bins, size_t n)
{
    __shared__ unsigned own[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0;
    __syncthreads();

    size_t first = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    size_t step = size_t(gridDim.x) * blockDim.x;
    for (size_t i = first; i < n; i += step) atomicAdd(&own[x[i]], 1);
    __syncthreads();

    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x)
        atomicAdd(&bins[bin], own[bin]);
}
"""
measure("2. private bins", partial(run, source, "private_bins"))

# %%
# Step 3: load 16 bytes at once
# -----------------------------
# Now the loads are the slow part: a thread waits as long for one byte as it would for
# sixteen. ``for_each_byte`` loads a ``uint4``, which is four 32-bit words, and takes it
# apart in registers. A ``uint4`` must start at a multiple of 16 bytes, so up to 15
# bytes at each end, the *head* and the *tail*, are read singly.
#
# .. cells::
#    :alt: Between a head and a tail, a uint4 splits into words, and a word into bytes.
#    :caption: One load gives a thread four words, and shifts take four bytes from each.
#
#    x: [orange] head*1.5 [blue] uint4*2.5 uint4*2.5 uint4*2.5 [orange] tail*1.5
#    4>1.2 4.5>3.6 5>5.9 5.5>8.3
#    words: _*0.45 [blue] v.x*2.4 v.y*2.4 v.z*2.4 v.w*2.4
#    3.1>2 3.4>3 3.7>4 4>5
#    bytes: _*2 [green] . . . .
#
# Warps wait far less for device memory. They begin to queue for shared memory instead.
#
# .. counters::
#    :show: load-requests, memory-stalls, shared-queue-stalls
#
#    2. private bins = private_bins
#    3. vector loads = vector_loads
#
# .. kernel-lines:: vector_loads
#
#    the load = uint4 v =
#    taking it apart = visit((word >> shift)
for_each_byte = r"""
template <class Visit>
__device__ void for_each_byte(const unsigned char* x, size_t n, Visit visit)
{
    size_t first = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    size_t step = size_t(gridDim.x) * blockDim.x;
    size_t head = min(n, (16 - size_t(x) % 16) % 16);
    size_t vectors = (n - head) / 16;
    size_t tail = (n - head) % 16;

    for (size_t i = first; i < vectors; i += step) {
        uint4 v = ((const uint4*)(x + head))[i];
        unsigned words[] = {v.x, v.y, v.z, v.w};
        #pragma unroll
        for (unsigned word : words)
            for (int shift = 0; shift < 32; shift += 8) visit((word >> shift) & 255);
    }
    if (first < head) visit(x[first]);
    if (first < tail) visit(x[n - 1 - first]);
}
"""
source = r"""
__global__ void vector_loads(const unsigned char* x, unsigned long long* bins, size_t n)
{
    __shared__ unsigned own[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0;
    __syncthreads();

    for_each_byte(x, n, [&](unsigned byte) { atomicAdd(&own[byte], 1); });
    __syncthreads();

    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x)
        atomicAdd(&bins[bin], own[bin]);
}
"""
measure("3. vector loads", partial(run, for_each_byte + source, "vector_loads"))

# %%
# Step 4: a bank for each lane
# ----------------------------
# Shared memory is 32 *banks*, each serving one address at a time, as
# :doc:`fast_transpose` shows. When the 32 threads of a :term:`warp` pick bins at
# random, the busiest bank usually gets three or four of them, and the whole warp waits
# for them.
#
# So keep 32 copies of every bin, side by side, and let each *lane* (a thread's position
# in its warp) use only its own copy. Lane 5 then always uses bank 5, whatever the data.
# Papers call this *replication*.
#
# .. cells::
#    :alt: In step 3, three of eight lanes meet in bank 2, and two in bank 7. In step 4,
#       each lane goes straight to its own bank.
#    :caption: One atomicAdd by one warp, drawn for 8 lanes and banks in place of 32.
#       The warp takes as many turns as its busiest bank.
#
#    "Step 3: the byte picks the bank"
#    byte: [blue] 10 3 26 7 2 12 5 23
#    0>2 1>3 2>2 3>7 4>2 5>4 6>5 7>7
#    bank: 0 1 [red] 2 [green] 3 4 5 [plain] 6 [red] 7
#    turns: [bare] _ _ 3 1 1 1 _ 2
#
#    "Step 4: the lane picks the bank"
#    byte: [blue] 10 3 26 7 2 12 5 23
#    down
#    bank: [green] 0 1 2 3 4 5 6 7
#    turns: [bare] 1 1 1 1 1 1 1 1
#
# Nearly all the conflicts go, and the queue with them.
#
# .. counters::
#    :show: bank-conflicts, shared-queue-stalls, memory-throughput
#
#    3. vector loads = vector_loads
#    4. a bank for each lane = lane_bins
#
# .. kernel-lines:: lane_bins
#
#    counting = visit((word >> shift)
#    adding up the copies = total += own[bin]
lane_bins = r"""
__global__ void lane_bins(const unsigned char* x, unsigned long long* bins, size_t n)
{
    __shared__ unsigned own[256][32];
    int lane = threadIdx.x % 32;
    for (int bin = threadIdx.x / 32; bin < 256; bin += blockDim.x / 32)
        own[bin][lane] = 0;
    __syncthreads();

    for_each_byte(x, n, [&](unsigned byte) { atomicAdd(&own[byte][lane], 1); });
    __syncthreads();

    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) {
        unsigned long long total = 0;  // Each lane starts at its own bank here too.
        #pragma unroll 4  // Unrolled fully, this takes registers that cost occupancy.
        for (int k = 0; k < 32; ++k) total += own[bin][(lane + k) % 32];
        atomicAdd(&bins[bin], total);
    }
}
"""
measure("4. a bank for each lane", partial(run, for_each_byte + lane_bins, "lane_bins"))

# %%
# Use it in your program
# ----------------------
# A kernel gets only an address, so ``histogram`` refuses a type that step 4 would
# misread, and copies a view such as ``x[::2]`` first.
#
# .. kernel-module::


def histogram(x: cp.ndarray) -> cp.ndarray:
    """Count how often each byte value occurs, on CuPy's current stream.

    Parameters
    ----------
    x : cupy.ndarray
        uint8, of any shape and size. A strided view, such as one channel of an image,
        is copied first.

    Returns
    -------
    cupy.ndarray
        The 256 counts, as int64.
    """
    current_stream(x)  # This refuses an array that is elsewhere.
    if x.dtype != cp.uint8:
        raise ValueError(f"x must be uint8, not {x.dtype}")
    return run(for_each_byte + lane_bins, "lane_bins", cp.ascontiguousarray(x))


for view in (data[:1000:3], data[:0]):
    expected = np.bincount(view.get(), minlength=256)
    np.testing.assert_array_equal(histogram(view).get(), expected)
measure("histogram()", histogram)

# %%
# Compare
# -------
# ``cupy.bincount`` does a more general job. It takes any integers, so it first reads
# the array to find their range, and waits for that answer.
fig, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
for group in (rates, {"CuPy": peer_rate}, {"device copy": copy_rate}):
    ax.bar_label(ax.barh(list(group), list(group.values())), fmt=" {:,.0f}")
ax.set(xlabel="useful bytes moved (GB/s)", xmargin=0.12)
ax.invert_yaxis()
plt.show()

print(f"peer: CuPy, {peer_rate / copy_rate:.0%} of a device copy")
print(f"best: {rates['histogram()'] / copy_rate:.0%} of a device copy")

# %%
# The mistake to avoid
# --------------------
# Bins that are private to a block are still shared by its threads. With a plain ``++``
# there, the kernel runs without complaint, but counts go missing whenever two threads
# meet. Shared memory also starts with whatever was in it, so clear it first.
#
# Next, :doc:`tiled_scan` takes on a job in which every block depends on the last.
