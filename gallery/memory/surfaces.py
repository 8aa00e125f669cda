# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1", "numpy>=2.3", "matplotlib"]
#
# [tool.cuda-core-docs]
# topics = ["textures", "images"]
# figures = ["An arrow that points right, and the same image turned to point up."]
# ///
"""
Write an image through a surface
================================

A :doc:`texture <textures>` is read-only. A *surface* lets a kernel both read and write
the :class:`~cuda.core.texture.OpaqueArray` that holds an image, one whole pixel at a
time. You will upload a colour image, copy it into a second array while turning it a
quarter turn, and bring it back.
"""

# %%
# A kernel that reads one surface and writes another
# --------------------------------------------------
# There is no filtering and no conversion. Note that ``x`` is given in *bytes*, and
# ``y`` in rows.
import matplotlib.pyplot as plt
import numpy as np
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch
from cuda.core.texture import OpaqueArray, OpaqueArrayOptions, ResourceDescriptor

source = r"""
extern "C" __global__
void turn(cudaSurfaceObject_t to, cudaSurfaceObject_t from, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    uchar4 pixel = surf2Dread<uchar4>(from, x * sizeof(uchar4), y);
    surf2Dwrite(pixel, to, y * sizeof(uchar4), width - 1 - x);
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
options = ProgramOptions(arch=f"sm_{device.arch}")
turn = Program(source, "c++", options).compile("cubin").get_kernel("turn")

# %%
# Draw an arrow
# -------------
# An array has 1, 2 or 4 channels, never 3, so a colour image needs its alpha channel.
height, width = 151, 250
y, x = np.mgrid[:height, :width]
shaft = (abs(y - 75) < 18) & (x > 25) & (x < 160)
head = (x >= 150) & (abs(y - 75) < 0.7 * (230 - x))
image = plt.colormaps["plasma"](x / width, bytes=True)
image[shaft | head] = 255

# %%
# Make arrays that can be written
# -------------------------------
# An array must be created with ``is_surface_load_store`` before a surface can be put on
# it.


def writable_array(width: int, height: int) -> OpaqueArray:
    return device.create_opaque_array(
        OpaqueArrayOptions(
            shape=(width, height),
            format="uint8",
            num_channels=4,
            is_surface_load_store=True,
        )
    )


wide, tall = writable_array(width, height), writable_array(height, width)
reader = device.create_surface_object(
    resource=ResourceDescriptor.from_opaque_array(wide)
)
writer = device.create_surface_object(
    resource=ResourceDescriptor.from_opaque_array(tall)
)
for name, surface in [("from", reader), ("to", writer)]:
    array = surface.resource.source
    assert array.is_surface_load_store and array.device == surface.device == device
    print(f"{name:<4} {array.shape}, {array.element_bytes} bytes for each pixel")

# %%
# Copy in, turn, copy out
# -----------------------
# An opaque array copies straight from and to NumPy. A surface goes to the kernel as its
# 64-bit handle.
wide.copy_from(image, stream=stream)
config = LaunchConfig(grid=((width + 15) // 16, (height + 15) // 16), block=(16, 16))
handles = np.uint64(writer.handle), np.uint64(reader.handle)
launch(stream, config, turn, *handles, np.int32(width), np.int32(height))
turned = tall.copy_to(np.empty((width, height, 4), np.uint8), stream=stream)
stream.sync()

np.testing.assert_array_equal(turned, np.rot90(image))
print("every pixel matches np.rot90")

figure, axes = plt.subplots(
    1, 2, figsize=(7, 3.5), width_ratios=[width, height], layout="constrained"
)
for ax, picture in zip(axes, (image, turned), strict=True):
    ax.imshow(picture)
    ax.set(xlabel="x (pixels)", ylabel="y (pixels)")
plt.show()

# %%
# Clean up
# --------
# A surface keeps its array's memory alive, so the order doesn't matter. But closing is
# not stream-ordered, and a handle is only a number that keeps nothing alive. Sync
# first.
for resource in (wide, tall, reader, writer):
    resource.close()
    assert resource.is_closed

# %%
# The mistake to avoid
# --------------------
# Forget ``* sizeof(uchar4)`` and the kernel faults, because ``x`` is then not on a
# pixel's boundary. So does a read or write outside the image: a surface has no address
# modes, though you can pass ``cudaBoundaryModeZero`` or ``cudaBoundaryModeClamp`` as a
# last argument.
#
# :doc:`mipmaps` uses surfaces to build an image's smaller versions.
