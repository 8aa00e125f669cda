# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3"]
#
# [tool.cuda-core-docs]
# topics = ["kernels", "algorithms"]
# compute-capability = "7.0"
# ///
"""
Filter and count with warp votes
================================

The 32 threads of a :term:`warp` can compare notes in one instruction, with no memory in
between. You will use warp *vote* and *match* functions to filter an array and to count
keys, with one atomic operation for a whole group of threads.
"""

# %%
# Two kernels
# -----------
# A thread's place in its warp, from 0 to 31, is its *lane*. A *mask* is a 32-bit number
# with one bit for each lane.
#
# - ``__ballot_sync`` returns the mask of the lanes whose condition is true.
# - ``__match_any_sync`` returns the mask of the lanes that hold the same value as you.
# - ``__popc`` counts a mask's bits, and ``__ffs`` finds its lowest, counting from 1.
#
# In ``keep_positive``, lane 0 reserves room for the whole warp. Each thread then counts
# the keepers in the lanes below its own, to find its place. This job is called *stream
# compaction*. In ``count_keys``, the lowest lane with each key adds for all that share
# it.
import sys

import numpy as np
from cuda.core import (
    Buffer,
    Device,
    LaunchConfig,
    Program,
    ProgramOptions,
    launch,
)

source = r"""
constexpr unsigned ALL = 0xffffffff;

extern "C" __global__ void keep_positive(const int* x, int n, int* kept, int* count)
{
    assert(blockDim.x % 32 == 0);  // Every warp must be whole.
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    bool keep = i < n && x[i] > 0;
    unsigned keepers = __ballot_sync(ALL, keep);

    int start = 0;
    if (lane == 0) start = atomicAdd(count, __popc(keepers));
    start = __shfl_sync(ALL, start, 0);  // Every lane gets lane 0's value.

    unsigned lanes_below = (1u << lane) - 1;
    if (keep) kept[start + __popc(keepers & lanes_below)] = x[i];
}

extern "C" __global__
void count_keys(const int* keys, int n, int* counts, int bins, int* atomics)
{
    assert(blockDim.x % 32 == 0);
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    int key = i < n ? keys[i] : -1;
    unsigned peers = __match_any_sync(ALL, key);

    bool adds = lane == __ffs(peers) - 1 && 0 <= key && key < bins;
    if (adds) atomicAdd(&counts[key], __popc(peers));

    unsigned adders = __ballot_sync(ALL, adds);  // Only to report the saving.
    if (lane == 0) atomicAdd(atomics, __popc(adders));
}
"""

device = Device()
if device.compute_capability < (7, 0):
    print("Warp match functions need compute capability 7.0 or later.")
    sys.exit(77)
device.set_current()
stream = device.create_stream()
code = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")

# %%
# Two helpers move integers to the GPU and back. Each waits for its own stream, and
# for no other.


def upload(values: np.ndarray) -> Buffer:
    array = np.ascontiguousarray(values, np.int32)
    host = Buffer.from_handle(array.ctypes.data, array.nbytes, owner=array)
    buffer = host.copy_to(device.allocate(host.size, stream=stream), stream=stream)
    stream.sync()
    return buffer


def download(buffer: Buffer) -> np.ndarray:
    array = np.empty(buffer.size, np.uint8)
    host = Buffer.from_handle(array.ctypes.data, array.nbytes, owner=array)
    buffer.copy_to(host, stream=stream)
    stream.sync()
    return array.view(np.int32)


# %%
# Filter
# ------
# Values keep their order within a warp. The warps reserve their room in no fixed order,
# so sort before you compare.
n = 100_003
rng = np.random.default_rng(0)
config = LaunchConfig(grid=(n + 255) // 256, block=256)

x = rng.integers(-1000, 1000, n)
gpu_x, kept, count = upload(x), upload(np.zeros(n)), upload(np.zeros(1))
kernel = code.get_kernel("keep_positive")
launch(stream, config, kernel, gpu_x, np.int32(n), kept, count)

(length,) = download(count)
np.testing.assert_array_equal(np.sort(download(kept)[:length]), np.sort(x[x > 0]))
print(f"kept {length:,} of {n:,} values, the same ones as NumPy")

# %%
# Count
# -----
# Matching saves atomic additions only when neighbouring threads often hold the same
# key. Here are the same keys twice, shuffled and then sorted.
bins = 1000
keys = rng.integers(0, bins, n)
kernel = code.get_kernel("count_keys")

for name, order in {"shuffled": keys, "sorted": np.sort(keys)}.items():
    gpu_keys = upload(order)
    counts, atomics = upload(np.zeros(bins)), upload(np.zeros(1))
    arguments = (gpu_keys, np.int32(n), counts, np.int32(bins), atomics)
    launch(stream, config, kernel, *arguments)
    np.testing.assert_array_equal(download(counts), np.bincount(keys, minlength=bins))
    print(f"{name:8} {n:,} keys took {download(atomics)[0]:,} atomic additions")

# %%
# The mistake to avoid
# --------------------
# Every lane that the mask names must make the call. Put a vote or a shuffle with
# ``ALL`` inside ``if (keep)``, and the result is undefined: the kernel may even hang.
# Let the other lanes take part and vote "no", as here. ``__activemask()`` is no way
# out. It says which lanes happen to be together just now, not which ones ought to be.
#
# To keep all the values in their order, you need a prefix sum: see
# :doc:`/gallery/performance/tiled_scan`.
