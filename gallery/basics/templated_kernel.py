# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3"]
#
# [tool.cuda-core-docs]
# topics = ["kernels", "compiling"]
# ///
"""
Write one kernel for many types
===============================

You will write a kernel as a C++ template, compile it for three element types, and
pick the right version from an array's dtype.
"""

# %%
# Name the versions that you want
# -------------------------------
# The kernel computes ``y = a*x + y``, which is where the name *axpy* comes from. A
# template alone produces no code. List each version in ``name_expressions``, spelled as
# you would in C++, and the compiler makes those.
import numpy as np
from cuda.core import (
    CUDAError,
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

source = r"""
template <typename T>
__global__ void axpy(T a, const T* x, T* y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""

names = {
    np.float32: "axpy<float>",
    np.float64: "axpy<double>",
    np.int64: "axpy<long long>",
}

device = Device()
device.set_current()
stream = device.create_stream()
program = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
code = program.compile("cubin", name_expressions=list(names.values()))

# %%
# Find them again
# ---------------
# A template can't be ``extern "C"``, so each version gets a *mangled* name that
# encodes its types. The :class:`~cuda.core.ObjectCode` remembers which is which, and
# :meth:`~cuda.core.ObjectCode.get_kernel` translates for you.
for name, mangled in code.symbol_mapping.items():
    print(f"{name:16} is {mangled.decode()}")

kernels = {dtype: code.get_kernel(name) for dtype, name in names.items()}

# %%
# Choose by dtype
# ---------------
# The scalar ``a`` has type ``T`` too, so convert it with the array's own type. The
# arrays are in :term:`pinned host memory <pinned memory>`, which a kernel can read and
# write in place.
n = 10_007
config = LaunchConfig(grid=(n + 255) // 256, block=256)
pinned = LegacyPinnedMemoryResource()
rng = np.random.default_rng(0)

for dtype, kernel in kernels.items():
    buffers = [pinned.allocate(n * np.dtype(dtype).itemsize) for _ in range(2)]
    x, y = (np.from_dlpack(buffer).view(dtype) for buffer in buffers)
    x[:], y[:] = rng.uniform(0, 100, (2, n))
    a = dtype(3)
    expected = a * x + y

    launch(stream, config, kernel, a, *buffers, np.int32(n))
    stream.sync()
    np.testing.assert_allclose(y, expected, rtol=1e-6)
    print(f"{y.dtype!s:8} matches NumPy; y[0] = {y[0]!s}")
stream.close()

# %%
# The mistake to avoid
# --------------------
# The name is looked up as text. A version that you did not list is not there, and
# neither is one that you spell differently, even by a space.
for name in ("axpy<int>", "axpy< float >"):
    try:
        code.get_kernel(name)
    except CUDAError as error:
        print(f"{name}: {str(error).partition(':')[0]}")

# %%
# Next, :doc:`kernel_arguments` explains why that scalar needed converting.
