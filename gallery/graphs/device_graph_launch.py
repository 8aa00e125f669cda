# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "cuda-toolkit[cudart]==13.*"]
#
# [tool.cuda-core-docs]
# topics = ["graphs", "compiling"]
# figures = [
#     "One of the worker graphs: a chain of two kernels.",
#     "The scheduler graph: a single kernel named dispatch.",
# ]
# ///
"""
Launch a graph from a kernel
============================

You will pass :attr:`Graph.handle <cuda.core.graph.Graph.handle>` to a kernel, which
looks at the data and launches the right graph for it. The CPU takes no part in the
choice. Unlike the bodies of a conditional node, these graphs are built separately, and
the kernel can pick from any that you hand it.
"""

# %%
# Compile and link the dispatcher
# -------------------------------
# ``cudaGraphLaunch`` belongs to the *device runtime*, a library for code on the GPU. So
# compile to *relocatable* code, which may call functions that it doesn't define. Then
# link it with that library, ``cudadevrt``, which comes with ``cuda-toolkit[cudart]``.
#
# ``dispatch`` asks for a *tail launch*: the chosen graph starts when the graph that
# launched it has finished.
import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    LinkerOptions,
    ObjectCode,
    Program,
    ProgramOptions,
    launch,
)
from cuda.core.graph import GraphBuilder, GraphCompleteOptions
from cuda.pathfinder import find_static_lib

source = r"""
extern "C" __global__
void dispatch(const int* x, cudaGraphExec_t if_even, cudaGraphExec_t if_odd,
              int* status)
{
    *status = cudaGraphLaunch(*x % 2 ? if_odd : if_even, cudaStreamGraphTailLaunch);
}

extern "C" __global__ void halve(int* x) { *x /= 2; }
extern "C" __global__ void triple(int* x) { *x *= 3; }
extern "C" __global__ void add_one(int* x) { *x += 1; }
"""

device = Device()
device.set_current()
arch = f"sm_{device.arch}"
options = ProgramOptions(arch=arch, relocatable_device_code=True)
ours = Program(source, "c++", options).compile("cubin")
runtime = ObjectCode.from_library(find_static_lib("cudadevrt"))
code = Linker(ours, runtime, options=LinkerOptions(arch=arch)).link("cubin")

# %%
# Prepare the graphs that the GPU may launch
# ------------------------------------------
# The two workers are the two steps of the Collatz sequence: halve an even number, or
# triple an odd one and add one. Before a kernel can launch one, you must complete it
# with ``device_launch=True``, and send it to the GPU with ``upload``.
stream = device.create_stream()
x, status = (LegacyPinnedMemoryResource().allocate(4) for _ in range(2))
one = LaunchConfig(grid=1, block=1)


def capture(*names: str) -> GraphBuilder:
    builder = device.create_graph_builder().begin_building()
    for name in names:
        launch(builder, one, code.get_kernel(name), x)
    return builder.end_building()


even, odd = capture("halve"), capture("triple", "add_one")
odd.debug_dot_print("odd.dot")

workers = [b.complete(GraphCompleteOptions(device_launch=True)) for b in (even, odd)]
for worker in workers:
    worker.upload(stream)

# %%
# Hand the handles to the kernel
# ------------------------------
# ``int(graph.handle)`` is the value that C++ calls a ``cudaGraphExec_t``. The
# dispatching kernel must itself run in a graph.
handles = [np.uintp(int(worker.handle)) for worker in workers]

builder = stream.create_graph_builder().begin_building()
launch(builder, one, code.get_kernel("dispatch"), x, *handles, status)
builder.end_building().debug_dot_print("scheduler.dot")
scheduler = builder.complete()

# %%
# Launch the same graph again and again
# -------------------------------------
# The stream counts a launch as done only when the graphs that it started are done too.
# We wait after each one only to check the number. At the end, close the scheduler and
# the workers together, since it holds their handles.
value, error = (np.from_dlpack(buffer).view(np.int32) for buffer in (x, status))
value[0] = 6
seen = [6]
for _ in range(8):
    scheduler.launch(stream)
    stream.sync()
    assert error[0] == 0, f"cudaGraphLaunch returned {error[0]}"
    assert value[0] == (3 * seen[-1] + 1 if seen[-1] % 2 else seen[-1] // 2)
    seen.append(int(value[0]))
print(*seen, sep=" -> ")

for graph in (scheduler, *workers):
    graph.close()
print("workers closed:", all(worker.is_closed for worker in workers))
stream.close()

# %%
# The mistake to avoid
# --------------------
# A handle is only a number, and keeps nothing alive. If a worker is closed or garbage
# collected while the scheduler can still run, the kernel launches a graph that is gone.
# A failed launch on the GPU also raises nothing in Python. Store what
# ``cudaGraphLaunch`` returns, as ``status`` does here.
#
# When you know all the choices in advance, :doc:`graph_switch` is simpler.
