"""torch.cuda. Tensors made on the device before a test's body go to `meta` instead."""

from __future__ import annotations

from typing import Any

from ..device import Answers, SimulatedGpu, SimulatedMachine, use_device


def adapt(torch: Any, profile: SimulatedMachine) -> None:
    def gpu(device: Any = None) -> SimulatedGpu:
        device = torch.device(device) if isinstance(device, str) else device
        return profile.gpu(getattr(device, "index", device))

    def properties(device: Any = None) -> Answers:
        one = gpu(device)
        return Answers(name=one.name, major=one.major, minor=one.minor, total_memory=one.memory, warp_size=32)

    def set_device(device: Any) -> None:
        profile.current = gpu(device).ordinal

    def enter(context: Any) -> None:
        context.prev_idx = profile.current
        set_device(context.idx if context.idx >= 0 else None)

    queries = {"is_available": lambda: True, "device_count": lambda: len(profile.gpus)}
    vars(torch.cuda).update(
        queries,
        current_device=lambda: profile.current,
        set_device=set_device,
        get_device_capability=lambda device=None: gpu(device).capability,
        get_device_name=lambda device=None: gpu(device).name,
        get_device_properties=properties,
        is_bf16_supported=lambda including_emulation=True: including_emulation or gpu().major >= 8,
        mem_get_info=lambda device=None: (gpu(device).memory,) * 2,
        synchronize=lambda device=None: None,
        _lazy_init=use_device,
    )
    torch.cuda.device.__enter__ = enter
    torch.cuda.device.__exit__ = lambda context, *error: set_device(context.prev_idx)
    if hasattr(torch, "accelerator"):
        vars(torch.accelerator).update(queries, current_accelerator=lambda check_available=False: torch.device("cuda"))
    torch.backends.cuda.is_built = lambda: True
    torch.version.cuda = torch.version.cuda or profile.cuda
    _redirect_tensors(torch, profile)


def _redirect_tensors(torch: Any, profile: SimulatedMachine) -> None:
    tensor = torch.Tensor
    disguise = {tensor.is_cuda.__get__: True, tensor.device.__get__: torch.device("cuda", 0)}
    redirected = False

    def to_meta() -> str:
        nonlocal redirected
        redirected = True
        return use_device() if profile.in_body else "meta"

    def is_cuda(device: object) -> bool:
        return type(device) is int or (isinstance(device, (str, torch.device)) and str(device).startswith("cuda"))

    def dispatch(self: object, function: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is tensor.cuda:
            return args[0].to(to_meta())
        if is_cuda(kwargs.get("device")) and function is not torch.device:
            kwargs = {**kwargs, "device": to_meta()}
        elif function is tensor.to and args[1:] and is_cuda(args[1]):
            args = (args[0], to_meta(), *args[2:])
        elif redirected and getattr(function, "__name__", "") == "__get__" and function in disguise and args[0].is_meta:
            return disguise[function]  # a guard may ask a tensor where it is
        return function(*args, **kwargs)

    type("Redirect", (torch.overrides.TorchFunctionMode,), {"__torch_function__": dispatch})().__enter__()
