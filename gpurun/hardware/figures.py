"""The sizes that libraries ask a GPU for, from the makers' data sheets and programming guides."""

from gpurun.hardware import architectures, products
from gpurun.hardware.architectures import Architecture
from gpurun.hardware.machine import Gpu
from gpurun.hardware.products import Product

_KB, _MB = 2**10, 2**20
# By architecture: the shared memory in KB that a block can opt in to, and resident threads for each multiprocessor.
_ARCHITECTURES = {
    70: (96, 2048),
    72: (96, 2048),
    75: (64, 1024),
    80: (163, 2048),
    86: (99, 1536),
    87: (163, 1536),
    89: (99, 1536),
    90: (227, 2048),
    100: (227, 2048),
    103: (227, 2048),
    110: (227, 1536),
    120: (99, 1536),
    121: (99, 1536),
}
_GUESSES = {
    "memory": 80 * 10**9,
    "nvml_memory": 80 * 10**9,
    "multiprocessors": 128,
    "l2_cache": 50 * _MB,
    "shared_memory_per_block": 99 * _KB,
    "shared_memory_to_opt_in_to": 99 * _KB,  # which torch for ROCm may lack
    "shared_memory_by_default": 48 * _KB,
    "registers": 65536,
    "shared_memory_per_multiprocessor": 100 * _KB,
    "threads_per_multiprocessor": 1536,
}
_INTEGRATED = (53, 62, 72, 87, 101, 110, 121)
_KEPT_BY_THE_DRIVER = 512  # MiB, where CUDA's own figure is not known. On the GPUs where it is, this is within 512


def of(gpu: Gpu) -> tuple[dict[str, int], list[str]]:
    """Every figure, and the names of those that are only guesses. The GPU's name may be one."""
    product = None if gpu.mig else products.named_in(gpu.name)
    known, guesses = _of_amd(gpu.architecture) if gpu.gfx else _of_nvidia(gpu.sm), dict(_GUESSES)
    known["major"], known["minor"] = gpu.architecture.capability
    if gpu.gfx:
        guesses["shared_memory_to_opt_in_to"] = known.get("shared_memory_per_block", 64 * _KB)
    if product:
        known |= {"multiprocessors": product.multiprocessors} if product.multiprocessors else {}
        known |= {"l2_cache": product.l2_mb * _MB} if product.l2_mb else {}
    if gpu.memory_gb:
        mib, cuda_mib = _mib(gpu.memory_gb, product)
        if gpu.gfx and gpu.uuid:  # ROCm's runtime has given torch's own figure
            cuda_mib = mib
        memory = {"nvml_memory": mib * _MB, "memory": (cuda_mib or mib - _KEPT_BY_THE_DRIVER) * _MB}
        is_nominal = gpu.gfx and not cuda_mib
        (guesses if is_nominal else known).update(memory)
    is_named = gpu.uuid or (product and product.device_name)
    return guesses | known, [name for name in _GUESSES if name not in known] + ["name"] * (not is_named)


def _of_nvidia(sm: int) -> dict[str, int]:
    known = {"is_integrated": int(sm in _INTEGRATED), "warp_size": 32}
    known |= {"shared_memory_by_default": 48 * _KB, "registers": 65536}
    if sm in _ARCHITECTURES:
        shared, known["threads_per_multiprocessor"] = _ARCHITECTURES[sm]
        known["shared_memory_per_block"] = known["shared_memory_to_opt_in_to"] = shared * _KB
        known["shared_memory_per_multiprocessor"] = (shared + (sm >= 80)) * _KB  # CUDA keeps 1 KB of each block
    return known


def _of_amd(architecture: Architecture) -> dict[str, int]:
    known = {"is_integrated": 0, "warp_size": 64 if architecture.is_instinct else 32}
    if architecture in architectures.GFX:
        shared = 160 if architecture.name == "gfx950" else 64
        known["shared_memory_per_block"] = known["shared_memory_by_default"] = shared * _KB
        known["is_integrated"] = int(architecture.capability == (11, 5))
        known |= {"threads_per_multiprocessor": 2048} if architecture.is_instinct else {}
    return known


def _mib(memory_gb: float, product: Product | None) -> tuple[int, int | None]:
    """As the driver reports them, and as torch does where that is known."""
    if product and product.mib and product.memory_gb == memory_gb:
        return product.mib, product.cuda_mib
    return int((memory_gb - 0.05) * 10**9 / _MB), None  # the least that rounds to it
