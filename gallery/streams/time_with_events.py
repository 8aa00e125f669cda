# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "matplotlib"]
#
# [tool.cuda-core-docs]
# measures-time = true
# topics = ["events", "timing"]
# figures = [
#   """Measured time against the true length of a kernel, on logarithmic axes. \
#   Events and a clock with a sync follow the diagonal. A clock without a sync \
#   stays flat.""",
# ]
# ///
"""
Time a kernel with events
=========================

A launch returns before the kernel has run, so a Python clock around it measures the
wrong thing. You will time a kernel of known length in three ways, and see which to
trust.
"""

# %%
# A kernel of known length
# ------------------------
# This one watches the GPU's nanosecond clock until a given time has passed, so we know
# what a good measurement should say.
import time

import matplotlib.pyplot as plt
import numpy as np
from cuda.core import (
    Device,
    EventOptions,
    LaunchConfig,
    Program,
    ProgramOptions,
    launch,
)

source = r"""
__device__ long long now()
{
    long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

extern "C" __global__ void pause(int microseconds)
{
    long long end = now() + 1000LL * microseconds;
    while (now() < end) {}
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
options = ProgramOptions(arch=f"sm_{device.arch}")
pause = Program(source, "c++", options).compile("cubin").get_kernel("pause")
config = LaunchConfig(grid=1, block=1)

# The first launch also loads the kernel. Keep that out of the timings.
launch(stream, config, pause, np.int32(0))
stream.sync()

# %%
# Put an event on each side
# -------------------------
# An *event* is a marker in a stream. If it has timing enabled, the GPU notes the time
# when it reaches the marker. Once both events are done, subtracting them gives
# milliseconds. :attr:`Event.is_done <cuda.core.Event.is_done>` asks without waiting.
timed = EventOptions(timing_enabled=True)
start, end = device.create_event(timed), device.create_event(timed)

stream.record(start)
launch(stream, config, pause, np.int32(5000))
stream.record(end)
print(f"just after the launch: is_done={end.is_done}")
end.sync()
print(f"after end.sync():      is_done={end.is_done}")
print(f"a 5 ms kernel took {end - start:.3f} ms")

# %%
# Compare with Python's clock
# ---------------------------
# Events can be recorded again and again. One measurement is noisy, so take the median
# of several.


def measure(microseconds: int) -> tuple[float, float, float]:
    """Time one launch in three ways, all in microseconds."""
    began = time.perf_counter()
    stream.record(start)
    launch(stream, config, pause, np.int32(microseconds))
    stream.record(end)
    queued = time.perf_counter()
    end.sync()
    finished = time.perf_counter()
    return 1e6 * (queued - began), 1e6 * (finished - began), 1e3 * (end - start)


lengths = [1, 3, 10, 30, 100, 300, 1000, 3000]
medians = np.median([[measure(us) for _ in range(15)] for us in lengths], axis=1)

figure, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
ax.loglog(lengths, medians, "o-", label=["clock, no sync", "clock and sync", "events"])
ax.loglog(lengths, lengths, ":", color="gray", label="true length")
ax.set(xlabel="length of the kernel (µs)", ylabel="measured (µs)")
ax.legend()
plt.show()

# %%
# Without a sync, the clock shows only how long it takes to queue the work. The other
# two agree on long kernels. On short ones, both mostly measure overhead: time many
# launches between one pair of events, and divide.
#
# Wait without burning a CPU core
# -------------------------------
# :meth:`Event.sync <cuda.core.Event.sync>` normally spins, which wakes up fastest.
# With ``blocking_sync`` the thread sleeps instead.
for blocking in (False, True):
    launch(stream, config, pause, np.int32(100_000))
    event = stream.record(options=EventOptions(blocking_sync=blocking))
    began = time.thread_time()
    event.sync()
    used = 1e3 * (time.thread_time() - began)
    print(f"is_blocking_sync={event.is_blocking_sync}: {used:.1f} ms of CPU time")
    event.close()

# %%
# The mistakes to avoid
# ---------------------
# Events measure the time between two points in a stream, whether or not the GPU was
# working. If Python dawdles between them, that is counted too.
stream.record(start)
time.sleep(0.02)
stream.record(end)
end.sync()
print(f"no GPU work at all took {end - start:.1f} ms")

# %%
# And an event keeps no time unless you ask, because that makes it cheaper to wait for.
plain = stream.record()
plain.sync()
print(f"is_timing_enabled={plain.is_timing_enabled}")
try:
    plain - start
except RuntimeError as error:
    print(error)

# %%
# Such plain events are for putting streams in order: see :doc:`stream_dependencies`.
