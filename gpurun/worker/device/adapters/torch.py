"""torch.cuda, as on CUDA or on ROCm, whichever build is here. Tensors that are made on the device go to `meta`."""

import sys
from collections.abc import Callable
from typing import Any

from ...source import influences
from ...source.influences import Influence
from .. import host, unbuilt
from ..machine import GpuProperties, OnReading, Placeholder, SimulatedGpu, SimulatedMachine, answer, use_device

_FIGURES = {
    "name": "name",
    "warp_size": "warp_size",
    "regs_per_multiprocessor": "registers",
    "shared_memory_per_block": "shared_memory_by_default",
    "is_integrated": "is_integrated",
    "total_memory": "memory",
    "multi_processor_count": "multiprocessors",
    "shared_memory_per_block_optin": "shared_memory_to_opt_in_to",
    "shared_memory_per_multiprocessor": "shared_memory_per_multiprocessor",
    "max_threads_per_multi_processor": "threads_per_multiprocessor",
    "L2_cache_size": "l2_cache",
}
_ON_EVERY_GPU = {"max_threads_per_block": 1024, "is_multi_gpu_board": 0}
_CUDNN, _MIOPEN = 91900, 3005000  # for a CPU build, which has neither


def adapt(torch: Any, machine: SimulatedMachine) -> None:
    _answer_device_queries(torch, machine)
    _answer_as_a_gpu_build(torch, machine)
    _hide_other_back_ends(torch)
    _hand_out_placeholders(torch, machine)
    _redirect_tensors(torch, machine)
    unbuilt.stand_in_for_operators()
    host.stop_in_a_case("torch.distributed:init_process_group", machine)


def _answer_device_queries(torch: Any, machine: SimulatedMachine) -> None:
    is_for_rocm = bool(torch.version.hip)

    def gpu(device: Any = None) -> SimulatedGpu:
        device = torch.device(device) if isinstance(device, str) else device
        return machine.gpu(getattr(device, "index", device))

    def properties(device: Any = None) -> GpuProperties:
        one = gpu(device)
        own = {"uuid": one.uuid.removeprefix("GPU-"), "gcnArchName": OnReading(lambda: one.gcn_name)}
        return GpuProperties(one.later(**_FIGURES), major=one.major, minor=one.minor, **own, **_ON_EVERY_GPU)

    def architectures() -> list[str]:
        """Those that torch was built for, whatever the GPU."""
        if (built_for := vars(vars(torch)["_C"]).get("_cuda_getArchFlags")) and is_for_rocm == bool(machine.hip):
            influences.note(Influence("version", "reads the architectures of this host's torch"))
            return str(built_for()).split()
        influences.note(Influence("unsimulated", "reads the architectures of a build of torch that is not here"))
        return [gpu().gfx or f"sm_{gpu().major}{gpu().minor}"]

    def module(device: Any = None) -> Any:
        return torch.cuda if device is None else getattr(torch, torch.device(device).type)

    def set_device(device: Any) -> None:
        machine.current = gpu(device).ordinal

    def enter(context: Any) -> None:
        context.prev_idx = machine.current
        set_device(context.idx if context.idx >= 0 else None)

    common = {"is_available": lambda: True, "device_count": lambda: len(machine.gpus)}
    answer(
        torch.cuda,
        **common,
        current_device=lambda: machine.current,
        get_device_capability=lambda device=None: gpu(device).capability,
        get_device_name=lambda device=None: gpu(device).figure("name"),
        get_device_properties=properties,
        get_arch_list=architectures,
        is_bf16_supported=lambda including_emulation=True: including_emulation or gpu().major >= 8,
        is_tf32_supported=lambda: gpu().capability in ((9, 4), (9, 5)) if machine.hip else gpu().major >= 8,
        is_current_stream_capturing=lambda: False,
        mem_get_info=lambda device=None: (gpu(device).figure("memory"),) * 2,
    )
    answer(torch, get_device_module=module)
    # A function for each name, since torch._dynamo refuses to find one object under two.
    idle: dict[str, Any] = {
        name: lambda *_, **__: None for name in ("synchronize", "init", "manual_seed", "manual_seed_all")
    }
    idle |= {name: lambda *_, **__: None for name in ("set_rng_state", "set_rng_state_all")}
    idle["get_rng_state"] = lambda device=None: torch.get_rng_state()
    idle["get_rng_state_all"] = lambda: [torch.get_rng_state() for _ in machine.gpus]
    vars(torch.cuda).update(idle, set_device=set_device, _lazy_init=lambda: use_device())
    torch.cuda.device.__enter__ = enter
    torch.cuda.device.__exit__ = lambda context, *error: set_device(context.prev_idx)
    if hasattr(torch, "accelerator"):
        answer(torch.accelerator, **common, current_accelerator=lambda check_available=False: torch.device("cuda"))
        answer(torch.accelerator, current_device_index=lambda: machine.current)
        vars(torch.accelerator).update(synchronize=lambda *_: None, set_device_index=lambda n: set_device(n))


def _answer_as_a_gpu_build(torch: Any, machine: SimulatedMachine) -> None:
    """torch itself is told the truth, or it would go on to import what a CPU build lacks."""
    is_built, core = torch.backends.cuda.is_built(), vars(torch)["_C"]

    def for_others(owner: Any, name: str, value: object) -> None:
        real: Callable[..., Any] = getattr(owner, name, lambda *_: value)
        answer(owner, **{name: lambda *args: real(*args) if _is_torch(sys._getframe(2)) else value})

    for_others(torch.backends.cudnn, "is_available", True)
    for_others(torch.backends.cudnn, "is_acceptable", True)
    for_others(torch.backends.cudnn, "version", _MIOPEN if machine.hip else _CUDNN)
    for_others(torch.backends.cuda, "is_flash_attention_available", True)
    for_others(torch.distributed, "is_nccl_available", True)
    activities = {torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA}
    for_others(torch.profiler, "supported_activities", activities)
    answer(torch.backends.cuda, is_built=lambda: True)
    torch.version.cuda, torch.version.hip = None if machine.hip else torch.version.cuda or machine.cuda, machine.hip
    torch.version.rocm = machine.hip and ".".join([*machine.hip.split(".")[:2], "0"])
    torch.cuda.has_magma = torch.cuda.has_magma or not is_built

    def only_in_a_cuda_build(name: str) -> Callable[..., Any]:
        if name.startswith("_cuda_") and not _is_torch(sys._getframe(1)):
            return use_device
        raise AttributeError(f"module 'torch._C' has no attribute {name!r}")

    vars(core).setdefault("__getattr__", only_in_a_cuda_build)


def _is_torch(frame: Any) -> bool:
    module = frame.f_globals.get("__name__", "")
    return bool(module.startswith("torch.") and not module.startswith("torch.testing"))


def _hide_other_back_ends(torch: Any) -> None:
    """The profile has no other kind of device, whatever this host and this build have."""
    for back_end in (*map(vars(torch).get, ("xpu", "mps", "mtia", "npu", "hpu")), torch.backends.mps):
        if back_end is not None:
            answer(back_end, is_available=lambda: False, device_count=lambda: 0)
            back_end.manual_seed_all = lambda seed: None  # it would save a whole traceback, for later


def _hand_out_placeholders(torch: Any, machine: SimulatedMachine) -> None:
    """Libraries take a stream as they are imported, and use it only later."""
    for name in ("current_stream", "default_stream"):
        setattr(torch.cuda, name, lambda device=None: use_device() if machine.in_body else Placeholder())


def _redirect_tensors(torch: Any, machine: SimulatedMachine) -> None:
    tensor = torch.Tensor
    disguise = {tensor.is_cuda.__get__: True, tensor.device.__get__: torch.device("cuda", 0)}
    redirected = False

    def to_meta() -> str:
        nonlocal redirected
        redirected = True
        machine.allocated |= machine.in_body
        return "meta"

    def is_cuda(device: object) -> bool:
        return type(device) is int or (isinstance(device, (str, torch.device)) and str(device).startswith("cuda"))

    def dispatch(self: object, function: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("pin_memory"):  # which takes a driver
            kwargs = {**kwargs, "pin_memory": False}
        if function is tensor.pin_memory:
            return args[0]
        if function is tensor.cuda:
            return args[0].to(to_meta())
        if is_cuda(kwargs.get("device")) and function is not torch.device:
            kwargs = {**kwargs, "device": to_meta()}
        elif function is tensor.to and args[1:] and is_cuda(args[1]):
            args = (args[0], to_meta(), *args[2:])
        elif redirected and getattr(function, "__name__", "") == "__get__" and function in disguise and args[0].is_meta:
            return disguise[function]  # a guard may ask a tensor where it is
        elif redirected and function is tensor.data_ptr and args[0].is_meta:
            influences.note(Influence("unsimulated", "reads an address on the device"))
        return function(*args, **kwargs)

    type("Redirect", (torch.overrides.TorchFunctionMode,), {"__torch_function__": dispatch})().__enter__()
