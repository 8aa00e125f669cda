# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "matplotlib"]
#
# [tool.cuda-core-docs]
# topics = ["kernels"]
# figures = ["Occupancy against block size for three builds of one kernel."]
# ///
"""
Find what limits occupancy
==========================

You will ask how many threads of a kernel fit on the GPU at once, see how registers and
shared memory lower that number, and let CUDA suggest a launch size.
"""

# %%
# One kernel, three appetites
# ---------------------------
# A GPU is a set of *multiprocessors* (SMs). Each holds many threads at once, called its
# *resident* threads, and runs some while the others wait for memory. *Occupancy* is the
# share of an SM's thread slots that a kernel can fill. Resident threads divide the SM's
# :term:`registers <register>` between them, so a kernel that needs many registers
# leaves slots empty.
#
# This kernel stirs ``WORDS`` numbers in each thread, and wants a register for each.
import matplotlib.pyplot as plt
import numpy as np
from cuda.core import (
    Device,
    Kernel,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

source = r"""
extern "C" __global__ void stir(unsigned* out, int n, int rounds)
{
    int stride = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
        unsigned word[WORDS];
        #pragma unroll
        for (int j = 0; j < WORDS; ++j) word[j] = i + j;
        #pragma unroll 1
        for (int round = 0; round < rounds; ++round) {
            #pragma unroll
            for (int j = 0; j < WORDS; ++j)
                word[j] = 31 * word[j] + word[(j + 1) % WORDS];
        }
        out[i] = word[WORDS - 1];
    }
}
"""

device = Device()
device.set_current()


def build(words: int, register_limit: int | None = None) -> Kernel:
    options = ProgramOptions(
        arch=f"sm_{device.arch}",
        define_macro=("WORDS", str(words)),
        max_register_count=register_limit,
    )
    return Program(source, "c++", options).compile("cubin").get_kernel("stir")


light, heavy, capped = build(8), build(96), build(96, register_limit=64)
kernels = {"light": light, "heavy": heavy, "heavy, capped": capped}

# %%
# Read what the compiler decided
# ------------------------------
# :attr:`Kernel.attributes <cuda.core.Kernel.attributes>` reports what one thread
# needs. The heavy kernel takes so many registers that the largest blocks no longer
# fit at all. Capping the registers wins them back at a price: what does not fit
# *spills* to local memory, which is far slower.
print(f"{'':14} registers  local bytes  shared bytes  largest block")
for name, kernel in kernels.items():
    needs = kernel.attributes
    print(
        f"{name:14} {needs.num_regs:9} {needs.local_size_bytes:12}"
        f" {needs.shared_size_bytes:13} {needs.max_threads_per_block:14}"
    )

# %%
# Work out the occupancy
# ----------------------
# :attr:`Kernel.occupancy <cuda.core.Kernel.occupancy>` calculates how many blocks fit
# on one SM, without launching anything. The lines are jagged because only whole blocks
# fit: one more :term:`warp` of 32 threads in each block can push a whole block out.
slots = device.properties.max_threads_per_multiprocessor

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
for name, kernel in kernels.items():
    sizes = range(32, kernel.attributes.max_threads_per_block + 1, 32)
    resident = [
        size * kernel.occupancy.max_active_blocks_per_multiprocessor(size, 0)
        for size in sizes
    ]
    axes.plot(sizes, 100 * np.array(resident) / slots, marker=".", label=name)
axes.set(xlabel="threads per block", ylabel="occupancy (%)", ylim=(0, 105))
figure.legend(loc="outside upper center", ncols=3)
plt.show()

# %%
# Budget shared memory
# --------------------
# Resident blocks divide the SM's :term:`shared memory` too. Ask the question backwards:
# how much may each block take, if this many are still to fit? The answer does not allow
# for the little that the driver keeps in every block, so subtract that yourself.
# Without the subtraction, one block fewer fits than we asked for.
reserved = device.properties.reserved_shared_memory_per_block
budget = light.occupancy.available_dynamic_shared_memory_per_block(
    num_blocks_per_multiprocessor=8, block_size=128
)
for size in (budget, budget - reserved):
    blocks = light.occupancy.max_active_blocks_per_multiprocessor(128, size)
    print(f"with {size:,} bytes each, {blocks} blocks fit")

# %%
# Let CUDA choose
# ---------------
# ``max_potential_block_size`` gives the largest block that reaches the best
# occupancy, and the smallest grid that then fills the GPU. The kernel's outer loop
# strides over the data, so any grid gives the right answer.
choice = heavy.occupancy.max_potential_block_size(
    dynamic_shared_memory_needed=0, block_size_limit=0
)
config = LaunchConfig(grid=choice.min_grid_size, block=choice.max_block_size)
print(f"heavy kernel: grid {config.grid}, block {config.block}")

n, rounds = 100_003, 3
out = LegacyPinnedMemoryResource().allocate(4 * n)
stream = device.create_stream()
launch(stream, config, heavy, out, np.int32(n), np.int32(rounds))
stream.sync()

word = [np.arange(j, n + j, dtype=np.uint32) for j in range(96)]
for _ in range(rounds):
    for j in range(96):
        word[j] = 31 * word[j] + word[(j + 1) % 96]
np.testing.assert_array_equal(np.from_dlpack(out).view(np.uint32), word[-1])
print(f"all {n:,} results match NumPy")
stream.close()

# %%
# The mistake to avoid
# --------------------
# Occupancy is not speed. The capped kernel has more resident threads than the heavy
# one, but each of them now waits for its spilled values. Use occupancy to explain a
# slow kernel and to pick a first size. Then measure, as :doc:`tune_block_size` does.
