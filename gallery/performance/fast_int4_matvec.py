# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "torch>=2.11",
#     "matplotlib",
#     "numpy>=2.3",
# ]
#
# [tool.cuda-core-docs]
# compute-capability = "8.0"
# measures-time = true
# counters = true
# module = ["int4_matvec", "quantize", "pack"]
# sanitizer-args = ["--quick"]
# topics = ["kernels", "timing"]
# figures = ["Bandwidth of our kernel and of PyTorch's, for one token and for eight."]
# ///
"""
Multiply by 4-bit weights at the speed of memory
================================================

Multiply a few tokens by a matrix of 4-bit weights, nearly as fast as the GPU can read
it, by storing the weights in the order that the kernel reads them. This page has the
last step. It repeats the kernel that :doc:`quantized_matvec` builds in three, so you
can go straight to `Step 4: store the codes in the order of reading`_.
"""

# %%
# Set up
# ------
# PyTorch makes the arrays, so our kernels must queue up behind its work. ``run`` asks
# for its stream at every call, since a caller may have changed it. It compiles a kernel
# once for each kind of GPU and each width, which makes the loop's bounds constants.
import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from math import ceil

import matplotlib.pyplot as plt
import numpy as np
import torch
from cuda.core import Device, Kernel, LaunchConfig, Program, ProgramOptions, launch
from torch import Tensor

quick = "--quick" in sys.argv  # Small sizes, for a run under compute-sanitizer.
if Device().compute_capability < (8, 0):
    print("bfloat16 needs a GPU of compute capability 8.0 or later.")
    sys.exit(77)

basics = r"""
using Bfloat = unsigned short;  // The top half of a float.
struct alignas(16) Words { unsigned at[4]; };  // 32 weights, or 8 numbers of x.

__device__ float widen(Bfloat value) { return __uint_as_float(unsigned(value) << 16); }
__device__ Bfloat narrow(float value)
{
    Bfloat result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(value));
    return result;
}
"""


@cache
def build(source: str, name: str, groups: int, arch: str) -> Kernel:
    source = f"constexpr int GROUPS = {groups};" + basics + source
    program = Program(source, "c++", ProgramOptions(arch=f"sm_{arch}"))
    return program.compile("cubin", name_expressions=[name]).get_kernel(name)


def run(
    source: str,
    name: str,
    height: int,
    warps: int,
    x: Tensor,
    w: Tensor,
    scales: Tensor,
) -> Tensor:
    """Launch a block for each ``height`` rows and 8 tokens, on PyTorch's stream."""
    tokens, (groups, rows) = len(x), scales.shape
    y = x.new_empty(tokens, rows)
    config = LaunchConfig(
        grid=(ceil(rows / height), ceil(tokens / 8)), block=32 * warps
    )
    addresses = [tensor.data_ptr() for tensor in (x, w, scales, y)]
    with torch.cuda.device(gpu := x.get_device()):  # This puts the caller's GPU back.
        device = Device(gpu)
        device.set_current()
        stream = device.create_stream(torch.cuda.current_stream(gpu))
        kernel = build(source, name, groups, device.arch)
        launch(stream, config, kernel, *addresses, np.int32(tokens), np.int32(rows))
    return y


# %%
# Quantize the weights
# --------------------
# Cut each row into *groups* of 128 weights. A group has one bfloat16 *scale*, and each
# of its weights is a *code* from 0 to 15 that stands for ``(code - 8) * scale``. Two
# codes share a byte. The result is ``y = x @ weights.T``, with a row for each token.


def quantize(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return codes of shape (rows, columns), and scales of shape (groups, rows)."""
    groups = weights.float().unflatten(1, (-1, 128))
    scales = (groups.abs().amax(2, keepdim=True) / 7).clamp(min=1e-30).bfloat16()
    codes = (groups / scales).round_().add_(8).byte()
    return codes.flatten(1), scales[..., 0].T.contiguous()


def two_to_a_byte(codes: Tensor) -> Tensor:
    return codes[..., ::2] | codes[..., 1::2] << 4


def reference(x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
    weights = (codes.float() - 8).unflatten(1, (-1, 128)) * scales.T[..., None]
    return x.float() @ weights.flatten(1).T


def problem(tokens: int, rows: int, columns: int) -> tuple[Tensor, Tensor, Tensor]:
    weights = torch.randn(rows, columns, device="cuda") / columns**0.5
    return torch.randn(tokens, columns, device="cuda").bfloat16(), *quantize(weights)


# %%
# Measure the limit first
# -----------------------
# The matrix has the shape of the widest in a Llama with 70 billion parameters. A
# product has to read its codes and scales once, and little else.
#
# It takes less time than Python needs to launch it, so ``seconds`` replays a
# :term:`graph` of many. They take turns with three copies of the matrix, as a model's
# layers would, so that none is still in the L2 cache when its turn comes again.
rows, columns = (72 if quick else 28672), 8192
while 16 * rows * columns > torch.cuda.mem_get_info()[0]:  # Shrink to fit free memory.
    rows //= 2
torch.manual_seed(0)
x, codes, scales = problem(8, rows, columns)
expected = reference(x, codes, scales)


def median_time(work: Callable[[], object]) -> float:
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(2 if quick else 10)]
    for mark in marks:
        work()
        mark.record()
    torch.cuda.synchronize()
    return float(np.median([a.elapsed_time(b) for a, b in pairwise(marks)])) / 1e3


def seconds(calls: list[Callable[[], object]]) -> float:
    """Return the time of one of these calls, in a graph that repeats them."""
    calls = calls[:1] if quick else 4 * calls
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for call in calls:
            call()
    return median_time(graph.replay) / len(calls)


here, there = torch.randn(2, 2**10 if quick else 2**27, device="cuda")
copy_rate = 2 * here.nbytes / median_time(partial(there.copy_, here)) / 1e9
print(f"{rows} x {columns} weights; a device copy moves {copy_rate:,.0f} GB/s")

# %%
# ``measure`` checks a product, and then times it for one token and for eight.
rates = {}


def measure(name: str, product: Callable[..., Tensor], *matrix: Tensor) -> None:
    copies = [[part.clone() for part in matrix] for _ in range(3)]
    size, rates[name] = sum(part.nbytes for part in matrix), []
    results = [product(x[:1], *copy) for copy in copies] + [product(x, *matrix)]
    for y in results:
        torch.testing.assert_close(y.float(), expected[: len(y)], rtol=0.01, atol=0.02)
    for tokens in (1, 8):
        took = seconds([partial(product, x[:tokens], *copy) for copy in copies])
        rates[name].append(rate := size / took / 1e9)
        label = f"{name}, {tokens} token{'s' if tokens > 1 else ''}:"
        print(f"{label:36} {1e6 * took:5.1f} µs, {rate / copy_rate:4.0%} of the copy")


# %%
# PyTorch has a kernel for this, with a layout of its own. It also stores an offset for
# each group, which is zero here. Those bytes count towards its bandwidth.
aten = torch.ops.aten
tiled = aten._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
with_offsets = torch.stack([scales, torch.zeros_like(scales)], dim=-1)


def pytorch(x: Tensor, w: Tensor, scales: Tensor) -> Tensor:
    return aten._weight_int4pack_mm(x, w, 128, scales)


measure("PyTorch", pytorch, tiled, with_offsets)

# %%
# The kernel so far
# -----------------
# These are steps 2 and 3. ``unpack`` turns two codes into a pair of bfloat16 with a bit
# trick, and ``mma`` multiplies 16 rows of them by 8 tokens. A *quad* of four lanes
# holds one group of a row. The kernel leaves open where the codes are, and which of
# them make a pair: that is up to ``codes_at``, ``inputs_at`` and ``spread``.
by_bits = r"""
__device__ unsigned unpack(unsigned word, int i)
{
    // 0x4300 is 128 in bfloat16, and its last bit is worth 1. So 0x4300 | code is
    // 128 + code. Then subtract 136, as a multiplication by 1 and an addition.
    constexpr unsigned ONES = 0x3f803f80, MINUS_136 = 0xc308c308;
    unsigned pair = spread(word, i);
    asm("lop3.b32 %0, %0, 0x000f000f, 0x43004300, 0xea;" : "+r"(pair));  // (a & b) | c
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(ONES), "r"(MINUS_136));
    return pair;
}
"""
matvec = r"""
// sums (16 rows x 8 tokens) += weights (16 x 16) times x (16 x 8), across the warp.
// Each lane gives weights 4 * half to 4 * half + 3 of two words, from rows 8 apart.
__device__ void mma(float* sums, unsigned upper, unsigned lower, Words x, int half)
{
    int i = 2 * half;
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(unpack(upper, i)), "r"(unpack(lower, i)), "r"(unpack(upper, i + 1)),
          "r"(unpack(lower, i + 1)), "r"(x.at[i]), "r"(x.at[i + 1]));
}

// A block takes ROWS rows and 8 tokens, and its warps share out the groups. The bounds
// keep registers few enough for an SM to hold 28 warps.
constexpr int ROWS = 16;
template <int WARPS> __global__ __launch_bounds__(32 * WARPS, 28 / WARPS)
void matvec(const Words* __restrict__ x, const uint4* __restrict__ w,
            const Bfloat* __restrict__ scales, Bfloat* y, int tokens, int rows)
{
    // A quad of 4 lanes holds every 8th row of the weights, and one token of x.
    int warp = threadIdx.x / 32, quad = threadIdx.x % 32 / 4, part = threadIdx.x % 4;
    int first_row = blockIdx.x * ROWS, first_token = blockIdx.y * 8;
    x += size_t(min(first_token + quad, tokens - 1)) * GROUPS * 16;

    float sums[ROWS / 4] = {};  // For each of this lane's rows, two tokens.
    #pragma unroll 1
    for (int group = warp; group < GROUPS; group += WARPS) {
        Words codes[ROWS / 8];
        float scale[ROWS / 8], dots[ROWS / 4] = {};
        for (int r = 0; r < ROWS / 8; ++r) {
            int row = first_row + 8 * r + quad;
            uint4 bits = __ldcs(w + codes_at(row, rows, group) + part);  // Read once.
            codes[r] = {bits.x, bits.y, bits.z, bits.w};
            scale[r] = row < rows ? widen(scales[size_t(group) * rows + row]) : 0.0f;
        }
        #pragma unroll
        for (int word = 0; word < 4; ++word) {
            Words xs = x[16 * group + inputs_at(part, word)];
            for (int r = 0; r < ROWS / 8; r += 2) {
                mma(dots + 2 * r, codes[r].at[word], codes[r + 1].at[word], xs, 0);
                mma(dots + 2 * r, codes[r].at[word], codes[r + 1].at[word], xs, 1);
            }
        }
        for (int i = 0; i < ROWS / 4; ++i) sums[i] += dots[i] * scale[i / 2];
    }

    __shared__ float of_warp[WARPS][8][ROWS + 4];  // The 4 avoids bank conflicts.
    for (int i = 0; i < ROWS / 4; ++i)
        of_warp[warp][2 * part + i % 2][i / 2 * 8 + quad] = sums[i];
    __syncthreads();
    for (int i = threadIdx.x; i < 8 * ROWS; i += 32 * WARPS) {
        int token = first_token + i / ROWS, row = first_row + i % ROWS;
        if (token >= tokens || row >= rows) continue;
        float total = 0.0f;
        for (int k = 0; k < WARPS; ++k) total += of_warp[k][i / ROWS][i % ROWS];
        y[size_t(token) * rows + row] = narrow(total);
    }
}
"""

# %%
# Step 4: store the codes in the order of reading
# -----------------------------------------------
# In step 3, a warp's load takes 64 bytes from each of eight rows that lie far apart.
# And a quad's lanes read ``x`` at a stride, so each uses half of a 32-byte sector.
#
# Weights are packed once and read many times, so store them as the kernel wants them.
# ``pack`` puts one group of 16 rows in one *tile*. It also reorders a group's codes, so
# that a quad's lanes need neighbouring parts of ``x``, and a shift brings out a pair.
#
# .. cells::
#    :alt: In rows, a warp's load takes small pieces that are far apart. In tiles, they
#       lie side by side.
#    :caption: Where one load of a warp finds its rows. Four of the eight are drawn.
#
#    "Step 3: a row after a row"
#    : [blue] 0 [plain] .*2 [blue] 1 [plain] .*2 [blue] 2 [plain] .*2 [blue] 3
#
#    "Step 4: a tile after a tile"
#    : [blue] 0 1 2 3 [plain] .*6
#
# The loads are as many, but they touch fewer sectors. Eight tokens were slower than one
# in step 3, and now they keep up.
#
# .. counters::
#    :show: load-requests, load-sectors, memory-throughput
#
#    3. a bit trick = quantized_matvec: matvec<4>#2
#    4. packed in tiles = matvec<4>
#
# .. kernel-lines:: matvec<4>
#
#    the loads of codes = uint4 bits = __ldcs
#    the loads of x = Words xs = x[16 * group


def pack(codes: Tensor) -> Tensor:
    """Turn codes of shape (rows, columns) into (tiles, groups, 16 rows, 64 bytes)."""
    codes = torch.nn.functional.pad(codes, (0, 0, 0, -len(codes) % 16))
    # tile, row, group, word, part, pair, side -> tile, group, row, part, word, ...
    codes = codes.reshape(len(codes) // 16, 16, codes.shape[1] // 128, 4, 4, 4, 2)
    return two_to_a_byte(codes.permute(0, 2, 1, 4, 3, 6, 5).flatten(3))


in_tiles = r"""
// The last tile is padded, so there is no need to stop at the last row.
__device__ size_t codes_at(unsigned row, int, int group)
{
    return ((size_t(row / 16) * GROUPS + group) * 16 + row % 16) * 4;
}
// Which 8 of a group's 128 columns this word of a lane is for.
__device__ int inputs_at(int part, int word) { return 4 * word + part; }

// Move codes 2 * i and 2 * i + 1 to bits 0 and 16. Other bits may hold anything.
__device__ unsigned spread(unsigned word, int i) { return word >> 4 * i; }
"""

# %%
# The final function checks what it is given, since the kernel sees only addresses. A
# matrix with few rows gives few blocks, so it gets more warps in each.


def int4_matvec(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    """Compute ``x @ weights.T``, where each weight is ``(code - 8) * scale``.

    It runs on PyTorch's current stream, and compiles a kernel for each new shape of
    matrix. It is meant for 1 to 8 tokens: the weights are read again for every 8 more.

    Parameters
    ----------
    x : torch.Tensor
        bfloat16, on a GPU, of shape ``(..., columns)``, where ``columns`` is a multiple
        of 128. Up to 500,000 tokens. It must not need a gradient.
    packed : torch.Tensor
        uint8, of shape ``(ceil(rows / 16), columns // 128, 16, 64)``: the 4-bit codes
        from ``quantize``, laid out by ``pack``. Any number of rows up to 2**30.
    scales : torch.Tensor
        bfloat16, of shape ``(columns // 128, rows)``. All three must be on one GPU, and
        each is copied first if it is not contiguous and aligned.

    Returns
    -------
    torch.Tensor
        bfloat16, of shape ``(..., rows)``. The sums are made in float32.
    """
    if not x.is_cuda or not x.device == packed.device == scales.device:
        raise ValueError("x, packed and scales must be on one GPU")
    if (device := Device(x.get_device())).compute_capability < (8, 0):
        raise ValueError("bfloat16 needs a GPU of compute capability 8.0 or later")
    if not x.dtype == scales.dtype == torch.bfloat16 or packed.dtype != torch.uint8:
        raise ValueError("x and scales must be bfloat16, and packed must be uint8")
    if scales.ndim != 2 or x.shape[-1:] != (128 * len(scales),):
        raise ValueError("scales must have a row for each 128 columns of x")
    tokens, (groups, rows) = x.shape[:-1].numel(), scales.shape
    if packed.shape != (shape := (ceil(rows / 16), groups, 16, 64)):
        raise ValueError(f"packed must have the shape {shape}, to match scales")
    if tokens > 500_000 or max(rows, 128 * groups) > 2**30:
        raise ValueError("the limits are 500,000 tokens, and 2**30 rows or columns")
    if torch.is_grad_enabled() and (x.requires_grad or scales.requires_grad):
        raise ValueError("int4_matvec gives no gradient: use torch.no_grad()")
    if not tokens * rows * groups:
        return x.new_zeros(*x.shape[:-1], rows)

    arrays = [t.contiguous() for t in (x.reshape(tokens, -1), packed, scales)]
    arrays = [t.clone() if t.data_ptr() % 16 else t for t in arrays]
    # With few blocks, give each more warps, up to the 28 that an SM holds.
    blocks_on_sm = ceil(len(packed) / device.properties.multiprocessor_count)
    warps = max(4, 28 // blocks_on_sm)
    y = run(in_tiles + by_bits + matvec, f"matvec<{warps}>", 16, warps, *arrays)
    return y.view(*x.shape[:-1], rows)


measure("4. packed in tiles", int4_matvec, pack(codes), scales)

# %%
# Check it on sizes that fill no tile, with too few groups for the warps.
for shape in ((3, 1001, 384), (11, 1, 128)):
    inputs, few_codes, few_scales = problem(*shape)
    y = int4_matvec(inputs, pack(few_codes), few_scales).float()
    exact = reference(inputs, few_codes, few_scales)
    torch.testing.assert_close(y, exact, rtol=0.01, atol=1e-4)
    print("{} tokens times {} x {} weights: matches".format(*shape))

# %%
# A kernel also takes a few microseconds to start and to end, with memory idle. That
# counts for more in a smaller model, so here are the sizes of one with 8 billion
# parameters. There are enough matrices of each size to push one another out of L2.
for shape in [] if quick else [(4096, 4096), (14336, 4096)]:
    inputs, few_codes, few_scales = problem(1, *shape)
    matrix = pack(few_codes), few_scales
    int4_matvec(inputs, *matrix)  # Compile it before the capture.
    size = sum(part.nbytes for part in matrix)
    copies = [[part.clone() for part in matrix] for _ in range(2**28 // size)]
    took = seconds([partial(int4_matvec, inputs, *copy) for copy in copies])
    share = size / took / 1e9 / copy_rate
    print(f"{shape[0]:5} x {shape[1]}: {1e6 * took:4.1f} µs, {share:.0%} of the copy")

# %%
# Compare
# -------
# Only the codes and scales are counted, so a longer bar is a shorter time. Past eight
# tokens, ``int4_matvec`` reads the weights again. For a whole prompt, unpack them to
# bfloat16 and use :doc:`a matrix product <fast_tensor_core_matmul>`.
names = [*list(rates)[1:], "PyTorch"]
fig, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
for i, label in enumerate(("1 token", "8 tokens")):
    places = np.arange(len(names)) + 0.4 * i - 0.2
    bars = ax.barh(places, [rates[name][i] for name in names], 0.4, label=label)
    ax.bar_label(bars, fmt=" {:,.0f}")
ax.bar_label(ax.barh(len(names), copy_rate, 0.4), fmt=" {:,.0f}")
ax.set_yticks(range(len(names) + 1), [*names, "device copy"])
ax.set(xlabel="codes and scales read (GB/s)", xmargin=0.12)
ax.invert_yaxis()
fig.legend(loc="outside upper center", ncols=2, frameon=False)
plt.show()

print(f"peer: PyTorch, {rates['PyTorch'][0] / copy_rate:.0%} of a device copy")
print(f"best: {rates['4. packed in tiles'][0] / copy_rate:.0%} of a device copy")

# %%
# Use it in your program
# ----------------------
# The module holds ``quantize`` and ``pack`` too. Run them once for each matrix, and
# keep what they return.
#
# .. kernel-module::
#
# The mistake to avoid
# --------------------
# Don't give one kernel the bytes that were packed for another. Step 3's, step 4's and
# PyTorch's hold the same codes in three orders. Reshaped to fit, any of them passes the
# checks above, and gives numbers of a plausible size. Go back to the plain codes, call
# ``pack``, and compare one product with a reference.
#
# To look for the limit of a kernel of your own, see :doc:`/how-to/slow-kernel`.
