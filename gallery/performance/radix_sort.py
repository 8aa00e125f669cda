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
# module = "sort"
# sanitizer-args = ["--quick"]
# topics = ["algorithms", "shared memory", "timing"]
# figures = ["Keys sorted in a second by five radix sorts, sort() and CuPy."]
# ///
"""
Case study: a radix sort, from one bit to eight
===============================================

Sort 32-bit integers nearly as fast as NVIDIA's own library, working up from one bit at
a time. A *radix sort* compares no keys. It moves them into order by their lowest digit,
then by the next, and each pass is *stable*: keys with equal digits keep their order.
This page has steps 1 to 5, and :doc:`fast_sort` has the rest. Read
:doc:`fast_histogram` and :doc:`tiled_scan` first.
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
    for _ in range(2 if quick else 12):
        work()
        marks.append(stream.record(options=EventOptions(timing_enabled=True)))
    stream.sync()
    return float(np.median([end - start for start, end in pairwise(marks)])) / 1e3


# %%
# Measure the yardstick first
# ---------------------------
# ``cupy.sort`` calls a radix sort from NVIDIA's libraries. Like ours, it returns a
# new array. The timed keys are random over all of ``int32``, so half are negative.
n = 10_007 if quick else 2**26
while 48 * n > cp.cuda.Device().mem_info[0]:  # Shrink to fit the free memory.
    n //= 2
host_keys = np.random.default_rng(0).integers(-(2**31), 2**31, n, dtype=np.int32)
data = cp.asarray(host_keys)

peer_rate = n / seconds(lambda: cp.sort(data)) / 1e9
print(f"{n:,} keys; cupy.sort does {peer_rate:.1f} billion a second")

# %%
# Sorts go wrong on special input, so ``measure`` tries many kinds before it times a
# step. NumPy gives the expected order, and CuPy does at the full size.
some = host_keys[:100_003]
extremes = np.int32([2**31 - 1, 0, -1, -(2**31), 1, 2**31 - 1, -(2**31)])
cases = [some, np.sort(some[:70_001]), np.sort(some[:50_001])[::-1].copy()]
cases += [np.full(30_001, 7, np.int32), some[:20_001] | np.int32(-(2**31)), some % 3]
cases += [extremes, some[:1], some[:33]]
rates = {}


def measure(name: str, sort: Callable[[cp.ndarray], cp.ndarray]) -> None:
    for keys in (some, extremes) if quick else cases:
        np.testing.assert_array_equal(sort(cp.asarray(keys)).get(), np.sort(keys))
    assert (sort(data[1:]) == cp.sort(data[1:])).all()
    rates[name] = n / seconds(lambda: sort(data)) / 1e9
    print(f"{name}: {rates[name]:.1f} billion, {rates[name] / peer_rate:.0%} of CuPy")


# %%
# A block of ``THREADS`` threads takes a *tile* of ``TILE`` keys. ``run`` launches a
# block for each tile, of a kernel that is compiled for digits of so many ``bits``.
THREADS = 256
KEYS = 32  # For each thread.
TILE = THREADS * KEYS


def run(source: str, name: str, bits: int, shift: int, *arrays: cp.ndarray) -> None:
    """Launch with the arrays' addresses, the length of the first, and the shift."""
    stream = current_stream(*arrays)
    keys = arrays[0]
    sizes = f"constexpr int BITS = {bits}, THREADS = {THREADS}, KEYS = {KEYS};"
    kernel = build(sizes + source, name, keys.device.id)
    config = LaunchConfig(grid=ceil(keys.size / TILE), block=THREADS)
    addresses = [array.data.ptr for array in arrays]
    launch(stream, config, kernel, *addresses, np.int32(keys.size), np.int32(shift))


# %%
# Where does a key go?
# --------------------
# In one pass, a key's new place is the number of keys that must come before it: all
# those with a smaller digit, and those with the same digit that come earlier. The
# earlier ones are in earlier tiles, in earlier :term:`warps <warp>` of this tile, or
# earlier in this warp. ``Tile`` deals with the last two.
#
# .. cells::
#    :alt: Twelve digits in two tiles of two warps. The five keys with digit 1 keep
#       their order, after the four with digit 0.
#    :caption: The keys' digits before and after a pass. The red key goes to place 8.
#       Before it come four with a smaller digit, two from an earlier tile, one from an
#       earlier warp, and one from its own warp.
#
#    : [dashed] "tile 0"*6 "tile 1"*6
#    : [dashed] "warp 0"*3 "warp 1"*3 "warp 0"*3 "warp 1"*3
#    : 0 2 0 2 [blue] 1 1 [plain] 0 2 [green] 1 [orange] 1 [red] 1 [plain] 0
#    4>4 5>5 8>6 9>7 10>8
#    : 0 0 0 0 [blue] 1 1 [green] 1 [orange] 1 [red] 1 [plain] 2 2 2
#    : [bare] 0 1 2 3 4 5 6 7 8 9 10 11
#
# Each warp has a counter for each digit, in :term:`shared memory`. ``count`` fills them
# with a histogram. ``start_at`` turns each into the place of that warp's first key with
# that digit. ``place`` then hands out places, to 32 keys at a time: the threads that
# hold the same digit are *peers*, and one of them advances the counter for all.
#
# Flipping the sign bit makes negative keys come first. The last tile is filled up with
# the largest key, so the filling lands past the end, where nothing is written.
tile = r"""
// `run` puts BITS, THREADS and KEYS before this.
constexpr int DIGITS = 1 << BITS, WARPS = THREADS / 32, TILE = THREADS * KEYS;
constexpr unsigned ALL = 0xffffffff;
static_assert(DIGITS <= THREADS, "Thread d looks after digit d.");

__device__ int lane() { return threadIdx.x % 32; }
__device__ int warp() { return threadIdx.x / 32; }
__device__ int digit_of(int key, int shift)
{
    return ((key ^ 0x80000000u) >> shift) % DIGITS;
}
__device__ unsigned peers_of(int digit);  // A bit for each lane that has this digit.

__shared__ int counters[WARPS][DIGITS];

struct Tile {  // One to a block, since there is one set of counters.
    int key[KEYS];
    int shift;

    __device__ Tile(int index, const int* keys, int n, int shift) : shift(shift)
    {
        int first = index * TILE + warp() * 32 * KEYS + lane();
        #pragma unroll
        for (int k = 0; k < KEYS; ++k)
            key[k] = first + 32 * k < n ? keys[first + 32 * k] : 0x7fffffff;
    }

    // In thread d, returns how many of the tile's keys have digit d.
    __device__ int count()
    {
        for (int d = lane(); d < DIGITS; d += 32) counters[warp()][d] = 0;
        __syncwarp();
        #pragma unroll
        for (int k = 0; k < KEYS; ++k)
            atomicAdd(&counters[warp()][digit_of(key[k], shift)], 1);
        __syncthreads();
        int total = 0;
        if (threadIdx.x < DIGITS)
            for (int w = 0; w < WARPS; ++w) total += counters[w][threadIdx.x];
        return total;
    }

    // Thread d says where the tile's first key with digit d goes.
    __device__ void start_at(int start)
    {
        if (threadIdx.x < DIGITS)
            for (int w = 0; w < WARPS; ++w) {
                int in_warp = counters[w][threadIdx.x];
                counters[w][threadIdx.x] = start;
                start += in_warp;
            }
        __syncthreads();
        // This changes nothing, but stops the compiler from keeping every digit that
        // `count` worked out, for which there are not enough registers.
        shift = __shfl_sync(ALL, shift, 0);
    }

    // Returns where key[k] goes. All threads call this with k = 0, then 1, and so on.
    __device__ int place(int k)
    {
        int digit = digit_of(key[k], shift);
        unsigned peers = peers_of(digit);
        int leader = 31 - __clz(peers);
        int first = 0;
        if (lane() == leader)
            first = atomicAdd(&counters[warp()][digit], __popc(peers));
        int earlier_peers = __popc(peers & ((1u << lane()) - 1));
        return __shfl_sync(ALL, first, leader) + earlier_peers;
    }
};
"""
matching = r"""
__device__ unsigned peers_of(int digit) { return __match_any_sync(ALL, digit); }
"""

# %%
# Step 1: one bit a pass
# ----------------------
# The simplest digit is one bit. A pass has three parts. ``count_digits`` writes a table
# with a row for each digit and a column for each tile. A prefix sum through that table,
# row after row, gives each tile the place where its keys of each digit end. The table
# is small, so we leave that to CuPy. ``scatter`` then reads the keys again, and writes
# each to its place.
#
# .. cells::
#    :alt: The counts 1, 3, 3 and 1 add up to the ends 1, 4, 7 and 8.
#    :caption: A blue tile and an orange one. The table's two rows are side by side.
#
#    digits: [blue] 1 0 1 1 [orange] 0 0 1 0
#    : [bare] "how many 0s"*4 "how many 1s"*4
#    table: [blue] 1*2 [orange] 3*2 [blue] 3*2 [orange] 1*2
#    ends: [blue] 1*2 [orange] 4*2 [blue] 7*2 [orange] 8*2
#    0.5>0 2.5>3 4.5>6 6.5>7
#    out: [blue] 0 [orange] 0 0 0 [blue] 1 1 1 [orange] 1
#
# .. kernel-lines:: scatter
#
#    finding places = int place = tile.place(k)
#    the stores = out[place] = tile.key[k]
counting = r"""
__global__ void count_digits(const int* keys, int* table, int n, int shift)
{
    int count = Tile(blockIdx.x, keys, n, shift).count();
    if (threadIdx.x < DIGITS) table[threadIdx.x * gridDim.x + blockIdx.x] = count;
}

__device__ int end_of_digit(const int* ends)
{
    return threadIdx.x < DIGITS ? ends[threadIdx.x * gridDim.x + blockIdx.x] : 0;
}
"""
direct = r"""
__global__ void scatter(const int* keys, int* out, const int* ends, int n, int shift)
{
    Tile tile(blockIdx.x, keys, n, shift);
    int count = tile.count();
    tile.start_at(end_of_digit(ends) - count);
    #pragma unroll
    for (int k = 0; k < KEYS; ++k) {
        int place = tile.place(k);
        if (place < n) out[place] = tile.key[k];
    }
}
"""


def count_then_move(source: str, name: str, bits: int, keys: cp.ndarray) -> cp.ndarray:
    """Sort a contiguous row of int32 that is not empty."""
    table = cp.empty(2**bits * ceil(keys.size / TILE), cp.int32)
    for shift in range(0, 32, bits):
        run(tile + counting, "count_digits", bits, shift, keys, table)
        ends = table.cumsum(dtype=cp.int32)
        out = cp.empty_like(keys)
        run(tile + counting + source, name, bits, shift, keys, out, ends)
        keys = out
    return keys


measure("1. one bit", partial(count_then_move, matching + direct, "scatter", 1))

# %%
# Step 2: eight bits a pass
# -------------------------
# Step 1 reads the keys 64 times and writes them 32 times. With digits of eight bits,
# the same kernels need four passes. But each pass is much slower, as the counters of
# one ``scatter`` show.
#
# .. cells::
#    :alt: Keys of two digits go to two runs. Keys of six digits go to six places.
#    :caption: One store by six threads, with digits of one bit and then of eight.
#
#    digit: _*2.5 [blue] 0 [orange] 1 [blue] 0 0 [orange] 1 1
#    2.5>0 3.5>8 4.5>1 5.5>2 6.5>9 7.5>10
#    out: [blue] 0 0 0 [dashed] .*5 [orange] 1 1 1
#
#    digit: _*2.5 [red] 40 7 82 25 61 99
#    2.5>4 3.5>0 4.5>8 5.5>2 6.5>6 7.5>10
#    out: [red] 7 _ 25 _ 40 _ 61 _ 82 _ 99
#
# .. counters::
#    :show: time, store-sectors, l2-bytes
#
#    1. one bit = scatter
#    2. eight bits = scatter#2
#
# .. kernel-lines:: scatter#2
#
#    the same stores = out[place] = tile.key[k]
measure("2. eight bits", partial(count_then_move, matching + direct, "scatter", 8))

# %%
# Step 3: sort the tile first
# ---------------------------
# That is far from eight times as fast. A warp's 32 keys now go to about 32 different
# places, and each write of 4 bytes takes up a whole *sector* of 32.
#
# So put the tile in order in shared memory first. Keys with one digit then lie side by
# side there, just as they will in the output, and a warp writes them as a run. Where a
# digit starts in the tile is a prefix sum over the 256 counts.
#
# .. cells::
#    :alt: Six mixed digits are put in order in shared memory, and then go to the output
#       as three runs of two.
#    :caption: A tile's digits on their way out. The scattered writes now go to shared
#       memory, and neighbouring threads write neighbouring places of the output. Other
#       tiles fill the gaps.
#
#    keys: _*2 [green] 2 [blue] 0 [orange] 1 [blue] 0 [green] 2 [orange] 1
#    2>6 3>2 4>4 5>3 6>7 7>5
#    ordered: _*2 [blue] 0 0 [orange] 1 1 [green] 2 2
#    2>0 3>1 4>4 5>5 6>8 7>9
#    out: [blue] 0 0 [dashed] . . [orange] 1 1 [dashed] . . [green] 2 2
#
# A store is back to a few sectors. Yet memory is mostly idle, so something else is slow
# too.
#
# .. counters::
#    :show: time, store-sectors, memory-throughput
#
#    2. eight bits = scatter#2
#    3. staged = staged
#
# .. kernel-lines:: staged
#
#    ordering the tile = ordered[tile.place(k)]
#    writing runs = int place = i + distances ... out[place] = ordered[i]
staging = r"""
// Returns the sum of the values of all earlier threads in the block.
__device__ int sum_before(int value)
{
    __shared__ int warp_totals[WARPS];
    int sum = value;
    for (int back = 1; back < 32; back *= 2) {
        int other = __shfl_up_sync(ALL, sum, back);
        if (lane() >= back) sum += other;
    }
    if (lane() == 31) warp_totals[warp()] = sum;
    __syncthreads();
    for (int w = 0; w < warp(); ++w) sum += warp_totals[w];
    __syncthreads();  // Now another call may use warp_totals.
    return sum - value;
}

__shared__ int ordered[TILE];

// In thread d, takes the count of digit d and returns where that starts in `ordered`.
__device__ int put_in_order(Tile& tile, int count)
{
    int start = sum_before(count);
    tile.start_at(start);
    #pragma unroll
    for (int k = 0; k < KEYS; ++k) ordered[tile.place(k)] = tile.key[k];
    return start;
}

// Thread d says how far keys with digit d move, from `ordered` to `out`.
__device__ void write_runs(int* out, int n, int shift, int distance)
{
    __shared__ int distances[DIGITS];
    if (threadIdx.x < DIGITS) distances[threadIdx.x] = distance;
    __syncthreads();
    #pragma unroll
    for (int k = 0; k < KEYS; ++k) {
        int i = k * THREADS + threadIdx.x;
        int place = i + distances[digit_of(ordered[i], shift)];
        if (place < n) out[place] = ordered[i];
    }
}

__global__ __launch_bounds__(THREADS, 4)
void staged(const int* keys, int* out, const int* ends, int n, int shift)
{
    Tile tile(blockIdx.x, keys, n, shift);
    int count = tile.count();
    int start_in_output = end_of_digit(ends) - count;
    int start_in_tile = put_in_order(tile, count);
    write_runs(out, n, shift, start_in_output - start_in_tile);
}
"""
measure("3. staged", partial(count_then_move, matching + staging, "staged", 8))

# %%
# Step 4: find peers by voting
# ----------------------------
# ``__match_any_sync`` is one instruction, but it takes a turn for each different value
# in the warp, and random digits nearly all differ. A *ballot* takes one turn, and tells
# every thread which lanes have some bit set. A thread's peers are the lanes that agree
# with it in all eight ballots.
#
# .. cells::
#    :alt: Only the lanes with digit 2 agree with the first lane in both ballots.
#    :caption: The first lane finds its peers, drawn for 6 lanes and digits of two bits.
#       Green bits are the same as its own.
#
#    digit: [blue] 2 [plain] 3 0 2 1 2
#    ballot on bit 0: [green] 0 [plain] 1 [green] 0 0 [plain] 1 [green] 0
#    ballot on bit 1: [green] 1 1 [plain] 0 [green] 1 [plain] 0 [green] 1
#    down
#    peers: [green] 1 [plain] 0 0 [green] 1 [plain] 0 [green] 1
#
# The kernel runs more instructions, in less time. None of these counters sees the turns
# that one instruction takes.
#
# .. counters::
#    :show: time, instructions, memory-throughput
#
#    3. staged = staged
#    4. ballots = staged#2
#
# .. kernel-lines:: staged#2
#
#    finding peers = unsigned peers = peers_of(digit)
source = r"""
__device__ unsigned peers_of(int digit)
{
    unsigned peers = ALL;
    #pragma unroll
    for (int bit = 0; bit < BITS; ++bit) {
        bool set = digit & (1 << bit);
        unsigned ballot = __ballot_sync(ALL, set);
        peers &= set ? ballot : ~ballot;
    }
    return peers;
}
"""
measure("4. ballots", partial(count_then_move, source + staging, "staged", 8))

# %%
# Step 5: write the ballot in PTX
# -------------------------------
# Those few lines run eight times for every key. In :term:`PTX` we can ask for just what
# they need: test the bit once, vote, and invert the answer where the bit is clear.
# The compiler makes fewer instructions from that. But the kernel's time hardly changes,
# and the sort is no faster: those instructions were not what held it back.
#
# .. cells::
#    :alt: Each lane tests its bit, the vote gathers them, and the first lane inverts
#       it.
#    :caption: The three instructions, for bit 0 of the same digits. The first lane's
#       own bit is clear, so it inverts the ballot. A 1 then marks each lane that
#       agrees.
#
#    setp: [blue] 0 [plain] 1 0 0 1 0
#    0>1 1>1.6 2>2.2 3>2.8 4>3.4 5>4
#    vote: _ [blue] "0 1 0 0 1 0"*4
#    not: _ [green] "1 0 1 1 0 1"*4
#
# .. counters::
#    :show: time, instructions, memory-throughput
#
#    4. ballots = staged#2
#    5. ballots in PTX = staged#3
#
# .. kernel-lines:: staged#3
#
#    finding peers = unsigned peers = peers_of(digit)
voting = r"""
__device__ unsigned peers_of(int digit)
{
    unsigned peers = ALL;
    #pragma unroll
    for (int bit = 0; bit < BITS; ++bit) {
        unsigned agree;  // A ballot on this bit, inverted where the bit is clear.
        asm volatile("{ .reg .pred set;"
                     "setp.ne.u32 set, %1, 0;"
                     "vote.sync.ballot.b32 %0, set, 0xffffffff;"
                     "@!set not.b32 %0, %0; }" : "=r"(agree) : "r"(digit & (1 << bit)));
        peers &= agree;
    }
    return peers;
}
"""
measure("5. ballots in PTX", partial(count_then_move, voting + staging, "staged", 8))

# %%
# Use it in your program
# ----------------------
# ``sort`` refuses what the kernels would misread, and copies a view such as ``x[::2]``
# first. For other types of key, or keys with values, take the one in :doc:`fast_sort`.
#
# .. kernel-module::


def sort(keys: cp.ndarray) -> cp.ndarray:
    """Sort 32-bit integers, smallest first, on CuPy's current stream.

    The module ``fast_sort`` is faster, and takes more types and key-value pairs.

    Parameters
    ----------
    keys : cupy.ndarray
        One row of int32, with up to 2 billion keys. A strided view is copied first.

    Returns
    -------
    cupy.ndarray
        The keys in order, in a new array.
    """
    current_stream(keys)  # This refuses an array that is elsewhere.
    if keys.dtype != cp.int32 or keys.ndim != 1:
        raise ValueError("the keys must be one row of int32")
    if keys.size > 2_000_000_000:  # The kernels count with int.
        raise ValueError("there may be at most 2 billion keys")
    if keys.size == 0:
        return keys.copy()
    return count_then_move(voting + staging, "staged", 8, cp.ascontiguousarray(keys))


for view in (data[:1000:3], data[:0]):
    np.testing.assert_array_equal(sort(view).get(), np.sort(view.get()))
measure("sort()", sort)

# %%
# Compare
# -------
# Step 2 cut the number of passes, and steps 3 and 4 won back most of what that cost
# each pass. What is left to save is memory traffic: a pass still reads the keys twice.
fig, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
for group in (rates, {"cupy.sort": peer_rate}):
    ax.bar_label(ax.barh(list(group), list(group.values())), fmt=" {:.1f}")
ax.set(xlabel="billions of keys a second", xmargin=0.12)
ax.invert_yaxis()
plt.show()

print(f"peer: cupy.sort, {peer_rate:.1f} billion keys a second")
print(f"best: {rates['sort()'] / peer_rate:.0%} of cupy.sort")

# %%
# The mistake to avoid
# --------------------
# Don't let every thread take its own place with ``atomicAdd``, in place of ``place``.
# Each pass would still put its digit in order. But atomics land in no promised order,
# so the pass would not be stable, and would undo the passes before it. A test with keys
# below 256 can't see that.
#
# Next, :doc:`fast_sort` reads the keys only once in each pass.
