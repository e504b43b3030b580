"""The sizes that libraries ask a GPU for, from NVIDIA's data sheets and the CUDA programming guide."""

from gpurun.hardware import architectures
from gpurun.hardware.machine import Gpu

_KB, _MB = 2**10, 2**20
# By product: multiprocessors, and L2 cache in MB. Where there are several models, that of the SXM one.
_PRODUCTS: dict[str, tuple[int, int | None]] = {
    "V100": (80, 6),
    "T4": (40, 4),
    "A30": (56, 24),
    "A100": (108, 40),
    "A10": (72, 6),
    "A10G": (80, 6),
    "L4": (58, 48),
    "L40S": (142, 96),
    "RTX 4090": (128, 72),
    "H100": (132, 50),
    "H200": (132, 60),
    "GH200": (132, 60),
    "B200": (148, None),
    "RTX 5090": (170, 96),
    "RTX PRO 6000": (188, 128),
    "GB10": (48, None),
}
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
    "multiprocessors": 128,
    "l2_cache": 50 * _MB,
    "shared_memory_per_block": 99 * _KB,
    "shared_memory_per_multiprocessor": 100 * _KB,
    "threads_per_multiprocessor": 1536,
}
_OTHER_MODELS = ("pcie", "nvl", "laptop")


def of(gpu: Gpu) -> tuple[dict[str, int], list[str]]:
    """Every figure, and the names of those that are only guesses."""
    known = {"memory": int(gpu.memory_gb * 10**9)} if gpu.memory_gb else {}
    if gpu.sm in _ARCHITECTURES:
        shared, known["threads_per_multiprocessor"] = _ARCHITECTURES[gpu.sm]
        known["shared_memory_per_block"] = shared * _KB
        known["shared_memory_per_multiprocessor"] = (shared + (gpu.sm >= 80)) * _KB  # CUDA keeps 1 KB of each block
    product = next((one.name for one in architectures.PRODUCTS if one.is_named(gpu.name)), None)
    if product in _PRODUCTS and not gpu.mig and not any(word in gpu.name.lower() for word in _OTHER_MODELS):
        known["multiprocessors"], cache = _PRODUCTS[product]
        known |= {"l2_cache": cache * _MB} if cache else {}
    return _GUESSES | known, [name for name in _GUESSES if name not in known]
