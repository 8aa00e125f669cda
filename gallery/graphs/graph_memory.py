# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3"]
#
# [tool.cuda-core-docs]
# topics = ["graphs", "memory"]
# figures = [
#     "A chain that allocates, uses and frees scratch memory twice.",
#     "A graph that allocates a table, then allocates and frees scratch memory.",
# ]
# ///
"""
Allocate memory inside a graph
==============================

You will let a graph allocate and free its own scratch memory. The driver then knows
when each allocation is in use, and can give the same memory to the next one. You will
also hand an allocation from one graph to another.
"""

# %%
# Two kernels that need scratch space
# -----------------------------------
# ``multiples`` fills a large array, and ``sample`` adds five of its elements, a
# thousand apart, to a small result in pinned host memory.
import sys

import numpy as np
from cuda.core import (
    Device,
    GraphMemoryResource,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)
from cuda.core.graph import GraphDefinition

source = r"""
extern "C" __global__ void multiples(int* x, int n, int factor)
{
    int stride = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        x[i] = factor * i;
}

extern "C" __global__ void sample(int* result, const int* x)
{
    result[threadIdx.x] += x[1000 * threadIdx.x];
}
"""

device = Device()
device.set_current()
if not device.properties.memory_pools_supported:
    print("This GPU has no memory pools, which graph memory needs.")
    sys.exit(77)
code = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
multiples, sample = code.get_kernel("multiples"), code.get_kernel("sample")

n = 16_000_003
stream = device.create_stream()
host = LegacyPinnedMemoryResource().allocate(4 * 5)
result = np.from_dlpack(host).view(np.int32)
wide, five = LaunchConfig(grid=1024, block=256), LaunchConfig(grid=1, block=5)

# %%
# Capture allocations
# -------------------
# :meth:`Device.allocate <cuda.core.Device.allocate>` refuses to work in a capture. Use
# :class:`~cuda.core.GraphMemoryResource`. Allocating and closing a buffer then each add
# a node. The buffer has its address at once, but no memory until the graph runs.
resource = GraphMemoryResource(device)
builder = stream.create_graph_builder().begin_building()
for factor in (2, 3):
    scratch = resource.allocate(4 * n, stream=builder)
    launch(builder, wide, multiples, scratch, np.int32(n), np.int32(factor))
    launch(builder, five, sample, host, scratch)
    scratch.close(builder)
builder.end_building().debug_dot_print("scratch.dot")

result[:] = 0
graph = builder.complete()
graph.launch(stream)
stream.sync()
np.testing.assert_array_equal(result, 5 * 1000 * np.arange(5))
print(result)

# %%
# See what it cost
# ----------------
# Graph memory is always on the GPU, where the CPU can't read it. The resource's
# ``attributes`` count it for all the graphs on that GPU.
#
# The first allocation is freed before the second begins, so the two share memory, and
# the peak is about the size of one. The driver keeps that memory for the next launch,
# and counts it as used, even after you close the graph.
# :meth:`~cuda.core.GraphMemoryResource.trim` gives it back.


def report(moment: str) -> None:
    stats = resource.attributes
    used = f"{stats.used_mem_current >> 20} (peak {stats.used_mem_high >> 20})"
    held = f"{stats.reserved_mem_current >> 20} (peak {stats.reserved_mem_high >> 20})"
    print(f"{moment:13} MiB used: {used:13} reserved: {held}")


print(f"the graph asked for 2 x {4 * n >> 20} MiB on GPU {resource.device_id}")
readers = {"GPU": resource.is_device_accessible, "CPU": resource.is_host_accessible}
print("who can read it:", readers)
report("after launch")
graph.close()
builder.close()
report("after close")
resource.trim()
report("after trim")

# %%
# Keep an allocation after the graph ends
# ---------------------------------------
# In a definition, ``allocate`` returns an :class:`~cuda.core.graph.AllocNode`, whose
# ``dptr`` is the address to give to kernels. This graph frees its scratch array, but
# not ``table``. So the table outlives the launch. Each node also says where its memory
# lives, and which other GPUs, or *peers*, may use it: here, none.
producer = GraphDefinition()
table = producer.allocate(4 * 5)
temporary = table.memset(table.dptr, 0, table.bytesize).allocate(4 * n)
filled = temporary.launch(wide, multiples, temporary.dptr, np.int32(n), np.int32(7))
sampled = filled.launch(five, sample, table.dptr, temporary.dptr)
freed = sampled.deallocate(temporary.dptr)
producer.debug_dot_print("producer.dot")

for node in (table, temporary):
    place = f"{node.memory_type} memory on GPU {node.device_id}"
    fate = "freed" if node.dptr == freed.dptr else "kept"
    print(f"{node.bytesize:10,} B of {place}, peers {node.peer_access}: {fate}")

# %%
# Any later work can use the table. Something has to free it before the producer runs
# again. Here that is a second graph with a single :class:`~cuda.core.graph.FreeNode`.
reader, cleaner = GraphDefinition(), GraphDefinition()
reader.memcpy(host, table.dptr, table.bytesize)
cleaner.deallocate(table.dptr)

graphs = [definition.instantiate() for definition in (producer, reader, cleaner)]
for graph in graphs:
    graph.launch(stream)
stream.sync()
np.testing.assert_array_equal(result, 7 * 1000 * np.arange(5))
print(result)

for graph in graphs:
    graph.close()
resource.close()
stream.close()

# %%
# The mistake to avoid
# --------------------
# An allocation has the same address on every launch, but its contents don't survive
# being freed. Use it only in nodes that come after its allocation node and before its
# free node. Closing a graph doesn't free what the graph left allocated.
#
# :doc:`instantiate_options` shows how to relaunch a graph that keeps an allocation.
