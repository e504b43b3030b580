"""A script that prints the GPUs of ROCm's runtime. It initialises that, so it must have a process of its own."""

import ctypes
import json
import sys
from collections.abc import Callable
from typing import Any

_NO_DRIVER = 0x1008  # HSA_STATUS_ERROR_OUT_OF_RESOURCES, which it also gives where /dev/kfd may not be opened
_NAME, _DEVICE, _PRODUCT_NAME, _UUID, _MEMORY_AVAILABLE = 0, 17, 0xA009, 0xA011, 0xA015  # of an agent
_SEGMENT, _SIZE = 0, 2  # of a memory pool
_GPU, _GLOBAL = 1, 0
_Visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, ctypes.c_void_p)


def _describe(hsa: Any) -> list[dict[str, Any]]:
    if (status := hsa.hsa_init()) == _NO_DRIVER:
        return []
    if status:
        sys.exit(f"hsa_init gave error {status:#x}")

    def handles(iterate: Callable[..., int], *owner: ctypes.c_uint64) -> list[ctypes.c_uint64]:
        found: list[int] = []
        if error := iterate(*owner, _Visitor(lambda handle, _: found.append(handle) or 0), None):  # type: ignore[func-returns-value]
            sys.exit(f"listing the agents or their memory gave error {error:#x}")
        return list(map(ctypes.c_uint64, found))

    def ask(function: Callable[..., int], handle: ctypes.c_uint64, attribute: int, answer: Any) -> Any:
        """None for what an older runtime does not know."""
        return None if function(handle, attribute, ctypes.byref(answer)) else answer.value

    def text(agent: ctypes.c_uint64, attribute: int) -> str:
        return str((ask(hsa.hsa_agent_get_info, agent, attribute, ctypes.create_string_buffer(128)) or b"").decode())

    def gpu(agent: ctypes.c_uint64) -> dict[str, Any]:
        of_pool, pools = hsa.hsa_amd_memory_pool_get_info, handles(hsa.hsa_amd_agent_iterate_memory_pools, agent)
        pools = [pool for pool in pools if ask(of_pool, pool, _SEGMENT, ctypes.c_int()) == _GLOBAL]
        return {
            "gfx": text(agent, _NAME),
            "name": text(agent, _PRODUCT_NAME).strip(),
            "uuid": text(agent, _UUID),
            "memory": max((ask(of_pool, pool, _SIZE, ctypes.c_size_t()) or 0 for pool in pools), default=0),
            "free": ask(hsa.hsa_agent_get_info, agent, _MEMORY_AVAILABLE, ctypes.c_uint64()),
        }

    agents = handles(hsa.hsa_iterate_agents)
    return [gpu(agent) for agent in agents if ask(hsa.hsa_agent_get_info, agent, _DEVICE, ctypes.c_int()) == _GPU]


if __name__ == "__main__":
    print(json.dumps(_describe(ctypes.CDLL(sys.argv[1]))))
