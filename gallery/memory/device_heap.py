# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3"]
#
# [tool.cuda-core-docs]
# topics = ["memory", "kernels"]
# ///
"""
Allocate memory inside a kernel
===============================

Sometimes only a thread knows how much room its result needs. You will call ``malloc``
in one kernel and ``free`` in another, enlarge the heap that they use, and see what
happens when it runs out.
"""

# %%
# A list for each thread
# ----------------------
# Each thread finds the divisors of one number. It counts them, allocates exactly that
# much, and fills the list in. The memory stays until some thread frees it, so a later
# kernel can use the lists. ``malloc`` returns a null pointer when it has no room.
import numpy as np
from cuda.bindings import driver
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

source = r"""
struct List { int* items; long long length; };

extern "C" __global__ void find_divisors(List* lists, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, number = i + 1;
    if (i >= n) return;
    int length = 0;
    for (int d = 1; d <= number; ++d) length += number % d == 0;

    int* items = (int*)malloc(length * sizeof(int));
    lists[i] = {items, length};
    if (items == nullptr) return;
    for (int d = 1; d <= number; ++d)
        if (number % d == 0) *items++ = d;
}

// A list that got no memory gives -1.
extern "C" __global__ void add_and_free(const List* lists, int n, int* sums)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    List list = lists[i];
    int sum = list.items ? 0 : -1;
    for (int k = 0; list.items && k < list.length; ++k) sum += list.items[k];
    sums[i] = sum;
    free(list.items);
}

extern "C" __global__ void fits(size_t bytes, int* answer)
{
    void* memory = malloc(bytes);
    *answer = memory != nullptr;
    free(memory);
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
code = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")

# %%
# Size the heap first
# -------------------
# ``malloc`` draws on a *heap* of fixed size, however much of the GPU is free. That size
# is one of the :term:`context`'s *limits*, which you set through ``cuda.bindings``. Set
# it before you launch any kernel that calls ``malloc``. Two other limits work in the
# same way: the buffer for ``printf``, and each thread's stack, which deep recursion
# needs.
MiB = 2**20
limits = {
    "heap": driver.CUlimit.CU_LIMIT_MALLOC_HEAP_SIZE,
    "printf buffer": driver.CUlimit.CU_LIMIT_PRINTF_FIFO_SIZE,
    "stack": driver.CUlimit.CU_LIMIT_STACK_SIZE,
}
for name, limit in limits.items():
    _, size = driver.cuCtxGetLimit(limit)
    print(f"{name:14}{size:10,} bytes at first")

(status,) = driver.cuCtxSetLimit(limits["heap"], 32 * MiB)
assert status == driver.CUresult.CUDA_SUCCESS, status

# %%
# Allocate in one kernel, free in the next
# ----------------------------------------
# A number is *perfect* if its divisors add up to twice the number.
n = 1001
lists = device.allocate(16 * n, stream=stream)
host = LegacyPinnedMemoryResource().allocate(4 * n)
sums = np.from_dlpack(host).view(np.int32)

config = LaunchConfig(grid=(n + 255) // 256, block=256)
launch(stream, config, code.get_kernel("find_divisors"), lists, np.int32(n))
launch(stream, config, code.get_kernel("add_and_free"), lists, np.int32(n), host)
lists.close(stream)
stream.sync()

numbers = np.arange(1, n + 1)
np.testing.assert_array_equal(sums, (numbers[:, None] % numbers == 0) @ numbers)
print(f"{n:,} sums match NumPy; the perfect numbers are {numbers[sums == 2 * numbers]}")

# %%
# Run out
# -------
# Nothing raises an error. The null pointer is the only sign, and a kernel that uses it
# unchecked :doc:`faults </gallery/basics/catch_device_fault>`.
one_thread = LaunchConfig(grid=1, block=1)
for size, expected in ((12, True), (64, False)):
    launch(stream, one_thread, code.get_kernel("fits"), np.uint64(size * MiB), host)
    stream.sync()
    assert sums[0] == expected
    print(f"{size} MiB from a heap of 32 MiB:", "allocated" if sums[0] else "null")
stream.close()

# %%
# The mistake to avoid
# --------------------
# Heap memory is for kernels only. The host can't copy from it or free it, so have a
# kernel move what you need into a :class:`~cuda.core.Buffer`.
#
# ``malloc`` is also slow when thousands of threads call it. In code that must be fast,
# count in one kernel, turn the counts into offsets with a
# :doc:`prefix sum </gallery/performance/tiled_scan>`, and fill one large buffer.
