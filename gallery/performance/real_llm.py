# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "torch>=2.11",
#     "transformers>=5.0",
#     "huggingface-hub",
#     "safetensors",
# ]
#
# [tool.cuda-core-docs]
# driver-cuda = "12.3"
# adapts-to-gpu = true
# measures-time = true
# counters = true
# sanitizer-args = ["--quick"]
# time-limit = 120
# module = "answer"
# topics = ["algorithms", "graphs", "timing"]
# ///
"""
Case study: a real model answers a prompt
=========================================

Load a language model from Hugging Face, and answer a prompt with your own kernels
alone. The kernels are those of :doc:`fast_llm_decode`. This page fits a real model's
files to them, makes them read the prompt too, and checks them against ``transformers``.

The model is `SmolLM2-135M-Instruct
<https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct>`_, a small Llama made by
Hugging Face (`Ben Allal and others, 2025 <https://arxiv.org/abs/2502.02737>`_), under
the `Apache 2.0 licence <https://www.apache.org/licenses/LICENSE-2.0>`_. **The first run
downloads it**, about 270 MB. Its reply is under `Answer`_. You can ask your own
question, and give another Llama by its name or its folder:

.. code-block:: bash

   python real_llm.py --prompt "Why is the sky blue?" --model path/to/folder
"""

# %%
# Find the files
# --------------
# A model is a folder. ``config.json`` has its sizes, ``tokenizer.json`` says how text
# becomes tokens, and ``model.safetensors`` has its weights by name. Other models have
# weights of the same names and shapes, but do other arithmetic with them. So read the
# configuration first, and refuse what the kernels don't do.
import argparse
import copy
import functools
import sys
import textwrap
import time
from collections.abc import Callable
from math import ceil, log2
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch
import transformers
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, Stream, launch
from cuda.core.graph import GraphBuilder
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.torch import load_file

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROWS = 8  # Of a matrix, for each block.


def find(model: str, needed: str, *optional: str) -> Path:
    """Return the model's folder. Given a name, download the files that match."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(model, allow_patterns=[needed, *optional]))
        except Exception as error:  # The name, the network, a proxy or the disk.
            problem = f"{model} is no folder, and could not be downloaded"
            raise FileNotFoundError(f"{problem}: {error}") from error
    if not any(folder.glob(needed)):
        raise FileNotFoundError(f"{model} has no {needed}")
    return folder


def read_config(model: str) -> "transformers.LlamaConfig":
    """Return the model's configuration, unless the kernels can't run it."""
    folder = find(model, "config.json", "generation_config.json")
    c = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if c.model_type != "llama":
        raise ValueError(f"{model} is a {c.model_type}, and these kernels run a Llama")
    sizes = c.hidden_size, c.intermediate_size
    beyond_us = {
        "rope scaling": c.rope_parameters["rope_type"] != "default",
        "quantized weights": getattr(c, "quantization_config", None),
        "biases": c.attention_bias or c.mlp_bias,
        f"the activation {c.hidden_act}": c.hidden_act != "silu",
        f"heads of {c.head_dim}, not 64 or 128": c.head_dim not in (64, 128),
        "uneven groups of heads": c.num_attention_heads % c.num_key_value_heads,
        "a width that is no multiple of 8": any(size % 8 for size in sizes),
        "a matrix too tall for a grid": max(c.vocab_size, 2 * sizes[1]) > 65535 * ROWS,
    }
    if found := [feature for feature, has_it in beyond_us.items() if has_it]:
        raise ValueError(f"these kernels can't run {model}: it has {'; '.join(found)}")
    return c


# %%
# Fit the weights to the kernels
# ------------------------------
# Our kernels make queries, keys and values with one matrix, and expect the MLP's gate
# and up rows in turn. The file has five matrices there, so ``read_weights`` joins them.
#
# One difference shows in no shape. Rotary positions turn the numbers of a head in
# pairs. Our kernels pair neighbours, but Hugging Face's models pair each number of the
# first half with one of the second. Reordering the rows of the query and key matrices
# makes those pairs neighbours. The order within a head does not change a dot product,
# so nothing needs to be put back.
#
# .. cells::
#    :alt: In the file, a head's rows are a, b and c, and then their partners. For the
#       kernels, each row is followed by its partner.
#    :caption: The rows of one head, with six standing for 64. Each number is turned
#       together with the other of its letter.
#
#    file: [blue] a b c [orange] a b c
#    0>0 1>2 2>4 3>1 4>3 5>5
#    kernels: [blue] a [orange] a [blue] b [orange] b [blue] c [orange] c


def read_weights(model: str, c: "transformers.LlamaConfig") -> dict[str, torch.Tensor]:
    """Return the weights as the kernels take them, on the host."""
    stored, pattern = {}, "model*.safetensors"
    for path in sorted(find(model, pattern, "*.index.json").glob(pattern)):
        try:
            stored |= load_file(path)
        except SafetensorError as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def take(name: str, *shape: int) -> torch.Tensor:
        w = stored.get(f"{name}.weight")
        if w is None or w.shape != shape:
            raise ValueError(f"{model} has no {name}.weight of the shape {shape}")
        return w.bfloat16()

    def paired(w: torch.Tensor) -> torch.Tensor:
        """Put each row of a head's first half beside its partner in the second."""
        return w.view(-1, 2, c.head_dim // 2, width).transpose(1, 2).reshape(w.shape)

    width, hidden = c.hidden_size, c.intermediate_size
    query, key = c.num_attention_heads * c.head_dim, c.num_key_value_heads * c.head_dim
    w = {"embedding": take("model.embed_tokens", c.vocab_size, width)}
    for i in range(c.num_hidden_layers):
        layer = f"model.layers.{i}"
        q = paired(take(f"{layer}.self_attn.q_proj", query, width))
        k = paired(take(f"{layer}.self_attn.k_proj", key, width))
        v = take(f"{layer}.self_attn.v_proj", key, width)
        gate = take(f"{layer}.mlp.gate_proj", hidden, width)
        up = take(f"{layer}.mlp.up_proj", hidden, width)
        w[f"qkv {i}"] = torch.cat([q, k, v])
        w[f"out {i}"] = take(f"{layer}.self_attn.o_proj", width, query)
        w[f"gate_up {i}"] = torch.stack([gate, up], dim=1).flatten(0, 1)
        w[f"down {i}"] = take(f"{layer}.mlp.down_proj", width, hidden)
        w[f"gain {2 * i}"] = take(f"{layer}.input_layernorm", width)
        w[f"gain {2 * i + 1}"] = take(f"{layer}.post_attention_layernorm", width)
    w["last gain"] = take("model.norm", width)
    if "lm_head.weight" in stored or not c.tie_word_embeddings:
        w["unembedding"] = take("lm_head", c.vocab_size, width)
    return w


# %%
# The kernels
# -----------
# Little differs from :doc:`fast_llm_decode`. A block takes eight rows, since these are
# shorter. The cache holds ``float32``, since a small model has room for it, so nothing
# but the weights is ``bfloat16``. And a launch can be for many tokens, as in step 6.
PARTS = r"""
constexpr unsigned ALL = 0xffffffff;
constexpr int QUERY = HEADS * HEAD, KEPT = 2 * KEY_HEADS * HEAD;

struct Eight {  // Eight bfloat16 values. Each is the top half of a float.
    uint4 bits;
    __device__ float operator[](int i) const
    {
        unsigned pair = i < 2 ? bits.x : i < 4 ? bits.y : i < 6 ? bits.z : bits.w;
        return __uint_as_float(i % 2 ? pair & 0xffff0000 : pair << 16);
    }
};
struct alignas(16) Floats { float v[8]; };
struct Text {  // The position and the prompt's length. The tokens come after them.
    int at, given;
    __device__ int* tokens() const { return (int*)(this + 1); }
};

// A launch is for the last gridDim.x tokens, up to the one at text->at.
__device__ size_t my_token() { return blockIdx.x; }
__device__ int my_position(const Text* t) { return t->at + 1 - gridDim.x + blockIdx.x; }
__device__ int my_row() { return blockIdx.y * ROWS + threadIdx.x; }

__device__ float warp_sum(float value, int from = 1, int to = 32)
{
    for (int m = from; m < to; m *= 2) value += __shfl_xor_sync(ALL, value, m);
    return value;
}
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
        for (int r = 0; r < ROWS; ++r) {
            size_t row = size_t(blockIdx.y) * ROWS + r;
            if (HEIGHT % ROWS && row >= HEIGHT) row = 0;
            weights[r].bits = __ldcs(&w[row * PIECES + piece]);
        }
        if (NORM) factors = gain[piece];
        wait_for_inputs();
        Floats mine = x[my_token() * PIECES + piece];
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
"""

# %%
# These three read no matrix.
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

__global__ void embed(const unsigned short* table, const Text* text, float* x)
{
    wait_for_inputs();
    size_t id = text->tokens()[my_position(text)];
    for (int i = threadIdx.x; i < WIDTH; i += blockDim.x)
        x[my_token() * WIDTH + i] = __uint_as_float(table[id * WIDTH + i] << 16);
}

__global__
void attend(const Floats* query, const Floats* cache, const Text* text, float* mixed)
{
    constexpr int PARTS = HEAD / 8;
    __shared__ float totals[32], sums[32][HEAD];
    int part = threadIdx.x % PARTS, warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int last = my_position(text);
    size_t head = my_token() * HEADS + blockIdx.y;
    cache += blockIdx.y / (HEADS / KEY_HEADS) * PARTS + part;
    wait_for_inputs();
    Floats q = query[head * PARTS + part];
    float top = -1e30f, total = 0.0f, sum[8] = {};
    for (int first = 0; first <= last; first += 1024 / PARTS) {
        int at = first + threadIdx.x / PARTS;
        const Floats* kept = cache + size_t(min(at, last)) * (KEPT / 8);
        Floats key = kept[0], value = kept[KEY_HEADS * PARTS];
        float score = 0.0f;
        for (int i = 0; i < 8; ++i) score += q.v[i] * key.v[i];
        score = warp_sum(score, 1, PARTS) * rsqrtf(HEAD);
        float new_top = max(top, score), shrink = __expf(top - new_top);
        float weight = at <= last ? __expf(score - new_top) : 0.0f;
        top = new_top;
        total = total * shrink + weight;
        for (int i = 0; i < 8; ++i) sum[i] = sum[i] * shrink + weight * value.v[i];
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
    mixed[head * HEAD + threadIdx.x] = result / warp_sum(totals[lane]);
}

// One block: append the token with the highest logit.
__global__ void choose(const float* logits, Text* text)
{
    __shared__ int winner;
    if (threadIdx.x == 0) winner = VOCABULARY - 1;
    logits += size_t(text->at + 1 - text->given) * VOCABULARY;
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
    if (threadIdx.x == 0) text->tokens()[++text->at] = winner;
}
"""

# %%
# Step 6: read the whole prompt at once
# -------------------------------------
# The last page left the prompt to PyTorch. Our kernels could read it a token at a time,
# but a short kernel spends most of its time on starting and ending. All of a prompt's
# tokens are known, so give the grid one more dimension, with a block for each token and
# group of rows. ``to_qkv`` has put all their keys in the cache before ``attend``
# starts, and each token looks no further than its own position.
#
# .. cells::
#    :alt: For a new token, each group of rows has one block. For a prompt, it has a
#       block for every token, and only the first needs device memory.
#    :caption: The blocks of one product. Orange ones get their weights from device
#       memory, and blue ones find them in the GPU's caches.
#
#    "A new token"
#    rows 0-7: [orange] "token 4"*2
#    rows 8-15: [orange] "token 4"*2
#
#    "A prompt of four tokens"
#    rows 0-7: [orange] "token 0"*2 [blue] "token 1"*2 "token 2"*2 "token 3"*2
#    rows 8-15: [orange] "token 0"*2 [blue] "token 1"*2 "token 2"*2 "token 3"*2
#
# The token is ``blockIdx.x``, so blocks that need the same rows start together. With
# one token, here on the largest matrix, the L2 cache's traffic is under twice device
# memory's. With the long prompt of the check below, on a small matrix, it is many times
# as much. A :doc:`product on tensor cores <fast_tensor_core_matmul>` would go further,
# and reuse the weights from shared memory.
#
# .. counters::
#    :show: time, dram-bytes, l2-bytes
#
#    a long prompt = to_hidden
#    one token = to_logits
#
# .. kernel-lines:: to_hidden
#
#    the loads of weights = weights[r].bits = __ldcs
#    the load of this token's input = Floats mine = x[
KERNELS = r"""
__global__ void to_qkv(const uint4* w, const Floats* x, const Eight* gain,
                       const Text* text, float* query, float* cache)
{
    size_t at = my_position(text);
    float value = times_rows<QUERY + KEPT, WIDTH, true>(w, x, gain);
    float other = __shfl_xor_sync(ALL, value, 1);
    if (threadIdx.x >= ROWS) return;
    int row = my_row();
    float sine, cosine, speed = exp2f(row % HEAD / 2 * float(-2 * LOG2_BASE / HEAD));
    sincospif(at * speed * 0.318309886f, &sine, &cosine);  // It multiplies by pi.
    if (row < QUERY + KEPT / 2)
        value = value * cosine + (row % 2 ? other : -other) * sine;
    if (row < QUERY) query[my_token() * QUERY + row] = value;
    else cache[at * KEPT + row - QUERY] = value;
}
__global__ void add_attention(const uint4* w, const Floats* mixed, float* x)
{
    float value = times_rows<WIDTH, QUERY>(w, mixed);
    if (threadIdx.x < ROWS) atomicAdd(&x[my_token() * WIDTH + my_row()], value);
}
__global__ void to_hidden(const uint4* w, const Floats* x, const Eight* gain, float* y)
{
    float gate = times_rows<2 * HIDDEN, WIDTH, true>(w, x, gain);
    float up = __shfl_xor_sync(ALL, gate, 1);
    if (threadIdx.x < ROWS && threadIdx.x % 2 == 0)
        y[my_token() * HIDDEN + my_row() / 2] = gate / (1 + __expf(-gate)) * up;
}
__global__ void add_hidden(const uint4* w, const Floats* hidden, float* x)
{
    float value = times_rows<WIDTH, HIDDEN>(w, hidden);
    if (threadIdx.x < ROWS) atomicAdd(&x[my_token() * WIDTH + my_row()], value);
}
__global__ void to_logits(const uint4* w, const Floats* x, const Eight* gain,
                          const Text* text, float* logits)
{
    logits += size_t(text->at + 1 - text->given) * VOCABULARY;
    float value = times_rows<VOCABULARY, WIDTH, true>(w, x, gain);
    if (threadIdx.x < ROWS && my_row() < VOCABULARY) logits[my_row()] = value;
}
"""

# %%
# Load and launch
# ---------------
# SmolLM2's file has no ``unembedding``. It is *tied*, which means that the embedding
# serves for both. PyTorch holds the arrays on the GPU, but runs no kernel on them.


class Llama:
    """A model's tokenizer, its weights on one GPU, and kernels for their sizes."""

    def __init__(self, model: str, gpu: int) -> None:
        c = self.config = read_config(model)
        self.folder = find(model, "tokenizer.json", "*token*.json", "chat_template.*")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(
            self.folder, trust_remote_code=False
        )
        ends = c.eos_token_id if isinstance(c.eos_token_id, list) else [c.eos_token_id]
        self.stops = {*ends, self.tokenizer.eos_token_id}
        self.weights = {name: w.cuda(gpu) for name, w in read_weights(model, c).items()}
        self.weights.setdefault("unembedding", self.weights["embedding"])  # If tied.
        sizes = f"""
        constexpr int WIDTH = {c.hidden_size}, HIDDEN = {c.intermediate_size};
        constexpr int HEADS = {c.num_attention_heads}, HEAD = {c.head_dim};
        constexpr int KEY_HEADS = {c.num_key_value_heads}, VOCABULARY = {c.vocab_size};
        constexpr int ROWS = {ROWS};
        constexpr double LOG2_BASE = {log2(c.rope_parameters["rope_theta"])};
        constexpr float EPSILON = {float(c.rms_norm_eps)};"""
        source = textwrap.dedent(sizes) + PARTS + ATTENTION + KERNELS
        kernel = 'extern "C" __global__ __launch_bounds__(1024)'  # The largest block.
        source = source.replace("__global__", kernel)
        options = ProgramOptions(arch=f"sm_{Device(gpu).arch}")
        code = Program(source, "c++", options).compile("cubin")
        self.kernel = functools.cache(code.get_kernel)
        self.dependent = Device(gpu).compute_capability >= (9, 0)

    def launch(self, to: Stream | GraphBuilder, count: int, arrays: list) -> None:
        """Read the last ``count`` tokens of the text, and append the next."""
        text, logits, caches, x, query, mixed, hidden = arrays
        w, heads = self.weights, self.config.num_attention_heads

        def run(name: str, grid: tuple, block: int, *arrays: torch.Tensor) -> None:
            soon = self.dependent and name != "embed"
            config = LaunchConfig(
                grid, block=block, programmatic_stream_serialization=soon
            )
            launch(to, config, self.kernel(name), *(a.data_ptr() for a in arrays))

        def product(name: str, w: torch.Tensor, *arrays: torch.Tensor) -> None:
            grid = 1 if name == "to_logits" else count, ceil(w.shape[0] / ROWS)
            run(name, grid, 32 * min(ceil(w.shape[1] / 8 / 32), 32), w, *arrays)

        run("embed", (count,), 256, w["embedding"], text, x)
        for i, cache in enumerate(caches):
            product("to_qkv", w[f"qkv {i}"], x, w[f"gain {2 * i}"], text, query, cache)
            run("attend", (count, heads), 1024, query, cache, text, mixed)
            product("add_attention", w[f"out {i}"], mixed, x)
            product("to_hidden", w[f"gate_up {i}"], x, w[f"gain {2 * i + 1}"], hidden)
            product("add_hidden", w[f"down {i}"], hidden, x)
        last = x[count - 1]  # Only the last token's logits are needed.
        product("to_logits", w["unembedding"], last, w["last gain"], text, logits)
        run("choose", (1,), 1024, logits, text)


@functools.cache
def load(model: str, gpu: int) -> Llama:
    return Llama(model, gpu)


# %%
# Answer
# ------
# A chat model was trained on conversations in one format, its *chat template*, and ends
# its turn with a special token. The prompt takes one round of launches. Each further
# token takes one launch of a graph, and Python looks at it to know when to stop.


class Answer(NamedTuple):
    text: str
    ids: list[int]
    logits: torch.Tensor


def answer(prompt: str, model: str | Path = SMOLLM, new: int = 128) -> Answer:
    """Answer with a Llama's likeliest tokens, on PyTorch's current GPU and stream.

    Parameters
    ----------
    prompt : str
        One message from the user. A model with no chat template continues it instead.
    model : str or pathlib.Path
        A name on Hugging Face, which is downloaded on first use, or a folder with
        ``config.json``, ``tokenizer.json`` and ``model*.safetensors``. The default is
        SmolLM2-135M-Instruct, by Hugging Face, under the Apache 2.0 licence. It must be
        a Llama with heads of 64 or 128, and no rope scaling, biases or quantization.
        Its weights are rounded to bfloat16, and stay on the GPU for later calls.
    new : int
        The most tokens to make. With the prompt's, they must fit the model's context.

    Returns
    -------
    Answer
        The answer's ``text``; the ``ids`` of the prompt's tokens and then of the new
        ones; and for each new one, the float32 ``logits`` that chose it. The call waits
        for them, so a graph can't hold it.
    """
    device = Device(torch.cuda.current_device())
    device.set_current()
    stream = device.create_stream(torch.cuda.current_stream())
    llama = load(str(model), device.device_id)
    c, tokenizer = llama.config, llama.tokenizer
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": prompt}]
        ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids
    else:
        ids = tokenizer(prompt).input_ids
    given, end, most = len(ids), len(ids) + new, c.max_position_embeddings
    if not 0 < given <= end <= most:
        raise ValueError(f"{given} + {new} tokens: the model takes from 1 to {most}")
    if max(ids) >= c.vocab_size:
        raise ValueError(f"the tokenizer gave {max(ids)}, which {model} does not know")

    floats = functools.partial(torch.empty, dtype=torch.float32, device="cuda")
    text = torch.tensor([given - 1, given, *ids] + [0] * new, dtype=torch.int32).cuda()
    logits, query = floats(new, c.vocab_size), c.num_attention_heads * c.head_dim
    caches = floats(c.num_hidden_layers, end, 2, c.num_key_value_heads, c.head_dim)
    widths = c.hidden_size, query, query, c.intermediate_size
    arrays = [text, logits, caches, *(floats(given, width) for width in widths)]
    if new > 0:
        llama.launch(stream, given, arrays)
        ids.append(text[2 + given].item())
    if new > 1:
        builder = device.create_graph_builder().begin_building()
        llama.launch(builder, 1, arrays)
        one_token = builder.end_building().complete()
        while len(ids) < end and ids[-1] not in llama.stops:
            one_token.launch(stream)
            ids.append(text[2 + len(ids)].item())
    words = tokenizer.decode(ids[given:], skip_special_tokens=True)
    return Answer(words, ids, logits[: len(ids) - given])


# %%
# Now ask it something. A model this small writes fluently, and is often wrong.
QUESTION = "Explain in three sentences what a GPU is good for."
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--prompt", default=QUESTION)
parser.add_argument("--model", default=SMOLLM, help="a Hugging Face name, or a folder")
parser.add_argument("--quick", action="store_true", help="one layer, for a sanitizer")
args = parser.parse_args([] if "ipykernel" in sys.modules else None)
NEW = 3 if args.quick else 128
try:
    llama = load(args.model, torch.cuda.current_device())
    if args.quick:
        llama.config.num_hidden_layers = 1
    reply = answer(args.prompt, args.model, NEW)
except (OSError, ValueError) as problem:
    if args.model != SMOLLM or not isinstance(problem, FileNotFoundError):
        sys.exit(f"Error: {problem}")
    print(problem)
    print(f"It needs the files of {SMOLLM}, which are not here.")
    sys.exit(77)
print(f"> {args.prompt}\n")
for line in reply.text.splitlines():
    print(textwrap.fill(line, 80))

# %%
# Check the logits
# ----------------
# Fluent text proves little. ``transformers`` reads the same files, and gives the logits
# for the same tokens, in ``float32``. Its own ``bfloat16`` run shows how much rounding
# alone moves them. A long prompt tests later positions too.
transformers.logging.disable_progress_bar()
peer = transformers.LlamaForCausalLM.from_pretrained(llama.folder, dtype=torch.bfloat16)
del peer.model.layers[llama.config.num_hidden_layers :]
peer.requires_grad_(False).to("cpu" if args.quick else "cuda")
exact = copy.deepcopy(peer).float()
long_prompt = "Go on counting: " + " ".join(map(str, range(2 if args.quick else 120)))
long_reply = answer(long_prompt, args.model, 1)
for ids, ours in (reply[1:], long_reply[1:]):
    inputs = torch.tensor([ids[:-1]], device=peer.device)
    expected = exact(inputs).logits[0, -len(ours) :]
    rounded = peer(inputs).logits[0, -len(ours) :]
    error = (ours.to(peer.device) - expected).abs().max()
    print(f"{len(ids) - len(ours)} tokens given, and {len(ours)} made")
    print(f"  largest error in a logit: {error:.5f} with our kernels, ", end="")
    print(f"{(rounded - expected).abs().max():.2f} with transformers in bfloat16")
    assert error < 0.01
    assert ours.cpu().argmax(1).tolist() == ids[-len(ours) :]

# %%
# Compare the speeds
# ------------------
# Both are timed by the host's clock, over a whole answer from its prompt, after a call
# to warm up. ``transformers`` runs as it comes: ``generate`` in ``bfloat16``, taking
# the likeliest token, with its default attention and cache, and with **no**
# ``torch.compile`` **or CUDA graph**. So Python launches each of its kernels, and for a
# model this small that takes most of the time. :doc:`fast_llm_decode` has the closer
# race, against PyTorch as a graph.


def rate(work: Callable[[], int], repeats: int) -> float:
    """Return the median of the tokens that ``work`` counts, for each second."""
    rates = []
    for _ in range(1 if args.quick else repeats):
        start = time.perf_counter()
        rates.append(work() / (time.perf_counter() - start))
    return median(rates)


def generate() -> int:
    given = torch.tensor([reply.ids[: -len(reply.logits)]], device=peer.device)
    options = {"attention_mask": torch.ones_like(given), "do_sample": False}
    made = peer.generate(given, max_new_tokens=NEW, **options)
    return len(made[0].tolist()) - given.shape[1]


generate()  # A whole answer, since its attention may prepare for each new length.
theirs = rate(generate, 1)
reading = rate(lambda: len(answer(long_prompt, args.model, 1).ids) - 1, 5)
writing = rate(lambda: len(answer(args.prompt, args.model, NEW).logits), 5)
print(f"Our kernels read the long prompt at {reading:,.0f} tokens a second")
print(f"peer: transformers, not compiled, {theirs:,.0f} tokens a second")
print(f"best: {writing:,.0f} tokens a second")

# %%
# Use it in your program
# ----------------------
# Once it is imported, try ``print(answer("Why is the sky blue?").text)``.
#
# .. kernel-module::
#
# The mistake to avoid
# --------------------
# Don't trust a model because it loads and writes sentences. Leave out ``paired``, and
# every shape still fits, nothing raises, and the model still answers in English, only
# worse. Compare logits with the library that the files were made for.
#
# Next, :doc:`quantized_matvec` leaves a model fewer bytes to read.
