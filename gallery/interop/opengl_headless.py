# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "cuda-core[cu13]>=1.3.1",
#     "numpy>=2.3",
#     "matplotlib",
#     "moderngl>=5.12",
# ]
#
# [tool.cuda-core-docs]
# time-limit = 15
# topics = ["interop", "images"]
# figures = [
#     "A plasma of smooth, swirling colours.",
# ]
# ///
"""
Draw into OpenGL without a display
==================================

You will let a kernel draw straight into an OpenGL buffer, and turn that into a
texture. The pixels stay on the GPU as they pass from CUDA to OpenGL. A program with a
window makes the same calls.
"""

# %%
# Get an OpenGL context
# ---------------------
# *EGL* gives you OpenGL with no window, on Linux. It needs the system's EGL and GL
# loader libraries (``libegl1`` and ``libgl1`` on Debian). OpenGL must run on the same
# GPU as CUDA.
import sys

import matplotlib.pyplot as plt
import moderngl
import numpy as np
from cuda.core import (
    Device,
    GraphicsResource,
    LaunchConfig,
    Program,
    ProgramOptions,
    launch,
)

try:
    gl = moderngl.create_context(standalone=True, backend="egl")
except Exception as error:  # moderngl raises no narrower type.
    print(f"This machine has no OpenGL through EGL: {error}")
    sys.exit(77)
if "NVIDIA" not in gl.info["GL_VENDOR"]:
    print(f"OpenGL runs on {gl.info['GL_RENDERER']}, not on an NVIDIA GPU.")
    sys.exit(77)
print("OpenGL runs on", gl.info["GL_RENDERER"])

# %%
# A plasma
# --------
# The kernel adds up a few waves, and turns the sum into a colour.
source = r"""
extern "C" __global__ void plasma(uchar4* pixels, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= width) return;
    float u = x / 40.0f, v = y / 40.0f;
    float wave = sinf(u + sinf(v)) + sinf(0.7f * v) + sinf(1.3f * hypotf(u - 7, v - 2));
    auto shade = [&](float phase) { return 128 + 110 * cosf(1.2f * wave + phase); };
    pixels[y * width + x] = make_uchar4(shade(0), shade(1), shade(2), 255);
}
"""

device = Device()
device.set_current()
options = ProgramOptions(arch=f"sm_{device.arch}")
plasma = Program(source, "c++", options).compile("cubin").get_kernel("plasma")
stream = device.create_stream()

# %%
# Register once, map for each frame
# ---------------------------------
# Registering a buffer with :class:`~cuda.core.GraphicsResource` is slow, so do it once.
# *Mapping* lends it to CUDA as a :class:`~cuda.core.Buffer`. Unmapping gives it back,
# and makes later OpenGL commands wait for your stream. ``write_discard`` says that the
# old contents don't matter.
width, height = 416, 224
gl_buffer = gl.buffer(reserve=4 * width * height, dynamic=True)
resource = GraphicsResource.from_gl_buffer(gl_buffer.glo, flags="write_discard")

pixels = resource.map(stream=stream)
print(f"mapped: {resource.is_mapped}, {pixels.size:,} B")
config = LaunchConfig(grid=((width + 127) // 128, height), block=128)
launch(stream, config, plasma, pixels, np.int32(width), np.int32(height))
resource.unmap(stream=stream)
print(f"mapped: {resource.is_mapped}")

# %%
# OpenGL copies the buffer into a texture, which is what a window would show. To check
# it, read the texture through OpenGL and compare its red channel with NumPy.
texture = gl.texture((width, height), components=4)
texture.write(gl_buffer)
picture = np.frombuffer(texture.read(), np.uint8).reshape(height, width, 4)

v, u = np.mgrid[:height, :width] / 40
wave = np.sin(u + np.sin(v)) + np.sin(0.7 * v) + np.sin(1.3 * np.hypot(u - 7, v - 2))
np.testing.assert_allclose(picture[..., 0], 128 + 110 * np.cos(1.2 * wave), atol=1.01)

fig, ax = plt.subplots(figsize=(5.6, 3.1), layout="constrained")
ax.imshow(picture, interpolation="nearest")
ax.set_axis_off()
plt.show()

# %%
# Close the CUDA side first, while the OpenGL objects and their context still exist.
stream.sync()
resource.close()
print("unregistered:", resource.is_closed)
gl.release()

# %%
# The mistake to avoid
# --------------------
# While a resource is mapped, OpenGL must not touch it. After you unmap it, CUDA must
# not: the next ``map`` may give another address. Writing
# ``with resource.map(stream=stream) as pixels:`` unmaps it for you.
#
# Share a buffer, as here, and never map the texture itself. ``map`` asks for plain
# memory, which a texture doesn't have, and trying it can hang the driver.
#
# :doc:`/gallery/applications/fluid_simulation` makes frames that you could show this
# way.
