# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "numpy>=2.3",
#     "torch>=2.11",
#     "cuda-toolkit[cudart]==13.*",
#     "matplotlib",
# ]
#
# [tool.cuda-core-docs]
# compute-capability = "8.0"
# measures-time = true
# module = "rms_norm"
# time-limit = 120
# sanitizer-args = ["--quick"]
# topics = ["interop", "kernels", "graphs", "timing"]
# figures = ["Bandwidth of a copy, and of both passes of our RMSNorm and PyTorch's."]
# ///
"""
Use your kernel inside torch.compile: a fused RMSNorm
=====================================================

Register a bfloat16 RMSNorm kernel with ``torch.library``, so that it trains, follows
autocast, compiles with no graph break, and replays in a CUDA graph like one of
PyTorch's own operators.

*RMSNorm* is the normalization in most language models. It divides each row by its root
mean square, and multiplies by a learned weight:
``y = x / sqrt(mean(x**2) + eps) * weight``.
"""

# %%
# The forward kernel
# ------------------
# One block takes one row. It reads the row twice, but the second read finds it in the
# cache, so the kernel moves no more memory than a copy does. Values are stored in
# bfloat16, and summed in ``float``.
#
# A ``Pack`` of 8 values is loaded with one 16-byte instruction. That needs every row to
# start at a multiple of 16 bytes, so there is also a version with packs of 1.
import sys
import time
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise
from math import gcd

import matplotlib.pyplot as plt
import numpy as np
import torch
from cuda.core import (
    Device,
    Kernel,
    LaunchConfig,
    Program,
    ProgramOptions,
    Stream,
    launch,
)
from cuda.pathfinder import find_nvidia_header_directory
from torch import Tensor

forward_source = r"""
#include <cuda_bf16.h>

constexpr int BLOCK = 256;
template <int N, typename T = __nv_bfloat16>
struct alignas(N * sizeof(T)) Pack { T at[N]; };

// Every thread of the block must call this, and each gets the sum.
__device__ float block_sum(float value)
{
    __shared__ float of_warp[BLOCK / 32];
    for (int offset = 16; offset > 0; offset /= 2)
        value += __shfl_xor_sync(0xffffffff, value, offset);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    float sum = 0;
    for (int warp = 0; warp < BLOCK / 32; ++warp) sum += of_warp[warp];
    __syncthreads();  // Or a second call could overwrite of_warp too soon.
    return sum;
}

template <int N> __global__ void
forward(const Pack<N>* x, const Pack<N>* weight, Pack<N>* y, int width, float eps)
{
    int packs = width / N;
    size_t start = size_t(blockIdx.x) * packs;

    float squares = 0;
    for (int i = threadIdx.x; i < packs; i += BLOCK) {
        Pack<N> xs = x[start + i];
        for (int k = 0; k < N; ++k) squares += float(xs.at[k]) * float(xs.at[k]);
    }
    float scale = rsqrtf(block_sum(squares) / width + eps);

    for (int i = threadIdx.x; i < packs; i += BLOCK) {
        Pack<N> xs = x[start + i], ws = weight[i], ys;
        for (int k = 0; k < N; ++k)
            ys.at[k] = float(xs.at[k]) * scale * float(ws.at[k]);
        y[start + i] = ys;
    }
}
"""

# %%
# The backward kernel
# -------------------
# ``dy``, ``dx`` and ``dw`` are the gradients of ``y``, ``x`` and the weight. ``dw`` is
# a sum over all rows. Atomic additions would give a different rounding on each run, so
# each block takes many rows and keeps a sum of its own. PyTorch adds those up after.
backward_source = r"""
template <int N> __global__ void
backward(const Pack<N>* x, const Pack<N>* weight, const Pack<N>* dy, Pack<N>* dx,
         Pack<N, float>* dw_of_block, int width, float eps, long long rows)
{
    int packs = width / N;
    Pack<N, float>* dw = dw_of_block + size_t(blockIdx.x) * packs;

    for (long long row = blockIdx.x; row < rows; row += gridDim.x) {
        size_t start = row * packs;
        float squares = 0, dot = 0;
        for (int i = threadIdx.x; i < packs; i += BLOCK) {
            Pack<N> xs = x[start + i], ws = weight[i], dys = dy[start + i];
            for (int k = 0; k < N; ++k) {
                float value = xs.at[k];
                squares += value * value;
                dot += value * float(ws.at[k]) * float(dys.at[k]);
            }
        }
        float scale = rsqrtf(block_sum(squares) / width + eps);
        float overlap = block_sum(dot) * scale / width;

        for (int i = threadIdx.x; i < packs; i += BLOCK) {
            Pack<N> xs = x[start + i], ws = weight[i], dys = dy[start + i], dxs;
            Pack<N, float> dws = dw[i];
            for (int k = 0; k < N; ++k) {
                float normalized = float(xs.at[k]) * scale, grad = dys.at[k];
                dxs.at[k] = scale * (grad * float(ws.at[k]) - normalized * overlap);
                dws.at[k] += grad * normalized;
            }
            dx[start + i] = dxs;
            dw[i] = dws;
        }
    }
}
"""

if not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 0):
    print("This needs PyTorch with CUDA, and a GPU that has bfloat16 (8.0 or later).")
    sys.exit(77)

# %%
# Launch where PyTorch is working
# -------------------------------
# Three habits make an operator a good guest:
#
# - Launch on PyTorch's *current* stream, and ask for it at every call. Side streams and
#   graph capture both work by changing it.
# - Let PyTorch allocate, and never wait for the GPU. A wait is illegal during capture.
# - Make the tensor's GPU current inside ``torch.cuda.device``, which puts the caller's
#   back afterwards.
#
# On a small tensor, Python takes longer than the kernel. So ``prepare`` keeps all that
# a later call can use again, with the stream as part of its key. ``torch.accelerator``
# gives the same stream as ``torch.cuda``, and sooner.


@cache
def kernel_for(name: str, arch: str) -> Kernel:
    if int(arch) < 80:
        raise ValueError("bfloat16 needs a GPU of compute capability 8.0 or later")
    headers = find_nvidia_header_directory("cudart")
    options = ProgramOptions(arch=f"sm_{arch}", std="c++17", include_path=headers)
    program = Program(forward_source + backward_source, "c++", options)
    return program.compile("cubin", name_expressions=[name]).get_kernel(name)


# Making these objects anew would cost more than the launch itself.
@lru_cache(maxsize=1024)
def prepare(
    current: torch.Stream, name: str, pack: int, blocks: int, width: int, eps: float
) -> tuple[Device, Stream, LaunchConfig, Kernel, tuple]:
    with torch.cuda.device(current.device_index):
        device = Device(current.device_index)
        device.set_current()
        stream = device.create_stream(torch.cuda.current_stream())
    config = LaunchConfig(grid=blocks, block=256)
    kernel = kernel_for(f"{name}<{pack}>", device.arch)
    return device, stream, config, kernel, (np.int32(width), np.float32(eps))


def run(name: str, blocks: int, tensors: tuple, eps: float, *more: np.int64) -> None:
    """Launch on contiguous tensors that share a GPU and a width: x, weight, others."""
    gpu, width = tensors[0].get_device(), tensors[1].numel()
    pointers = [tensor.data_ptr() for tensor in tensors]
    # Packs of 8 need every row of every tensor to start at a multiple of 16 bytes.
    pack = 8 if gcd(16, 2 * width, *pointers) == 16 else 1
    current = torch.accelerator.current_stream(gpu)
    prepared = prepare(current, name, pack, blocks, width, eps)
    device, stream, config, kernel, scalars = prepared
    with torch.cuda.device(gpu):
        device.set_current()
        launch(stream, config, kernel, *pointers, *scalars, *more)


# %%
# The forward pass is then a plain function of tensors.


def check(x: Tensor, weight: Tensor) -> None:
    if x.dtype != torch.bfloat16 or weight.dtype != torch.bfloat16:
        raise ValueError(f"rms_norm needs bfloat16, not {x.dtype} and {weight.dtype}")
    if x.ndim == 0 or weight.shape != (x.shape[-1],):
        raise ValueError("rms_norm needs one weight for each column")
    if x.is_cpu or weight.device != x.device:
        raise ValueError("rms_norm needs both tensors on the same GPU")


def forward(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    check(x, weight)
    x, weight = x.contiguous(), weight.contiguous()
    y = torch.empty_like(x)
    if size := x.numel():
        width = weight.numel()
        if width > 2**30 or size // width >= 2**31:
            raise ValueError("the limits are 2**31 - 1 rows and 2**30 columns")
        run("forward", size // width, (x, weight, y), eps)
    return y


# %%
# Register the operator
# ---------------------
# ``torch.compile`` can't see inside :func:`~cuda.core.launch`, so a bare call causes a
# *graph break*: it stops compiling there, or raises if ``fullgraph=True``. An operator
# is one opaque step instead. ``define`` gives its signature, and ``impl`` its code.
# The decorator ``torch.library.custom_op`` does both at once, but wraps each call in
# more Python.
#
# The compiler still has to know what comes out. The *fake* implementation tells it the
# shape, strides and type, and touches no data.
#
# Under *autocast*, a model keeps its weights in ``float32``, and each operator casts
# what it is given. ``register_autocast`` does that for ours.
SIGNATURE = "(Tensor x, Tensor weight, float eps) -> Tensor"


def fake_forward(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    check(x, weight)
    return torch.empty_like(x.contiguous())


torch.library.define("my_ops::rms_norm", SIGNATURE)
torch.library.impl("my_ops::rms_norm", "default", forward)
torch.library.register_fake("my_ops::rms_norm", fake_forward)
torch.library.register_autocast("my_ops::rms_norm", "cuda", torch.bfloat16)

# %%
# Register its gradient
# ---------------------
# The backward pass is compiled too, so its launch needs to be an operator as well.
# Here ``custom_op`` will do, and reads the signature from the annotations. Four blocks
# for each :term:`multiprocessor <SM>` keep the GPU busy.


@torch.library.custom_op("my_ops::rms_norm_grad", mutates_args=())
def gradients(
    x: Tensor, weight: Tensor, dy: Tensor, eps: float
) -> tuple[Tensor, Tensor]:
    check(x, weight)
    if (dy.shape, dy.dtype, dy.device) != (x.shape, x.dtype, x.device):
        raise ValueError("dy must match x in shape, type and device")
    rows, width = x.shape[:-1].numel(), x.shape[-1]
    blocks = min(rows, 4 * Device(x.device.index).properties.multiprocessor_count)
    dx = x.new_empty(x.shape)
    dw_of_block = x.new_zeros((blocks, width), dtype=torch.float32)
    if x.numel():
        tensors = x.contiguous(), weight.contiguous(), dy.contiguous(), dx, dw_of_block
        run("backward", blocks, tensors, eps, np.int64(rows))
    return dx, dw_of_block.sum(dim=0).to(weight.dtype)


@gradients.register_fake
def _(x: Tensor, weight: Tensor, dy: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), weight.new_empty(weight.shape)


# %%
# ``setup_context`` saves what the backward pass will need. ``backward`` returns one
# gradient for each argument, and ``None`` for the plain number.
Context = torch.autograd.function.FunctionCtx


def setup_context(ctx: Context, inputs: tuple, output: Tensor) -> None:
    x, weight, ctx.eps = inputs
    ctx.save_for_backward(x, weight)


def backward(ctx: Context, dy: Tensor) -> tuple[Tensor, Tensor, None]:
    dx, dw = gradients(*ctx.saved_tensors, dy, ctx.eps)
    return dx, dw, None


torch.library.register_autograd(
    "my_ops::rms_norm", backward, setup_context=setup_context
)

# %%
# Skip autograd when nothing needs it
# -----------------------------------
# A registered gradient is one more trip through Python at every call, even under
# ``no_grad``. So register the same code again with no gradient, and let the function
# that people call choose. Both are real operators, which any tracer or profiler sees.
torch.library.define("my_ops::rms_norm_no_grad", SIGNATURE)
torch.library.impl("my_ops::rms_norm_no_grad", "default", forward)
torch.library.register_fake("my_ops::rms_norm_no_grad", fake_forward)
torch.library.register_autocast("my_ops::rms_norm_no_grad", "cuda", torch.bfloat16)


def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """Divide each row by its root mean square, and multiply by a weight.

    It runs on PyTorch's current stream, and works with autograd, autocast and
    ``torch.compile``. Importing it registers three operators under ``my_ops``, which a
    process can do only once.

    Parameters
    ----------
    x : torch.Tensor
        bfloat16, on a GPU, with rows along its last axis: fewer than 2**31 of them, up
        to 2**30 wide. Under autocast, float32 and float16 are cast. A view that is not
        contiguous is copied first. It may need a gradient.
    weight : torch.Tensor
        One number for each column, on the same GPU. Its type is treated like that of
        ``x``, and it too may need a gradient.
    eps : float
        Added to the mean of the squares.

    Returns
    -------
    torch.Tensor
        A new contiguous bfloat16 tensor, with the shape of ``x``.
    """
    # The two run the same code, but one that has a gradient costs more to call.
    if torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad):
        return torch.ops.my_ops.rms_norm.default(x, weight, eps)
    return torch.ops.my_ops.rms_norm_no_grad.default(x, weight, eps)


# %%
# Check the numbers
# -----------------
# Compare the result and both gradients with PyTorch's in ``float64``, on the kinds of
# tensor that callers really pass. They go on your last GPU, to test that the current
# device is left as it was. That test means something only if you have several.
torch.manual_seed(0)
gpu = torch.device("cuda", torch.cuda.device_count() - 1)


def random(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device=gpu)


def built_in(x: Tensor, weight: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)


def reference(x: Tensor, weight: Tensor) -> Tensor:
    return built_in(x.double(), weight.double()).to(x.dtype)


def compare(ours: Callable, theirs: Callable, x: Tensor) -> None:
    inputs = x.detach().requires_grad_(), random(x.shape[-1]).requires_grad_()
    dy = random(*x.shape)
    results = []
    for y in (ours(*inputs), theirs(*inputs)):
        results.append((y, *torch.autograd.grad(y, inputs, dy)))
    torch.testing.assert_close(*results, rtol=1e-2, atol=1e-4)


# %%
cases = {
    "a batch": random(3, 201, 520),
    "odd width": random(5, 1001),
    "transposed": random(2056, 7).T,
    "unaligned": random(1 + 5 * 64)[1:].view(5, 64),
    "no rows": random(0, 64),
}
for name, x in cases.items():
    compare(rms_norm, reference, x)
    assert torch.cuda.current_device() == 0
    print(f"{name:10} {list(x.shape)!s:14} y, dx and dw match")
print(f"the tensors were on {gpu}, and the current device is still 0")

# %%
# Check the registration with opcheck
# -----------------------------------
# ``opcheck`` does not know what the right answer is. It tests your promises: that the
# operator changes no input, that the fake agrees with it, and that autograd and the
# compiler can use it.
torch.cuda.set_device(gpu)
x, weight = random(64, 5).T.requires_grad_(), random(64).requires_grad_()
verdicts = torch.library.opcheck(torch.ops.my_ops.rms_norm, (x, weight, 1e-6))
for test, verdict in verdicts.items():
    print(f"{test:27} {verdict}")
torch.library.opcheck(
    torch.ops.my_ops.rms_norm_no_grad, (x.detach(), weight.detach(), 1e-6)
)

# %%
# Run under torch.compile
# -----------------------
# With ``fullgraph=True``, any graph break would be an error. ``dynamic=True`` compiles
# once for all sizes, so the fake is given symbols in place of numbers.
quick = "--quick" in sys.argv  # Less work, for a run under compute-sanitizer.


def layer(x: Tensor, weight: Tensor) -> Tensor:
    return x + rms_norm(x, weight)


backend = "aot_eager" if quick else "inductor"
compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
for rows in (5, 37):
    compare(compiled, layer, random(rows, 520))
    print(f"{rows:2} rows: compiled and eager agree, forward and backward")

# %%
# Run under autocast
# ------------------
# ``float32`` goes in, the kernel gets bfloat16, and the gradient comes back as
# ``float32``, as an optimizer expects.
x, weight = random(37, 520), random(520).requires_grad_()
(expected,) = torch.autograd.grad(rms_norm(x, weight).sum(), weight)
wide = weight.detach().float().requires_grad_()
with torch.autocast("cuda", dtype=torch.bfloat16):
    y = rms_norm(x.float(), wide)
(dw,) = torch.autograd.grad(y.sum(), wide)
torch.testing.assert_close((y, dw), (rms_norm(x, weight), expected.float()))
print(f"under autocast, y is {y.dtype} and dw is {dw.dtype}")

# %%
# Run on a side stream, and in a CUDA graph
# -----------------------------------------
# Warm up on a side stream first, as PyTorch asks before any capture. That also compiles
# the kernel. Then change the input, and replay. A kernel launched on any other stream
# would be missing from the graph, and ``y`` would not follow.
x, weight = random(37, 520), random(520)
side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    torch.testing.assert_close(rms_norm(x, weight), reference(x, weight))
torch.cuda.current_stream().wait_stream(side)
print("on a side stream: matches")

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = rms_norm(x, weight)
x.copy_(random(37, 520))
graph.replay()
torch.testing.assert_close(y, reference(x, weight))
print("replayed on new input: matches")

# %%
# Time it beside PyTorch's own
# ----------------------------
# The forward pass must read ``x`` and write ``y``, so a copy is its limit. The backward
# pass must move three such arrays. Ours also rewrites its block's sums for ``dw`` at
# every row, which is not counted, so expect it to fall well short of the copy. Each
# figure is the median of 20 calls. The backward ones time all of ``autograd.grad``,
# with the Python in our gradient, and ours can differ widely from run to run.


def seconds(work: Callable[..., object], *args: object) -> float:
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(2 if quick else 21)]
    for mark in marks:
        work(*args)
        mark.record()
    torch.cuda.synchronize()
    return float(np.median([a.elapsed_time(b) for a, b in pairwise(marks)])) / 1e3


def differentiate(y: Tensor, inputs: tuple[Tensor, ...], dy: Tensor) -> None:
    torch.autograd.grad(y, inputs, dy, retain_graph=True)


# %%
rows, width = (8 if quick else 32768), 4096
x, weight, dy = random(rows, width), random(width), random(rows, width)
inputs = x.detach().requires_grad_(), weight.detach().requires_grad_()

rates = {"device copy": 2 * x.nbytes / seconds(torch.empty_like(x).copy_, x) / 1e9}
for name, norm in (("ours", rms_norm), ("PyTorch", built_in)):
    rates[f"forward, {name}"] = 2 * x.nbytes / seconds(norm, x, weight) / 1e9
for name, norm in (("ours", rms_norm), ("PyTorch", built_in)):
    took = seconds(differentiate, norm(*inputs), inputs, dy)
    rates[f"backward, {name}"] = 3 * x.nbytes / took / 1e9

print(f"{rows} x {width} in bfloat16, beside PyTorch {torch.__version__}")
for name, rate in rates.items():
    print(f"{name:18} {rate:6,.0f} GB/s {rate / rates['device copy']:5.0%} of the copy")

fig, ax = plt.subplots(figsize=(7, 3), layout="constrained")
colors = ["C2", "C0", "C1", "C0", "C1"]
ax.bar_label(ax.barh(list(rates), list(rates.values()), color=colors), fmt=" {:,.0f}")
ax.set(xlabel="useful bytes moved (GB/s)", xmargin=0.12)
ax.invert_yaxis()
plt.show()

# %%
# Time one small call
# -------------------
# On one row, the GPU waits for Python, and PyTorch's operator in C++ stays ahead. The
# events that ``seconds`` puts between calls add time to both, which flatters
# ours, so a bare loop is timed too. The last two lines show what a registered gradient
# costs. A CUDA graph removes all of this, since a replay runs none of your Python.


def host_seconds(work: Callable[..., object], *args: object) -> float:
    calls, start = (1 if quick else 100), time.perf_counter()
    for _ in range(calls):
        work(*args)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def microseconds(timer: Callable[..., float], *args: Tensor) -> np.ndarray:
    """Time ours and PyTorch's in turn, so that both meet the same noise."""
    rounds = range(1 if quick else 25)
    times = [[timer(norm, *args) for norm in (rms_norm, built_in)] for _ in rounds]
    return 1e6 * np.median(times, axis=0)


print(f"{'µs a call':34} ours  PyTorch  ratio")
for label, w in (("no gradient", weight), ("gradient", inputs[1])):
    for how, timer in (("between events", seconds), ("bare loop", host_seconds)):
        ours, theirs = microseconds(timer, x[:1], w)
        print(f"{label:12} {how:20} {ours:5.1f} {theirs:8.1f} {ours / theirs:6.2f}")

# %%
# Use it in your program
# ----------------------
# Importing this module registers the operators. Rename ``my_ops`` if it is taken.
#
# .. kernel-module::

# %%
# The mistake to avoid
# --------------------
# Don't write the fake as a bare ``torch.empty_like(x)``. That keeps the strides of a
# transposed ``x``, while the real operator returns a contiguous tensor. Eager code
# never notices, and compiled code then expects the wrong layout. Give ``opcheck`` an
# input that is not contiguous, as above, and it catches this.
#
# :doc:`pointer_to_tensor` gives PyTorch memory that it did not allocate.
