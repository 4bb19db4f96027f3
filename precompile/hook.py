"""The Hatchling build hook, which adds compiled kernels to a wheel or an editable install."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PREBUILT = "streameval/kernels/prebuilt"

# Where pyarrow has no wheel, the package must still install. The jobs on files are then left out.
_HAS_PYARROW = " or ".join(
    f"platform_machine == '{machine}'" for machine in ("x86_64", "AMD64", "aarch64", "arm64")
)
_FOR_FILES = ("pyarrow>=17", "rich>=13", "prometheus-client>=0.20")


class PrecompileHook(BuildHookInterface):  # type: ignore[misc]
    """Runs `python -m precompile`, unless STREAMEVAL_PRECOMPILE is 0.

    The wheel keeps the tag py3-none-any, since it works wherever its machine code does not fit.
    """

    def dependencies(self) -> list[str]:
        if not _is_wanted():
            return []
        for_files = [f"{requirement}; {_HAS_PYARROW}" for requirement in _FOR_FILES]
        return [*self.metadata.core.dependencies, *for_files]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if not _is_wanted():
            return
        is_editable = version == "editable"
        folder = Path(self.root if is_editable else self._scratch.name, PREBUILT)
        command = [sys.executable, "-B", "-m", "precompile", str(folder)]
        if subprocess.run(command, cwd=self.root).returncode != 0:
            self.app.display_warning("Some kernels were not built, and will compile on first use.")
        if folder.is_dir() and not is_editable:
            build_data["force_include"][str(folder)] = PREBUILT

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _is_wanted() -> bool:
    return os.environ.get("STREAMEVAL_PRECOMPILE") != "0"
