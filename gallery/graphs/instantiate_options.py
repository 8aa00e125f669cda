# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3"]
#
# [tool.cuda-core-docs]
# topics = ["graphs", "timing"]
# measures-time = true
# figures = [
#     "A graph that allocates memory and fills it, with no free node.",
#     "A graph with two independent kernels, bulk and urgent.",
# ]
# ///
"""
Choose how a graph is instantiated
==================================

You will use :class:`~cuda.core.graph.GraphCompleteOptions` to speed up a graph's first
launch, to relaunch a graph that keeps its memory, and to let an urgent kernel go first.

To *instantiate* is to make the graph that you launch, with ``complete`` on a builder or
``instantiate`` on a definition. Both take these options.
"""

# %%
# Kernels that take a known time
# ------------------------------
# ``tick`` only counts its launches. Each block of ``bulk`` and ``urgent`` sleeps for a
# moment, then notes the time on the GPU's clock. The latest note is the time when the
# kernel ended.
import time

import numpy as np
from cuda.core import (
    CUDAError,
    Device,
    GraphMemoryResource,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)
from cuda.core.graph import (
    Graph,
    GraphBuilder,
    GraphCompleteOptions,
    GraphDefinition,
)

source = r"""
__device__ void nap(unsigned long long* ends)
{
    __nanosleep(50000);
    if (threadIdx.x == 0)
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ends[blockIdx.x]));
}

extern "C" __global__ void bulk(unsigned long long* ends) { nap(ends); }
extern "C" __global__ void urgent(unsigned long long* ends) { nap(ends); }
extern "C" __global__ void tick(int* count) { *count += 1; }
"""

device = Device()
device.set_current()
code = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
bulk, urgent, tick = (code.get_kernel(name) for name in ("bulk", "urgent", "tick"))
stream = device.create_stream()
pinned = LegacyPinnedMemoryResource()

# %%
# Upload before the first launch
# ------------------------------
# A graph's first launch also sends the graph to the GPU. To pay for that earlier, give
# an ``upload_stream``, or call :meth:`Graph.upload <cuda.core.graph.Graph.upload>` when
# it suits you. Here is how long the first ``launch`` call keeps the CPU busy, for a
# chain of 500 kernels. The first row is only there to warm the driver up.
counter = pinned.allocate(4)
count = np.from_dlpack(counter).view(np.int32)
chain = GraphDefinition()
node = chain.empty()
for _ in range(500):
    node = node.launch(LaunchConfig(grid=1, block=1), tick, counter)


def first_launch(label: str, graph: Graph) -> None:
    stream.sync()
    count[0] = 0
    start = time.perf_counter()
    graph.launch(stream)
    print(f"{label:14}{(time.perf_counter() - start) * 1e6:7.0f} µs")
    stream.sync()
    assert count[0] == 500
    graph.close()


first_launch("warm-up", chain.instantiate())
first_launch("no upload", chain.instantiate())
options = GraphCompleteOptions(upload_stream=stream)
first_launch("upload_stream", chain.instantiate(options))
graph = chain.instantiate()
graph.upload(stream)
first_launch("Graph.upload", graph)

# %%
# Free last time's memory on each launch
# --------------------------------------
# A graph that allocates memory and doesn't free it can't run again while that memory is
# live. ``auto_free_on_launch`` frees it just before each new launch. You still have to
# free the last one. :doc:`graph_memory` explains such allocations.
resource = GraphMemoryResource(device)
for auto_free in (False, True):
    definition = GraphDefinition()
    output = definition.allocate(1024)
    output.memset(output.dptr, 0, output.bytesize)
    graph = definition.instantiate(GraphCompleteOptions(auto_free_on_launch=auto_free))
    graph.launch(stream)
    try:
        graph.launch(stream)
        print(f"auto_free_on_launch={auto_free}: launched twice")
    except CUDAError as error:
        print(f"auto_free_on_launch={auto_free}: {str(error).split(':')[0]}")
    resource.deallocate(output.dptr, output.bytesize, stream=stream)
    stream.sync()
    graph.close()
definition.debug_dot_print("keeps_memory.dot")

# %%
# Let an urgent kernel go first
# -----------------------------
# These two branches compete, because each has more blocks than the GPU can hold at
# once. ``urgent`` has the higher priority, which is the lower number.
blocks = 16 * device.properties.multiprocessor_count
bulk_ends, urgent_ends = (pinned.allocate(8 * blocks) for _ in range(2))

builder = stream.create_graph_builder().begin_building()
left, right = builder.split(2)
launch(left, LaunchConfig(grid=blocks, block=1024), bulk, bulk_ends)
launch(right, LaunchConfig(grid=blocks, block=1024, priority=-1), urgent, urgent_ends)
GraphBuilder.join(left, right).end_building().debug_dot_print("priorities.dot")

# %%
# By default, every node runs at the priority of the stream that you launch into. With
# ``use_node_priority``, each keeps its own, and ``urgent`` ends first. The times count
# from the moment when the first block ended.
for by_node in (False, True):
    graph = builder.complete(GraphCompleteOptions(use_node_priority=by_node))
    graph.launch(stream)
    stream.sync()
    ends = [np.from_dlpack(h).view(np.int64) for h in (bulk_ends, urgent_ends)]
    slow, quick = ((e.max() - np.min(ends)) / 1000 for e in ends)
    print(f"use_node_priority={by_node!s:6}bulk ends at {slow:5.0f} µs,", end=" ")
    print(f"urgent at {quick:5.0f} µs")
    graph.close()

stream.close()

# %%
# The mistake to avoid
# --------------------
# If you time a graph's first launch, you time its upload as well. Upload it, or launch
# it once, before you measure.
#
# The fourth option, ``device_launch``, has its own page: :doc:`device_graph_launch`.
