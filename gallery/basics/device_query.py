# /// script
# requires-python = ">=3.11"
# dependencies = ["cuda-core[cu13]>=1.3.1"]
#
# [tool.cuda-core-docs]
# topics = ["monitoring", "kernels"]
# ///
"""
Ask what GPU you have
=====================

You will list the GPUs in a machine, and read the few numbers that shape every
kernel: how much runs at once, how large a launch can be, and how fast memory is.
"""

# %%
# List the devices
# ----------------
# A :class:`~cuda.core.Device` answers questions without being made current, so this
# takes no GPU memory. The *compute capability* is the hardware's generation. Compare it
# as a tuple; ``arch`` is the same number in the form that compilers want. Every GPU can
# reach its own memory; to reach another's, see :doc:`/gallery/system/peer_access`.
from cuda.core import Device

devices = Device.get_all_devices()
for device in devices:
    major, minor = device.compute_capability
    reachable = [other.device_id for other in devices if device.can_access_peer(other)]
    print(f"device {device.device_id}: {device.name}")
    print(f"  compute capability {major}.{minor}; compile for sm_{device.arch}")
    print(f"  can reach the memory of devices {reachable}")

# %%
# How much runs at once
# ---------------------
# ``Device()`` is the current device, or device 0 if there is none yet. Its work is done
# by *multiprocessors*. Each holds several blocks, and runs their threads in groups
# called *warps*. The threads keep their variables in its *registers*. A launch with
# fewer threads than the total below can't fill the GPU.
device = Device()
gpu = device.properties
resident = gpu.multiprocessor_count * gpu.max_threads_per_multiprocessor

print(f"{gpu.multiprocessor_count} multiprocessors at {gpu.clock_rate / 1e6:.2f} GHz")
print(f"each holds {gpu.max_blocks_per_multiprocessor} blocks", end=" ")
print(f"or {gpu.max_threads_per_multiprocessor:,} threads, in warps of {gpu.warp_size}")
print(f"each has {gpu.max_registers_per_multiprocessor:,} registers")
print(f"{resident:,} threads in all")
print(f"float is {gpu.single_to_double_precision_perf_ratio} times as fast as double")

# %%
# How large a launch can be
# -------------------------
# A block must respect the limit in each direction and the limit on its total. A grid
# can be far longer in x than in y or z, so put your longest axis there.
block = (gpu.max_block_dim_x, gpu.max_block_dim_y, gpu.max_block_dim_z)
grid = (gpu.max_grid_dim_x, gpu.max_grid_dim_y, gpu.max_grid_dim_z)
print(f"block: {block}")
print(f"  at most {gpu.max_threads_per_block:,} threads", end=" ")
print(f"and {gpu.max_registers_per_block:,} registers in total")
print(f"grid: {grid}")

# %%
# Memory, from near to far
# ------------------------
# *Shared* memory is on the chip and belongs to a block. *Constant* memory holds small
# read-only tables. Everything else is in *global* memory, behind a cache called *L2*
# that the whole GPU shares.
sizes = {
    "shared, for each block": gpu.max_shared_memory_per_block,
    "  if the kernel opts in": gpu.max_shared_memory_per_block_optin,
    "  plus, kept by the driver": gpu.reserved_shared_memory_per_block,
    "shared, for each multiprocessor": gpu.max_shared_memory_per_multiprocessor,
    "constant": gpu.total_constant_memory,
    "L2 cache": gpu.l2_cache_size,
}
for name, size in sizes.items():
    print(f"{name:32}{size // 1024:8,} KiB")

# %%
# The size of global memory is not among the properties. It comes from the management
# library, through :meth:`~cuda.core.Device.to_system_device`. Its peak speed follows
# from the bus, which moves data twice in each clock cycle. Most kernels are limited
# by this figure, so it is the one to compare them with.
total = device.to_system_device().memory_info.total
bytes_per_second = 2 * gpu.memory_clock_rate * 1000 * gpu.global_memory_bus_width / 8
print(f"global: {total / 2**30:.1f} GiB, at up to {bytes_per_second / 1e9:,.0f} GB/s")
print(f"errors corrected (ECC): {gpu.ecc_enabled}")

# %%
# The mistake to avoid
# --------------------
# A device's number means something only in this process. ``CUDA_VISIBLE_DEVICES``
# renumbers the devices, and ``nvidia-smi`` may order them differently. To name a GPU
# in a log or to another process, use its UUID or its PCI address, and look it up.
by_uuid = {each.uuid: each for each in devices}
by_address = {each.pci_bus_id: each for each in devices}
assert by_uuid[device.uuid] == by_address[device.pci_bus_id] == device
print(f"its UUID and its PCI address both lead to device {device.device_id}")

# %%
# Next, :doc:`device_features` checks for the things that not every GPU can do.
