# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1"]
#
# [tool.cuda-core-docs]
# topics = ["kernels"]
# ///
"""
Run your first kernel
=====================

You will run the shortest whole cuda.core program. It compiles a :term:`kernel`, which
is a function for the GPU, and starts it in four threads that each print a line.
"""

# %%
# Compile, launch, wait
# ---------------------
# The kernel is CUDA C++ in a string. ``Program`` compiles it for the GPU that you have.
# ``launch`` puts it in a :term:`stream`, which is a queue of work, and ``block=4`` asks
# for four threads. Each one finds its own number in ``threadIdx.x``.
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

source = r"""
extern "C" __global__ void hello()
{
    printf("Hello from GPU thread %d\n", threadIdx.x);
}
"""
device = Device()
device.set_current()
program = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
hello = program.compile("cubin").get_kernel("hello")

stream = device.create_stream()
launch(stream, LaunchConfig(grid=1, block=4), hello)
stream.sync()

# %%
# The mistake to avoid
# --------------------
# ``launch`` returns at once, without waiting for the kernel. If you leave out
# ``stream.sync()``, the program can end before anything is printed.
#
# Next, :doc:`vector_add` gives a kernel some data and checks the result.
