# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "matplotlib"]
#
# [tool.cuda-core-docs]
# topics = ["textures", "images"]
# figures = ["A coarse grey grid of numbers, and the same grid smoothed and coloured."]
# ///
"""
Read a buffer as a texture
==========================

A :doc:`texture <textures>` can sit directly on a :class:`~cuda.core.Buffer`, so data
that a kernel has just written needs no copy into an opaque array. You will smooth a
coarse grid through a 2-D texture, and colour it through a 1-D one.
"""

# %%
# Two kernels
# -----------
# The first writes a grid with ordinary stores. The second reads it between the grid
# points, and looks the value up in a palette.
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
from cuda.core.texture import ResourceDescriptor, TextureObjectOptions

source = r"""
extern "C" __global__ void simulate(char* grid, int pitch)
{
    int x = threadIdx.x, y = blockIdx.x;
    float* row = (float*)(grid + y * pitch);
    row[x] = 0.5f + 0.5f * sinf(0.7f * x) * cosf(0.6f * y);
}

extern "C" __global__
void paint(float4* out, cudaTextureObject_t grid, cudaTextureObject_t palette, int zoom)
{
    int x = threadIdx.x, y = blockIdx.x;
    float value = tex2D<float>(grid, (x + 0.5f) / zoom, (y + 0.5f) / zoom);
    out[y * blockDim.x + x] = tex1Dfetch<float4>(palette, __float2int_rn(255 * value));
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
module = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile(
    "cubin"
)
pinned = LegacyPinnedMemoryResource()

# %%
# A 2-D texture needs padded rows
# -------------------------------
# The distance in bytes from one row to the next is the *pitch*. The texture hardware
# needs it to be a multiple of a number that depends on the GPU, so round it up.
height, width, zoom = 9, 13, 20
alignment = device.properties.texture_pitch_alignment
pitch = (4 * width + alignment - 1) // alignment * alignment
grid = device.allocate(pitch * height, stream=stream)

layout = ResourceDescriptor.from_pitch2d(
    grid,
    format="float32",
    num_channels=1,
    width=width,
    height=height,
    pitch_bytes=pitch,
)
stream.sync()  # Making a texture is not stream-ordered, so the memory must exist.
smooth = device.create_texture_object(
    resource=layout, options=TextureObjectOptions(filter_mode="linear")
)
print(f"{layout.kind}: {layout.width} x {layout.height} of {layout.format}", end=", ")
print(f"rows of {4 * width} bytes padded to {layout.pitch_bytes}")

# %%
# A 1-D texture converts as it reads
# ----------------------------------
# A *linear* resource is a plain list, read by whole index with no filtering. It can
# still convert: the palette holds four bytes for each colour, and ``normalized_float``
# delivers them as four floats from 0 to 1.
colours = plt.colormaps["viridis"](np.arange(256), bytes=True)
staging = pinned.allocate(colours.nbytes)
np.from_dlpack(staging).view(np.uint8)[:] = colours.ravel()
table = staging.copy_to(device.allocate(staging.size, stream=stream), stream=stream)
stream.sync()

palette = device.create_texture_object(
    resource=ResourceDescriptor.from_linear(table, format="uint8", num_channels=4),
    options=TextureObjectOptions(read_mode="normalized_float"),
)
entries = palette.resource
print(f"{entries.kind}: {entries.size_bytes} bytes", end=", ")
print(f"{entries.num_channels} channels of {entries.format}")
assert entries.source is table

# %%
# Write, then sample
# ------------------
# Both textures were made before the grid had any values. They are views, so they see
# whatever an earlier kernel left there.
output = pinned.allocate(16 * height * zoom * width * zoom)
config = LaunchConfig(grid=height, block=width)
launch(stream, config, module.get_kernel("simulate"), grid, np.int32(pitch))

config = LaunchConfig(grid=height * zoom, block=width * zoom)
handles = np.uint64(smooth.handle), np.uint64(palette.handle)
launch(stream, config, module.get_kernel("paint"), output, *handles, np.int32(zoom))
stream.sync()
picture = np.from_dlpack(output).view(np.float32).reshape(height * zoom, -1, 4)

for resource in (smooth, palette, grid, table):
    resource.close()

# %%
# The grid is a product of two waves, so NumPy can interpolate each on its own.
waves = np.cos(0.6 * np.arange(height)), np.sin(0.7 * np.arange(width))
fine = [
    np.interp(
        (np.arange(len(wave) * zoom) + 0.5) / zoom, np.arange(len(wave)) + 0.5, wave
    )
    for wave in waves
]
expected = colours[np.rint(255 * (0.5 + 0.5 * np.outer(*fine))).astype(int)] / 255
np.testing.assert_allclose(picture, expected, atol=0.03)

figure, axes = plt.subplots(1, 2, figsize=(7, 2.7), layout="constrained")
axes[0].imshow(np.outer(*waves), cmap="gray")
axes[0].set(title="the grid", xticks=[], yticks=[])
axes[1].imshow(picture)
axes[1].set(title="through both textures", xticks=[], yticks=[])
plt.show()

# %%
# The mistake to avoid
# --------------------
# Don't write a buffer and read it through a texture in the *same* kernel. The texture
# cache doesn't see those writes, so the read may be stale. Use two kernels, as here.
#
# :doc:`textures` shows every filter and address mode.
