"""Names for stored machine code, made of all that decides whether a process may run it."""

from __future__ import annotations

import hashlib
import inspect
import platform
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from llvmlite import binding as llvm

_X86_64_V2 = ("cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3")
_X86_64_V3 = (*_X86_64_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")

_NUMBA_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUG_NRT",
    "DEBUGINFO_DEFAULT",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)
_PACKAGE = "streameval.kernels."
_POLICY = "streameval.kernels.jit"

_sources: dict[str, tuple[ModuleSpec | None, str]] = {}


class Processor(NamedTuple):
    """What code is compiled for, as NUMBA_CPU_NAME and NUMBA_CPU_FEATURES would say it."""

    name: str
    features: str


def own_processor() -> Processor:
    """Return the processor that this process compiles for."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    return Processor(
        llvm.get_host_cpu_name() if name is None else name,
        numba.core.codegen.get_host_cpu_features() if features is None else features,
    )


def processor_level(features: str) -> Processor:
    """Return the widely shared processor to build for, on a machine with these features.

    A machine loads the code of its own level only, so an old build machine slows nobody down.
    """
    present = features.split(",")
    is_v3 = all(f"+{feature}" in present for feature in _X86_64_V3)
    return Processor("x86-64-v3" if is_v3 else "generic", "")


def usable_processors() -> list[Processor]:
    """Return the processors whose code this process may load, the best first."""
    own = own_processor()
    is_chosen = numba.config.CPU_NAME is not None or numba.config.CPU_FEATURES is not None
    return [own] if is_chosen else [own, processor_level(own.features)]


def of_processor(processor: Processor) -> str:
    """Return a digest of a processor."""
    return _digest(*processor)


def of_variant(loop: FunctionType, source_key: str, signature: tuple[Any, ...]) -> str:
    """Return a name for one variant of a loop, as this Python and this Numba compile it."""
    tools = (
        EXTENSION_SUFFIXES[0],  # It names Python's version and ABI, and the operating system.
        platform.machine(),
        numba.__version__,
        llvmlite.__version__,
        llvm.llvm_version_info,
    )
    settings = [getattr(numba.config, name, None) for name in _NUMBA_SETTINGS]
    digest = _digest(loop.__module__, loop.__qualname__, source_key, signature, tools, settings)
    return f"{loop.__module__.rpartition('.')[2]}_{loop.__name__}_{digest}"


def of_source(module_name: str) -> str:
    """Return a digest of a module of kernels, and of the code and constants that it imports.

    Call it while the module is imported: the files may be replaced while the process lives.
    """
    ingredients: list[Any] = []
    waiting, seen = [module_name], {module_name}
    while waiting:
        module = sys.modules[waiting.pop()]
        ingredients.append(_source(module))
        if module.__name__ == _POLICY:  # What it imports does not end up in machine code.
            continue
        for name, value in vars(module).items():
            if name.startswith("__"):
                continue
            if isinstance(value, np.ndarray | np.generic):  # Their repr follows print options.
                ingredients.append((name, value.dtype, value.shape, value.tobytes()))
            elif isinstance(value, int | float | str | bytes | tuple):
                ingredients.append((name, value))
            elif (home := _home(value)).startswith(_PACKAGE) and home not in seen:
                seen.add(home)
                waiting.append(home)
    return _digest(*ingredients)


def _home(value: Any) -> str:
    """Return the name of a module, or of the module that defines a function."""
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(value, "__module__", None) or ""


def _source(module: ModuleType) -> str:
    """Return a digest of a module's text, which is read again only if the module is reloaded."""
    spec, digest = _sources.get(module.__name__, (None, ""))
    if not digest or spec is not module.__spec__:
        digest = _digest(inspect.getsource(module))
        _sources[module.__name__] = module.__spec__, digest
    return digest


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
