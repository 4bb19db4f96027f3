"""Machine code on disk: what was built with the package, and what earlier processes compiled.

Numba's own cache does not serve. It goes by a source file's time, which installing changes, and by
the exact processor, and it imports the whole compiler, and SciPy, before it loads anything.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import uuid
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from streameval.kernels import code_keys

PREBUILT = Path(__file__).with_name("prebuilt")
"""The folder that the package's build fills."""

used: set[Path] = set()
"""The files that this process has loaded or saved. The build collects them."""

_CHECKSUM_BYTES = hashlib.sha256().digest_size

_OTHER_INTERFACE = (AttributeError, TypeError, ValueError)
"""What a Numba with other private methods would raise. Each process then compiles."""


def load(variant: str) -> Any:
    """Return a variant's compile result, or None if no sound file has it for this processor."""
    folders = [*_cache_folders(), PREBUILT]
    for processor in code_keys.usable_processors():
        name = _file_name(variant, processor)
        for folder in folders:
            try:
                content = (folder / name).read_bytes()
            except OSError:
                continue
            checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _checksum(name, pickled):
                with contextlib.suppress(*_OTHER_INTERFACE):
                    compiled = _linked(pickled)
                    used.add(folder / name)
                    return compiled
    return None


def save(variant: str, compiled: Any) -> None:
    """Store a variant's compile result in the first cache folder that can be written to, if any."""
    if compiled.library.has_dynamic_globals:  # The code has addresses of this process in it.
        return
    try:
        # The other parts serve Python objects in compiled code, which kernels never have.
        library, description, environment, signature, *_ = compiled._reduce()
    except _OTHER_INTERFACE:
        return
    pickled = serialize.dumps((library, description, environment, signature))
    name = _file_name(variant, code_keys.own_processor())
    for folder in _cache_folders():
        with contextlib.suppress(OSError):
            _write(folder / name, _checksum(name, pickled) + pickled)
            used.add(folder / name)
            return


def _linked(pickled: bytes) -> Any:
    """Return the compile result that `save` pickled, with its code ready to call."""
    with global_compiler_lock:
        context = cpu_target.target_context
        rtsys.initialize(context)
        return CompileResult._rebuild(
            context,
            *pickle.loads(pickled),
            objectmode=False,
            lifted=(),
            typeann="",
            reload_init=(),
            referenced_envs=(),
        )


def _cache_folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "streameval")]
    return [PREBUILT.with_name("__pycache__"), Path(user_cache_dir("streameval", appauthor=False))]


def _file_name(variant: str, processor: code_keys.Processor) -> str:
    return f"{variant}_{code_keys.of_processor(processor)}.kernel"


def _checksum(name: str, pickled: bytes) -> bytes:
    """Return what tells a whole file under its own name from any other."""
    return hashlib.sha256(name.encode() + pickled).digest()


def _write(path: Path, content: bytes) -> None:
    """Write a file that other processes see whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
