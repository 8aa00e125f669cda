# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "numpy>=2.3",
#     "matplotlib",
#     "cuda-toolkit[cudart,cccl]==13.*",
# ]
#
# [tool.cuda-core-docs]
# topics = ["compiling", "timing"]
# measures-time = true
# sanitizer-args = ["--quick"]
# figures = ["Time to compile each kernel, with and without a precompiled header."]
# ///
"""
Precompile headers
==================

A short kernel with large headers spends nearly all its compile time on the headers.
You will parse them once, and reuse the result for a series of different kernels.
"""

# %%
# Many kernels, the same headers
# ------------------------------
# Programs that generate kernels produce many sources that begin alike. A
# *precompiled header* (PCH) is a snapshot of the compiler's state after those first
# ``#include`` lines. ``no_cache`` keeps the driver's own cache out of our timings.
import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)
from cuda.pathfinder import find_nvidia_header_directory

template = r"""
#include <cuda_fp16.h>
#include <cuda/std/array>

extern "C" __global__ void fill(__half* out, int n)
{
    const cuda::std::array<int, 2> pattern{0, NUMBER};
    if (threadIdx.x < n) out[threadIdx.x] = __half(pattern[threadIdx.x % 2]);
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
headers = [find_nvidia_header_directory(name) for name in ("cudart", "cccl")]
common = {"arch": f"sm_{device.arch}", "include_path": headers, "no_cache": True}
out = LegacyPinnedMemoryResource().allocate(2 * 5)

# %%
# This function makes one kernel of the series, times its compilation, and runs it to
# check it. :attr:`~cuda.core.Program.pch_status` says whether a snapshot was written.


def compile_time(number: int, **choices: object) -> float:
    source = template.replace("NUMBER", str(number))
    program = Program(source, "c++", ProgramOptions(**common, **choices))
    start = time.perf_counter()
    code = program.compile("cubin")
    milliseconds = 1000 * (time.perf_counter() - start)
    print(f"kernel {number}: {milliseconds:4.0f} ms, status {program.pch_status}")

    kernel = code.get_kernel("fill")
    launch(stream, LaunchConfig(grid=1, block=32), kernel, out, np.int32(5))
    stream.sync()
    assert np.from_dlpack(out).view(np.float16).tolist() == [0, number, 0, number, 0]
    return milliseconds


numbers = [1, 2] if "--quick" in sys.argv else [1, 2, 3]
without = [compile_time(number) for number in numbers]

# %%
# Create it, then use it
# ----------------------
# ``create_pch`` writes the snapshot while it compiles the first kernel, and
# ``use_pch`` starts the others from there. The file is large, so keep it somewhere
# temporary.
with tempfile.TemporaryDirectory() as folder:
    snapshot = Path(folder, "headers.pch")
    with_pch = [compile_time(numbers[0], create_pch=str(snapshot))]
    with_pch += [compile_time(number, use_pch=str(snapshot)) for number in numbers[1:]]
    print(f"the snapshot takes {snapshot.stat().st_size / 1e6:.0f} MB")
stream.close()

# %%
# The first kernel pays extra to write the file. Each later one wins that back.
figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.bar(np.array(numbers) - 0.2, without, width=0.4, label="no PCH")
axes.bar(np.array(numbers) + 0.2, with_pch, width=0.4, label="with PCH")
axes.set(xlabel="kernel", ylabel="compile time (ms)", xticks=numbers)
figure.legend(loc="outside upper center", ncols=2)
plt.show()

# %%
# To let the compiler create and find snapshots by itself, pass ``pch=True`` and a
# folder as ``pch_dir`` instead.
#
# The mistake to avoid
# --------------------
# A snapshot fits only the same leading lines and the same options, macros included.
# If they differ, the compiler falls back to parsing everything, and says so only in
# its log. That is why the number goes into the source text here, and not into
# ``define_macro``.
#
# A snapshot is of use only to the process that made it. To save work between runs,
# use :doc:`program_cache`.
