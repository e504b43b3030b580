"""Random generators in a fork. One that nobody seeded gets a seed of its own, and any other goes on where it was."""

import functools
import gc
import random
import sys
import weakref
from collections.abc import Callable
from typing import Any

from ..patches import imports, patching

_python_is_seeded = False
_unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()
_entropies: set[int] = set()  # that NumPy has drawn from the system
_torch_seed: int | None = None  # that torch chose for itself


def watch() -> None:
    for name in ("seed", "setstate"):
        patching.wrap(f"random:{name}", _note_the_modules_seed)
        patching.wrap(f"random:Random.{name}", _note_seed)
    imports.when_imported("numpy.random", _watch_numpy)
    imports.when_imported("torch", _watch_torch)


def _is_a_seed(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return next(iter((*args, *kwargs.values())), None) is not None


def _note_the_modules_seed(real: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    global _python_is_seeded
    _python_is_seeded = _is_a_seed(args, kwargs)
    real(*args, **kwargs)


def _note_seed(real: Callable[..., None], generator: random.Random, /, *args: Any, **kwargs: Any) -> None:
    if type(generator) is random.Random:
        (_unseeded.discard if _is_a_seed(args, kwargs) else _unseeded.add)(generator)
    real(generator, *args, **kwargs)


def _watch_numpy(module: Any) -> None:
    own = _entropy_of(module.mtrand._rand._bit_generator)
    _entropies.update(filter(None, [own]))

    def draw(real: Callable[[int], int], bits: int) -> int:
        _entropies.add(entropy := real(bits))
        return entropy

    def set_state(real: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        _entropies.discard(own or 0)
        real(*args, **kwargs)

    patching.wrap("numpy.random.bit_generator:randbits", draw)
    patching.wrap("numpy.random:set_state", set_state)


def _entropy_of(bit_generator: Any) -> int | None:
    """`numpy.random.seed` takes it away."""
    entropy = getattr(bit_generator._seed_seq, "entropy", None)
    return entropy if type(entropy) is int else None


def _watch_torch(torch: Any) -> None:
    global _torch_seed
    _torch_seed = torch.default_generator.initial_seed() if hasattr(torch, "default_generator") else None


@functools.cache
def _unseeded_by_numpy() -> list[Any]:
    if not (numpy := sys.modules.get("numpy.random")):
        return []
    # Looking through all objects takes long, and most suites have only NumPy's own.
    own = numpy.mtrand._rand._bit_generator
    others = gc.get_objects() if _entropies - {_entropy_of(own)} else [own]
    return [one for one in others if issubclass(type(one), numpy.BitGenerator) and _entropy_of(one) in _entropies]


def before_fork() -> Callable[[], None]:
    """Returns what the child is to call."""
    state, of_numpy = random.getstate() if _python_is_seeded else None, _unseeded_by_numpy()

    def in_the_child() -> None:
        _unseeded_by_numpy.cache_clear()
        if state:  # Python has reseeded it
            random.setstate(state)
        for generator in list(_unseeded):
            generator.seed()
        for bit_generator in of_numpy:
            bit_generator.state = type(bit_generator)().state
        if (
            _torch_seed is not None
            and (of_torch := sys.modules["torch"].default_generator).initial_seed() == _torch_seed
        ):
            of_torch.seed()
            _watch_torch(sys.modules["torch"])

    return in_the_child
