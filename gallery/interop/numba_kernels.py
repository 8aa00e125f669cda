# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "numba-cuda[cu13]>=0.30.4",
#     "numpy>=2.3,<2.5",
# ]
#
# [tool.cuda-core-docs]
# topics = ["interop", "compiling"]
# ///
"""
Write kernels in Python with Numba
==================================

You will run a Numba kernel on a cuda.core buffer and stream. Then you will compile a
Python function with Numba and link it into a C++ kernel, so that the users of your
kernel can customize it without writing C++.

This script asks for NumPy older than 2.5. That release removed ``numpy.row_stack``,
which numba-cuda 0.30.4 looks up when it first compiles something.
"""

# %%
# Show Numba your buffer
# ----------------------
# Numba imports memory through the *CUDA Array Interface*, a dictionary that gives an
# address, a shape and a type. Both libraries use the same :term:`context` on the
# device, so an address or a stream from one is valid in the other.
import math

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
from numba import cuda, float64

device = Device()
device.set_current()
stream = device.create_stream()

n = 100_003
buffer = device.allocate(8 * n, stream=stream)
interface = {
    "data": (int(buffer.handle), False),  # False: not read-only.
    "shape": (n,),
    "typestr": "<f8",
    "version": 3,
}
array = cuda.from_cuda_array_interface(interface, owner=buffer)

# %%
# Launch a Numba kernel on your stream
# ------------------------------------
# Numba takes a cuda.core stream as the third item in its square brackets. This kernel
# writes the midpoints of ``n`` equal steps between two numbers.


@cuda.jit
def midpoints(x: np.ndarray, low: float, high: float) -> None:
    i = cuda.grid(1)
    if i < x.size:
        x[i] = low + (i + 0.5) * (high - low) / x.size


low, high = -1.0, 2.0
blocks = (n + 255) // 256
midpoints[blocks, 256, stream](array, low, high)

# %%
# Compile a Python function for C++ to call
# -----------------------------------------
# ``float64(float64)`` is the function's signature: one ``double`` in and one out.
# ``abi="c"`` makes the function callable from C++, under the name that you choose.
# *LTO-IR* is a halfway form of compiled code, which the linker can still inline.


def bell(x: float) -> float:
    return math.exp(-x * x)


ltoir, _ = cuda.compile(
    bell,
    float64(float64),
    abi="c",
    abi_info={"abi_name": "f"},
    cc=tuple(device.compute_capability),
    output="ltoir",
)
from_python = ObjectCode.from_ltoir(ltoir, name="bell")

# %%
# Link it into a C++ kernel
# -------------------------
# The kernel declares ``f`` and leaves the rest to the linker.
source = r"""
extern "C" __device__ double f(double x);

extern "C" __global__ void apply(double* x, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = f(x[i]);
}
"""

arch = f"sm_{device.arch}"
options = ProgramOptions(arch=arch, link_time_optimization=True)
from_cpp = Program(source, "c++", options).compile("ltoir")
link_options = LinkerOptions(arch=arch, link_time_optimization=True)
linked = Linker(from_cpp, from_python, options=link_options).link("cubin")

# %%
# Both kernels are on one stream, so the second sees what the first wrote. Together they
# give the area under the bell curve, which has an exact formula to check against.
config = LaunchConfig(grid=blocks, block=256)
launch(stream, config, linked.get_kernel("apply"), buffer, np.int32(n))
host = buffer.copy_to(LegacyPinnedMemoryResource().allocate(8 * n), stream=stream)
stream.sync()

area = np.from_dlpack(host).view(np.float64).mean() * (high - low)
exact = math.sqrt(math.pi) / 2 * (math.erf(high) - math.erf(low))
np.testing.assert_allclose(area, exact, rtol=1e-9)
print(f"on the GPU: {area:.9f}\nexact:      {exact:.9f}")

del array
buffer.close(stream)
stream.close()

# %%
# The mistake to avoid
# --------------------
# Leave the stream out of the square brackets, and Numba uses its default stream. That
# one doesn't wait for a cuda.core stream, so the two kernels could run in either order.
# The signature that you give Numba must also match the C++ declaration exactly.
#
# :doc:`cuda_compute` links in the other direction: your C++ into a library's kernel.
