# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "torch>=2.11",
#     "matplotlib",
# ]
#
# [tool.cuda-core-docs]
# driver-cuda = "12.4"
# compute-capability = "8.0"
# adapts-to-gpu = true
# measures-time = true
# counters = true
# sanitizer-args = ["--quick"]
# skip-racecheck = "It finds nothing in steps 2 to 4, then crashes in the while node."
# module = "decode"
# topics = ["graphs", "Hopper", "timing"]
# figures = ["Tokens a second for four decoders, for PyTorch, and at the limit."]
# ///
"""
Case study: decode at the speed of memory
=========================================

Bring a language model close to the speed at which the GPU can read its weights, with
fused kernels, a graph, dependent launch and a loop on the GPU. The arithmetic is easy:
the work is to keep memory busy between many short kernels. This page has steps 2 to 5.
It repeats the model and the parts that :doc:`llm_decode` explains, so you can go
straight to `Step 2: fuse the small kernels`_.

The model has the shape of a Llama with 1.1 billion parameters. **Its weights are seeded
random numbers**, so its tokens mean nothing, but they take as long as real ones.
"""

# %%
# Set up
# ------
# PyTorch holds the arrays, so our kernels must queue up behind its work.
# ``current_stream`` asks for its stream at every call, since a caller may have changed
# it. ``seconds`` times work as :doc:`/how-to/profile` explains.
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from math import ceil, log2
from statistics import median

import matplotlib.pyplot as plt
import torch
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, Stream, launch
from cuda.core.graph import GraphBuilder
from torch.nn import functional
from torch.nn.functional import scaled_dot_product_attention as attention

quick = "--quick" in sys.argv  # Small sizes, for a run under compute-sanitizer.
device = Device()
device.set_current()
if device.compute_capability < (8, 0):
    print("bfloat16 needs a GPU of compute capability 8.0 or later.")
    sys.exit(77)
torch.set_default_device("cuda")


@contextmanager
def current_stream(gpu: torch.device) -> Iterator[Stream]:
    """Give the stream that PyTorch is using now on this GPU."""
    with torch.cuda.device(gpu):  # This puts the caller's GPU back afterwards.
        device = Device(torch.cuda.current_device())
        device.set_current()
        yield device.create_stream(torch.cuda.current_stream())


def seconds(work: Callable[[], object]) -> float:
    """Return the median time of one call between events, after a call to warm up."""
    stream = device.create_stream(torch.cuda.current_stream())
    marks = []
    for _ in range(2 if quick else 4):
        work()
        marks.append(stream.record(options={"timing_enabled": True}))
    stream.sync()
    return median(end - start for start, end in pairwise(marks)) / 1e3


# %%
# The model
# ---------
# The weights, the reference and the checks are those of :doc:`llm_decode`.
WIDTH, HIDDEN, HEADS, KEY_HEADS, HEAD = 2048, 5632, 32, 4, 64
LAYERS, VOCABULARY, PROMPT, NEW = 22, 32000, 200, 128
if quick:  # The sanitizer checks PyTorch's kernels too, so keep them small and plain.
    WIDTH, HIDDEN, HEADS, KEY_HEADS = 328, 776, 6, 2
    LAYERS, VOCABULARY, PROMPT, NEW = 1, 509, 131, 2
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.backends.cuda.enable_flash_sdp(False)
spare = torch.cuda.mem_get_info()[0] - 2e9
LAYERS = max(1, min(LAYERS, int(spare / 100e6)))  # Shrink to fit the free memory.
torch.manual_seed(0)


def matrix(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16).div_(shape[-1] ** 0.5)


model = {
    "embedding": torch.randn(VOCABULARY, WIDTH).bfloat16(),
    "qkv": matrix(LAYERS, (HEADS + 2 * KEY_HEADS) * HEAD, WIDTH),
    "out": matrix(LAYERS, WIDTH, HEADS * HEAD),
    "gate_up": matrix(LAYERS, 2 * HIDDEN, WIDTH),
    "down": matrix(LAYERS, WIDTH, HIDDEN),
    "gains": 1 + 0.1 * torch.randn(2 * LAYERS + 1, WIDTH).bfloat16(),
    "unembedding": matrix(VOCABULARY, WIDTH),
}
speeds = 1e4 ** (-torch.arange(0, HEAD, 2) / HEAD)
turns = torch.exp(1j * torch.arange(PROMPT + NEW)[:, None, None] * speeds)

# %%
# The reference is plain PyTorch.


def torch_model(ids: torch.Tensor, cache: torch.Tensor) -> torch.Tensor:
    """Give the logits after each of a whole text, or after its last token alone."""
    dtype, start, end = cache.dtype, cache.shape[1] - len(ids), cache.shape[1]

    def project(x: torch.Tensor, w: torch.Tensor, norm: int) -> torch.Tensor:
        gain = model["gains"][norm].to(dtype)
        return functional.rms_norm(x, [WIDTH], gain, 1e-5) @ w.to(dtype).T

    x = model["embedding"][ids].to(dtype)
    for i in range(LAYERS):
        heads = project(x, model["qkv"][i], 2 * i).view(len(ids), -1, HEAD)
        pairs = heads[:, :-KEY_HEADS].float().unflatten(-1, (-1, 2))
        turned = torch.view_as_real(torch.view_as_complex(pairs) * turns[start:end])
        q, k = turned.flatten(-2).to(dtype).split([HEADS, KEY_HEADS], dim=1)
        cache[i, start:, 0], cache[i, start:, 1] = k, heads[:, -KEY_HEADS:]
        q, k, v = (each.transpose(0, 1)[None] for each in (q, *cache[i].unbind(1)))
        mixed = attention(q, k, v, is_causal=start == 0, enable_gqa=True)
        x = x + mixed[0].transpose(0, 1).flatten(1) @ model["out"][i].to(dtype).T
        wide = project(x, model["gate_up"][i], 2 * i + 1)
        hidden = functional.silu(wide[:, ::2]) * wide[:, 1::2]
        x = x + hidden @ model["down"][i].to(dtype).T
    return project(x, model["unembedding"], -1)


# %%
# Measure the limit first
# -----------------------
# PyTorch reads the prompt. The limit is the weights, read once at the speed of a copy.
prompt = torch.randint(VOCABULARY, (PROMPT + 1,))
cache = torch.zeros(LAYERS, PROMPT + NEW, 2, KEY_HEADS, HEAD)
torch_model(prompt[:PROMPT], cache[:, :PROMPT])
cache = cache.bfloat16()

here, there = torch.zeros(2, 2**16 if quick else 2**27)
copy_rate = 2 * here.nbytes / seconds(lambda: there.copy_(here))
size = sum(w.nbytes for name, w in model.items() if name != "embedding")
limit = copy_rate / size

halfway = prompt[-1:], cache[:, : PROMPT + NEW // 2].clone()
torch_model(*halfway)  # Let PyTorch's libraries set themselves up.
with torch.cuda.graph(peer_graph := torch.cuda.CUDAGraph()):
    torch_model(*halfway)
peer_rate = 1 / seconds(peer_graph.replay)
torch.set_default_device(None)  # While one is set, every call of PyTorch is slower.
print(f"{size / 1e9:.2f} GB of weights allow {limit:,.0f} tokens a second")

# %%
# ``measure`` checks every logit and every token of a step, and then times whole calls.
rates = {}


def measure(name: str, step: Callable[..., tuple[torch.Tensor, torch.Tensor]]) -> None:
    cache[:, PROMPT:] = torch.nan
    tokens, logits = step(model, cache, prompt, NEW, PROMPT)
    expected = torch_model(torch.cat([prompt, tokens[:-1]]), cache.float())
    torch.testing.assert_close(logits, expected[PROMPT:], atol=0.02, rtol=0)
    assert (logits.argmax(1) == tokens).all()
    rate = rates[name] = NEW / seconds(lambda: step(model, cache, prompt, NEW, PROMPT))
    print(f"{name}: {rate:,.0f} tokens a second, {rate / limit:.0%} of the limit")


# %%
# The parts
# ---------
# Two things are new. Given a gain, ``times_rows`` also applies RMSNorm, whose scale is
# one number and so can wait until the end. And each kernel calls ``wait_for_inputs``,
# which has no effect until step 4.
ROWS = 4
PARTS = r"""
constexpr unsigned ALL = 0xffffffff;
constexpr int QUERY = HEADS * HEAD, KEPT = 2 * KEY_HEADS * HEAD;
using Bfloat = unsigned short;

struct Eight {  // Eight bfloat16 values. Each is the top half of a float.
    uint4 bits;
    __device__ float operator[](int i) const
    {
        unsigned pair = i < 2 ? bits.x : i < 4 ? bits.y : i < 6 ? bits.z : bits.w;
        return __uint_as_float(i % 2 ? pair & 0xffff0000 : pair << 16);
    }
};
struct alignas(16) Floats { float v[8]; };
struct Text {  // The passes that are left, the position, and the prompt's length.
    int left, at, given, stop;
    __device__ int* tokens() const { return (int*)(this + 1); }  // They come next.
    __device__ size_t made() const { return max(at + 1 - given, 0); }
};

__device__ float warp_sum(float value, int from = 1, int to = 32)
{
    for (int m = from; m < to; m *= 2) value += __shfl_xor_sync(ALL, value, m);
    return value;
}
__device__ int my_row() { return blockIdx.x * ROWS + threadIdx.x; }
__device__ void wait_for_inputs()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
}

// Once for each block. Thread r < ROWS gets row r's result.
template <int HEIGHT, int COLUMNS, bool NORM = false>
__device__ float times_rows(const uint4* w, const Floats* x, const Eight* gain = 0)
{
    constexpr int PIECES = COLUMNS / 8, WARPS = PIECES < 1024 ? (PIECES + 31) / 32 : 32;
    __shared__ float partial[WARPS][ROWS + 1];
    float sums[ROWS + 1] = {};  // The last is the sum of squares.
    for (int first = 0; first < PIECES; first += 1024) {
        int piece = first + threadIdx.x;
        if (PIECES % (32 * WARPS) && piece >= PIECES) break;
        Eight weights[ROWS], factors;
        for (int r = 0; r < ROWS; ++r) {  // "cs": read once, so don't keep them.
            size_t row = size_t(blockIdx.x) * ROWS + r;
            if (HEIGHT % ROWS && row >= HEIGHT) row = 0;
            weights[r].bits = __ldcs(&w[row * PIECES + piece]);
        }
        if (NORM) factors = gain[piece];
        wait_for_inputs();
        Floats mine = x[piece];
        #pragma unroll
        for (int i = 0; i < 8; ++i) {
            sums[ROWS] += mine.v[i] * mine.v[i];
            float input = NORM ? mine.v[i] * factors[i] : mine.v[i];
            for (int r = 0; r < ROWS; ++r) sums[r] += weights[r][i] * input;
        }
    }
    #pragma unroll
    for (int r = 0; r < ROWS + NORM; ++r) {
        float sum = warp_sum(sums[r]);
        if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32][r] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= ROWS) return 0.0f;
    float total = 0.0f, squares = 0.0f;
    for (int warp = 0; warp < WARPS; ++warp) {
        total += partial[warp][threadIdx.x];
        if (NORM) squares += partial[warp][ROWS];
    }
    return NORM ? total * rsqrtf(squares / COLUMNS + EPSILON) : total;
}

// Turn one number of a query or key, given the other number of its pair. Keep keys and
// values in the layer's cache.
__device__ void turn_and_keep(int row, float value, float other, size_t at,
                              float* query, Bfloat* cache)
{
    float sine, cosine, speed = exp2f(row % HEAD / 2 * float(-2 * LOG2_BASE / HEAD));
    sincospif(at * speed * 0.318309886f, &sine, &cosine);  // It multiplies by pi.
    if (row < QUERY + KEPT / 2)
        value = value * cosine + (row % 2 ? other : -other) * sine;
    Bfloat rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    if (row < QUERY) query[row] = value;
    else cache[at * KEPT + row - QUERY] = rounded;
}
__device__ float gated(float gate, float up) { return gate / (1 + __expf(-gate)) * up; }
"""

# %%
# These kernels serve every step.
ATTENTION = r"""
__device__ float block_max(float value)  // Once for each block of 1024 threads.
{
    __shared__ float tops[32];
    for (int m = 1; m < 32; m *= 2) value = max(value, __shfl_xor_sync(ALL, value, m));
    if (threadIdx.x % 32 == 0) tops[threadIdx.x / 32] = value;
    __syncthreads();
    value = tops[threadIdx.x % 32];
    for (int m = 1; m < 32; m *= 2) value = max(value, __shfl_xor_sync(ALL, value, m));
    return value;
}

__global__ void embed(const Bfloat* table, const Text* text, float* x)
{
    wait_for_inputs();
    size_t token = text->tokens()[text->at], i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < WIDTH) x[i] = __uint_as_float(unsigned(table[token * WIDTH + i]) << 16);
}

__global__
void attend(const Floats* query, const Eight* cache, const Text* text, float* mixed)
{
    constexpr int PARTS = HEAD / 8;
    __shared__ float totals[32], sums[32][HEAD];
    int part = threadIdx.x % PARTS, warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int last = text->at;
    cache += blockIdx.x / (HEADS / KEY_HEADS) * PARTS + part;
    wait_for_inputs();
    Floats q = query[blockIdx.x * PARTS + part];
    float top = -1e30f, total = 0.0f, sum[8] = {};
    for (int first = 0; first <= last; first += 1024 / PARTS) {
        int at = first + threadIdx.x / PARTS;
        const Eight* kept = cache + size_t(min(at, last)) * (KEPT / 8);
        Eight key = kept[0], value = kept[KEY_HEADS * PARTS];
        float score = 0.0f;
        for (int i = 0; i < 8; ++i) score += q.v[i] * key[i];
        score = warp_sum(score, 1, PARTS) * rsqrtf(HEAD);
        float new_top = max(top, score), shrink = __expf(top - new_top);
        float weight = at <= last ? __expf(score - new_top) : 0.0f;
        top = new_top;
        total = total * shrink + weight;
        for (int i = 0; i < 8; ++i) sum[i] = sum[i] * shrink + weight * value[i];
    }
    float shrink = __expf(top - block_max(top));
    total = warp_sum(total * shrink, PARTS);
    if (lane == 0) totals[warp] = total;
    for (int i = 0; i < 8; ++i) {
        float merged = warp_sum(sum[i] * shrink, PARTS);
        if (lane < PARTS) sums[warp][8 * part + i] = merged;
    }
    __syncthreads();
    if (threadIdx.x >= HEAD) return;
    float result = 0.0f;
    for (int w = 0; w < 32; ++w) result += sums[w][threadIdx.x];
    mixed[blockIdx.x * HEAD + threadIdx.x] = result / warp_sum(totals[lane]);
}

// One block: move on, and past the prompt append the token with the highest logit.
__global__ void choose(const float* logits, Text* text)
{
    __shared__ int winner;
    if (threadIdx.x == 0) winner = VOCABULARY - 1;
    logits += text->made() * VOCABULARY;
    wait_for_inputs();
    float best = -1e30f;
    int id = 0;
    #pragma unroll 32
    for (int i = 0; i < VOCABULARY; i += 1024) {
        int token = min(i + threadIdx.x, VOCABULARY - 1);
        if (logits[token] > best) { best = logits[token]; id = token; }
    }
    if (best == block_max(best)) atomicMin(&winner, id);
    __syncthreads();
    if (threadIdx.x > 0) return;
    text->left -= 1;
    if (++text->at < text->given) return;
    text->tokens()[text->at] = winner;
    if (winner == text->stop) text->left = 0;
}
"""

# %%
# The kernels are compiled for one model's sizes, which come from its arrays.


@functools.cache
def build(source: str, gpu: int) -> Callable:
    """Compile for this GPU, and return a function from a name to its kernel."""
    if Device(gpu).compute_capability < (8, 0):
        raise ValueError("bfloat16 needs a GPU of compute capability 8.0 or later")
    kernel = 'extern "C" __global__ __launch_bounds__(1024)'  # The largest block.
    source = source.replace("__global__", kernel)
    options = ProgramOptions(arch=f"sm_{Device(gpu).arch}")
    return functools.cache(Program(source, "c++", options).compile("cubin").get_kernel)


def sizes_of(arrays: dict[str, torch.Tensor]) -> dict[str, int]:
    """Read the model's sizes from its arrays, and refuse what the kernels can't run."""
    shapes = {name: tuple(array.shape) for name, array in arrays.items()}
    try:
        vocabulary, width = shapes["embedding"]
        layers, length, _, key_heads, head = shapes["cache"]
        heads, hidden = shapes["out"][2] // head, shapes["down"][2]
        fits = head in (64, 128) and width % 8 == hidden % 8 == heads % key_heads == 0
    except (LookupError, ValueError, ZeroDivisionError):
        fits = False
    if not fits or 0 in (width, hidden, heads) or shapes != {
        "embedding": (vocabulary, width),
        "qkv": (layers, (heads + 2 * key_heads) * head, width),
        "out": (layers, width, heads * head),
        "gate_up": (layers, 2 * hidden, width),
        "down": (layers, width, hidden),
        "gains": (2 * layers + 1, width),
        "unembedding": (vocabulary, width),
        "cache": (layers, length, 2, key_heads, head),
    }:  # fmt: skip
        raise ValueError(f"decode's docstring rules out the shapes {shapes}")
    for name, array in arrays.items():
        if array.dtype != torch.bfloat16 or array.device != arrays["cache"].device:
            raise ValueError(f"{name} must be bfloat16, and on the cache's GPU")
        if array.requires_grad and torch.is_grad_enabled():
            raise ValueError(f"these kernels give no gradient: detach {name}")
    sizes = {"WIDTH": width, "HIDDEN": hidden, "HEADS": heads, "KEY_HEADS": key_heads}
    return sizes | {"HEAD": head, "VOCABULARY": vocabulary, "ROWS": ROWS}


# %%
# A *plan* notes each launch with its addresses. ``dependent`` is for step 4.


class Plan:
    """The arrays of one text, and the launches for one token."""

    def __init__(
        self, weights: dict[str, torch.Tensor], cache: torch.Tensor,
        prompt: torch.Tensor, new: int, cached: int, stop: int = -1,
        base: float = 1e4, epsilon: float = 1e-5, dependent: bool = False,
    ) -> None:  # fmt: skip
        arrays, ids = {**weights, "cache": cache}, prompt.tolist()
        self.sizes = sizes_of(arrays)
        tokens = range(self.sizes["VOCABULARY"])
        if prompt.ndim != 1 or not all(type(i) is int and i in tokens for i in ids):
            raise ValueError(f"the prompt must be one row of integers in {tokens}")
        if not 0 <= cached < len(ids) <= len(ids) + new <= cache.shape[1] + 1:
            raise ValueError("the prompt must go past `cached`, and the text must fit")
        numbers = self.sizes | {"LOG2_BASE": log2(base), "EPSILON": f"float({epsilon})"}
        source = "".join(f"constexpr auto {k} = {v};\n" for k, v in numbers.items())
        self.kernel = build(source + PARTS + ATTENTION + KERNELS, cache.device.index)
        self.arrays = {  # Copy any that is strided, or not aligned for 16-byte loads.
            name: (array.clone() if array.data_ptr() % 16 else array).contiguous()
            for name, array in arrays.items()
        }
        self.cache, self.given, self.launches = cache, len(ids), []
        text = [len(ids) + new - cached - 1, cached, len(ids), stop, *ids] + [0] * new
        self.text = torch.tensor(text, dtype=torch.int32, device=cache.device)
        self.logits = self.floats(new + 1, len(tokens))
        self.dependent = dependent and Device().compute_capability >= (9, 0)
        add_launches(self)

    def floats(self, *shape: int) -> torch.Tensor:
        return self.cache.new_empty(shape, dtype=torch.float32)

    def add(self, name: str, grid: int, block: int, *arrays: torch.Tensor) -> None:
        addresses = [array.data_ptr() for array in arrays]
        soon = self.dependent and name != "embed"
        config = LaunchConfig(grid, block=block, programmatic_stream_serialization=soon)
        self.launches.append((config, name, addresses, arrays))  # Keep them alive.

    def add_product(self, name: str, w: torch.Tensor, *arrays: torch.Tensor) -> None:
        warps = min(ceil(w.shape[1] / 8 / 32), 32)
        self.add(name, ceil(w.shape[0] / ROWS), 32 * warps, w, *arrays)

    def launch(self, target: Stream | GraphBuilder) -> None:
        for config, name, addresses, _ in self.launches:
            launch(target, config, self.kernel(name), *addresses)

    def results(self) -> tuple[torch.Tensor, torch.Tensor]:
        self.cache.copy_(self.arrays["cache"])  # Nothing to do, unless that is a copy.
        tokens = self.text[4:][self.given : int(self.text[1]) + 1]
        return tokens.long(), self.logits[: len(tokens)]


# %%
# Step 2: fuse the small kernels
# ------------------------------
# In step 1, more than half of the launches move next to nothing, and memory idles while
# they run. Each can join the product before or after it: RMSNorm at the start, and the
# turn, the gate or the addition at the end, while the value is in a register.
#
# .. cells::
#    :alt: A layer's eleven launches become five: to_qkv, attend, add_attention,
#       to_hidden and add_hidden.
#    :caption: One layer's launches in step 1, and what they become. The blue ones read
#       weights.
#
#    "Attention"
#    : norm*2 [blue] qkv*2 [plain] turn*2 attend*2 [blue] out*2 [plain] add*2
#    0.5>1.5 2.5>2.5 4.5>3.5 6.5>6.5 8.5>9 10.5>10
#    : [blue] to_qkv*6 [plain] attend*2 [blue] add_attention*4
#
#    "MLP"
#    : norm*2 [blue] gate_up*3 [plain] gate*2 [blue] down*3 [plain] add*2
#    0.5>2 3>3 5.5>4 8>8.5 10.5>9.5
#    : [blue] to_hidden*7 add_hidden*5
#
# Every kernel of a layer but ``attend`` now reads weights. The shorter a product is,
# the more of its time goes on starting and ending, with memory idle.
#
# .. counters::
#    :show: time, dram-bytes, memory-throughput
#
#    to_qkv
#    attend
#    add_attention
#    to_hidden
#    add_hidden
#    to_logits
#
# .. kernel-lines:: to_qkv
#
#    RMSNorm's scale = return NORM ? total * rsqrtf
#    the turn = float sine, cosine ... value = value * cosine
KERNELS = r"""
__global__ void to_qkv(const uint4* w, const Floats* x, const Eight* gain,
                       const Text* text, float* query, Bfloat* cache)
{
    int at = text->at;
    float value = times_rows<QUERY + KEPT, WIDTH, true>(w, x, gain);
    float other = __shfl_xor_sync(ALL, value, 1);
    if (threadIdx.x < ROWS) turn_and_keep(my_row(), value, other, at, query, cache);
}
__global__ void add_attention(const uint4* w, const Floats* mixed, float* x)
{
    float value = times_rows<WIDTH, QUERY>(w, mixed);
    if (threadIdx.x < ROWS) atomicAdd(&x[my_row()], value);  // Unlike +=, no wait.
}
__global__ void to_hidden(const uint4* w, const Floats* x, const Eight* gain, float* y)
{
    float value = times_rows<2 * HIDDEN, WIDTH, true>(w, x, gain);
    float up = __shfl_xor_sync(ALL, value, 1);
    if (threadIdx.x < ROWS && threadIdx.x % 2 == 0) y[my_row() / 2] = gated(value, up);
}
__global__ void add_hidden(const uint4* w, const Floats* hidden, float* x)
{
    float value = times_rows<WIDTH, HIDDEN>(w, hidden);
    if (threadIdx.x < ROWS) atomicAdd(&x[my_row()], value);
}
__global__ void to_logits(const uint4* w, const Floats* x, const Eight* gain,
                          const Text* text, float* logits)
{
    logits += text->made() * VOCABULARY;
    float value = times_rows<VOCABULARY, WIDTH, true>(w, x, gain);
    if (threadIdx.x < ROWS && my_row() < VOCABULARY) logits[my_row()] = value;
}
"""


def add_launches(plan: Plan) -> None:
    """List the launches that make one token."""
    w, sizes, text, gains = plan.arrays, plan.sizes, plan.text, plan.arrays["gains"]
    x, hidden = plan.floats(sizes["WIDTH"]), plan.floats(sizes["HIDDEN"])
    query, mixed = plan.floats(2, sizes["HEADS"] * sizes["HEAD"])
    plan.add("embed", ceil(len(x) / 256), 256, w["embedding"], text, x)
    for i, cache in enumerate(w["cache"]):
        plan.add_product("to_qkv", w["qkv"][i], x, gains[2 * i], text, query, cache)
        plan.add("attend", sizes["HEADS"], 1024, query, cache, text, mixed)
        plan.add_product("add_attention", w["out"][i], mixed, x)
        plan.add_product("to_hidden", w["gate_up"][i], x, gains[2 * i + 1], hidden)
        plan.add_product("add_hidden", w["down"][i], hidden, x)
    plan.add_product("to_logits", w["unembedding"], x, gains[-1], text, plan.logits)
    plan.add("choose", 1, 1024, plan.logits, text)


def token_by_token(plan: Plan, launch_one: Callable[[Stream], None]) -> tuple:
    """Wait for each token, as you must to know whether the text has ended."""
    with current_stream(plan.cache.device) as stream:
        while plan.text[0].item() > 0:
            launch_one(stream)
        return plan.results()


def fused(*arguments: object) -> tuple:
    plan = Plan(*arguments)
    return token_by_token(plan, plan.launch)


measure("2. fused kernels", fused)

# %%
# Step 3: one graph
# -----------------
# Capture the plan as a :term:`graph`. Python then makes one call for a token, and the
# GPU, which knows what comes next, leaves a shorter gap between two kernels.
#
# .. cells::
#    :alt: Step 2 has four calls and wide gaps between kernels. Step 3 has one, and
#       narrow gaps.
#    :caption: Four kernels, with time running to the right. Not to scale.
#
#    "Step 2: a call for each kernel"
#    Python: [orange] call*1.6 call*1.6 call*1.6 call*1.6
#    GPU: _*1.6 [blue] 1*1.4 _*0.6 2*1.4 _*0.6 3*1.4 _*0.6 4*1.4
#
#    "Step 3: one call for them all"
#    Python: [orange] call*1.6
#    GPU: _*1.6 [blue] 1*1.4 _*0.2 2*1.4 _*0.2 3*1.4 _*0.2 4*1.4
#
# This step and the next two have no counters. They save time *between* kernels, and
# Nsight Compute looks at one launch at a time. To see such gaps, use :doc:`a timeline
# </how-to/profile>`.


def as_graph(*arguments: object, dependent: bool = False) -> tuple:
    plan = Plan(*arguments, dependent=dependent)
    builder = device.create_graph_builder().begin_building()
    plan.launch(builder)
    return token_by_token(plan, builder.end_building().complete().launch)


measure("3. one graph", as_graph)

# %%
# Step 4: start each kernel early
# -------------------------------
# Memory still idles at every boundary, while one kernel's last blocks end and the next
# one's first loads are on their way. But weights depend on no earlier kernel. With
# :doc:`dependent launch </gallery/streams/dependent_launch>`, a kernel starts while the
# one before it runs. It loads its weights into registers, and only then waits for its
# input. That is why ``wait_for_inputs`` stands where it does.
#
# .. cells::
#    :alt: In step 3, kernel B starts to load its weights after kernel A ends. In step
#       4, it loads them while A is still running, and then waits for A's result.
#    :caption: The last blocks of one kernel, A, and the first blocks of the next, B,
#       with time running to the right.
#
#    "Step 3: one after the other"
#    A: [orange] weights*3 [blue] sums*2
#    B: _*5.5 [orange] weights*3 [blue] sums*2
#
#    "Step 4: dependent launch"
#    A: [orange] weights*3 [blue] sums*2
#    4.4>4.6
#    B: _*0.7 [orange] weights*3 [dashed] wait*1.3 [blue] sums*2
#
# ``embed`` alone is launched in the usual way. So all of the last token's work is done
# before any of this one's starts, and ``text->at`` is safe to read before the wait.
#
# .. kernel-lines:: to_hidden
#
#    the loads of weights = weights[r].bits = __ldcs
#    the wait after them = griddepcontrol.launch_dependents
if device.compute_capability < (9, 0):
    print("4. dependent launch: skipped, since it needs compute capability 9.0")
else:
    measure("4. dependent launch", functools.partial(as_graph, dependent=True))

# %%
# Step 5: loop on the GPU
# -----------------------
# The GPU still stops after each token, until Python has seen it and launched the next.
# A :doc:`while node </gallery/graphs/graph_while>` lets a kernel decide that. The whole
# text is then one launch. ``left`` falls in every round, so the loop must end. The gain
# is small, since that stop came only once for each token.
#
# .. cells::
#    :alt: In step 4, Python launches each token. In step 5, it launches only once.
#    :caption: Two tokens, with time running to the right. A green box is the kernel
#       that decides. Not to scale.
#
#    "Step 4: Python decides"
#    Python: [orange] call*1.5 _*3.5 call*1.5
#    GPU: _*1.5 [blue] token*3.5 _*1.5 token*3.5
#
#    "Step 5: a kernel decides"
#    Python: [orange] call*1.5
#    GPU: _*1.5 [blue] token*3.5 [green] .*0.5 [blue] token*3.5 [green] .*0.5
#
# .. kernel-lines:: decide
DECIDE = r"""
extern "C" __device__
void cudaGraphSetConditional(cudaGraphConditionalHandle handle, unsigned value);

__global__ void decide(const int* left, cudaGraphConditionalHandle again)
{
    cudaGraphSetConditional(again, *left > 0);
}
"""


def decode(
    weights: dict[str, torch.Tensor], cache: torch.Tensor, prompt: torch.Tensor,
    new: int, cached: int = 0, stop: int = -1, base: float = 1e4, epsilon: float = 1e-5,
) -> tuple[torch.Tensor, torch.Tensor]:  # fmt: skip
    """Continue a text with a Llama's likeliest tokens, on PyTorch's current stream.

    For a model from Hugging Face, see the example ``real_llm``.

    Parameters
    ----------
    weights : dict of torch.Tensor
        In bfloat16: ``embedding`` and ``unembedding`` (vocabulary, width), ``qkv``
        (layers, (heads + 2 key heads) * head, width), ``out`` (layers, width, heads *
        head), ``gate_up`` (layers, 2 hidden, width), ``down`` (layers, width, hidden)
        and ``gains`` (2 layers + 1, width). Width and hidden are multiples of 8, and
        head is 64 or 128. Rotary pairs are neighbouring rows, as are gate and up.
    cache : torch.Tensor
        Keys and values in bfloat16, (layers, length, 2, key heads, head), on the same
        GPU. It is filled in, and needs room for all but the last token of the text.
    prompt : torch.Tensor
        The ids of the text so far: one row of one or more integers.
    new : int
        The most tokens to make.
    cached : int
        How many of the prompt's tokens the cache holds. The rest are read one by one.
    stop : int
        A token that ends the text, or -1 for none.
    base, epsilon : float
        The constants of the rotary angles and of RMSNorm.

    Returns
    -------
    tuple of torch.Tensor
        The new tokens, and for each the float32 logits that chose it. The call waits
        for them, so a graph can't hold it.
    """
    with current_stream(cache.device) as stream:
        arguments = weights, cache, prompt, new, cached, stop, base, epsilon
        plan = Plan(*arguments, dependent=True)
        decide = build(DECIDE, cache.device.index)("decide")
        builder = Device().create_graph_builder().begin_building()
        again = builder.create_condition(default_value=min(plan.text[0].item(), 1))
        body = builder.while_loop(again).begin_building()
        plan.launch(body)
        launch(body, LaunchConfig(1, block=1), decide, plan.text.data_ptr(), again)
        body.end_building()
        whole_text = builder.end_building().complete()
        whole_text.launch(stream)
        return plan.results()


measure("5. loop on the GPU", decode)

# %%
# Compare
# -------
# Only reading fewer bytes can take you far past this limit. That is why real servers
# store weights in eight or :doc:`four bits <quantized_matvec>`, and decode many texts
# with one pass over them.
fig, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
for group in (rates, {"PyTorch, as a graph": peer_rate}, {"the limit": limit}):
    ax.bar_label(ax.barh(list(group), list(group.values())), fmt=" {:,.0f}")
ax.set(xlabel="tokens a second", xmargin=0.12)
ax.invert_yaxis()
plt.show()

print(f"peer: PyTorch as a CUDA graph, {peer_rate / limit:.0%} of the limit")
best = max(rates.values())
print(f"best: {best / limit:.0%} of the limit set by reading the weights")

# %%
# Use it in your program
# ----------------------
# Each call builds its graph, which the speeds above include, so ask for many tokens.
#
# .. kernel-module::
#
# The mistake to avoid
# --------------------
# Don't pass the position to a kernel as a number. A graph keeps the arguments that it
# was captured with, so it would write every token to the same place in the cache, with
# no error. Whatever changes between launches of a graph must live in memory.
#
# Next, :doc:`real_llm` gives these kernels a real model's weights.
