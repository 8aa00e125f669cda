# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "matplotlib"]
#
# [tool.cuda-core-docs]
# measures-time = true
# topics = ["streams", "events"]
# figures = [
#   """A timeline of two streams. Step a runs first, b and c run side by side, and d \
#   starts when the longer of them ends.""",
# ]
# ///
"""
Make one stream wait for another
================================

Streams run independently until you tie them together. You will run four steps that
form a diamond, with the two middle ones side by side, and then see what one missing
wait does to the answer.
"""

# %%
# A step that takes a while
# -------------------------
# Each step adds two arrays. It reads them at once and writes the sum some milliseconds
# later, so that a wrong order is sure to show.
import matplotlib.pyplot as plt
import numpy as np
from cuda.core import (
    Buffer,
    Device,
    EventOptions,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    Stream,
    launch,
)

source = r"""
__device__ long long now()  // The GPU's clock, in nanoseconds.
{
    long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns) :: "memory");
    return ns;
}

extern "C" __global__ void slow_add(int* sum, int* x, int* y, int n, int ms)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int value = x[i] + y[i];
    for (long long end = now() + 1000000LL * ms; now() < end;) {}
    sum[i] = value;
}
"""

device = Device()
device.set_current()
options = ProgramOptions(arch=f"sm_{device.arch}")
slow_add = Program(source, "c++", options).compile("cubin").get_kernel("slow_add")

# %%
# Each step is wrapped in two timing events, only so that we can draw it later.
n = 1003
main, side = device.create_stream(), device.create_stream()
x, a, b, c, d = (device.allocate(4 * n, stream=main) for _ in range(5))
host = LegacyPinnedMemoryResource().allocate(4 * n)
result = np.from_dlpack(host).view(np.int32)
x.fill(np.int32(1), stream=main)

timed = EventOptions(timing_enabled=True)
config = LaunchConfig(grid=(n + 255) // 256, block=256)
spans = {}


def step(stream: Stream, name: str, *buffers: Buffer, ms: int) -> None:
    start = stream.record(options=timed)
    launch(stream, config, slow_add, *buffers, np.int32(n), np.int32(ms))
    spans[name] = (
        "main" if stream is main else "side",
        start,
        stream.record(options=timed),
    )


# %%
# Fork and join
# -------------
# To *fork*, record an :term:`event` in one stream and have another
# :meth:`~cuda.core.Stream.wait` for it. To *join*, wait the other way. Waiting for a
# stream is short for recording an event in it and waiting for that. The GPU does the
# waiting; Python carries on at once.


def diamond(*, join: bool) -> None:
    c.fill(0, stream=main)
    step(main, "a = x + x", a, x, x, ms=2)
    a_is_ready = main.record()
    step(main, "b = a + x", b, a, x, ms=2)

    side.wait(a_is_ready)  # Fork: waits for a, but not for b.
    step(side, "c = a + a", c, a, a, ms=4)

    if join:
        main.wait(side)
    step(main, "d = b + c", d, b, c, ms=2)
    d.copy_to(host, stream=main)
    device.sync()


diamond(join=True)  # The first run also loads the kernel.
diamond(join=True)
np.testing.assert_array_equal(result, 3 + 4)
print(f"with the join: d = {result[0]}")

# %%
# The main stream sits idle between ``b`` and ``d``. That gap is the join.
origin = spans["a = x + x"][1]
figure, ax = plt.subplots(figsize=(7, 2.2), layout="constrained")
for name, (row, start, end) in spans.items():
    bar = ax.barh(row, end - start, left=start - origin)
    ax.bar_label(bar, [name], label_type="center", color="white")
ax.set(xlabel="time (ms)", ylabel="stream")
ax.invert_yaxis()
plt.show()

# %%
# The mistake to avoid
# --------------------
# Leave out the join and nothing complains. ``d`` reads ``c`` before it is written.
diamond(join=False)
print(f"without the join: d = {result[0]}")

for buffer in (x, a, b, c, d):
    buffer.close(main)

# %%
# Order matters in Python too. A wait applies to what the event had recorded *when you
# called it*, so waiting first and recording afterwards waits for nothing.
#
# Freeing memory is also a step that needs its place in the order: see
# :doc:`/gallery/memory/buffer_lifetime`.
