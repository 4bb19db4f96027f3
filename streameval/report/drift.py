"""A report's drift, in a sentence."""

from __future__ import annotations

from collections.abc import Iterator
from math import isnan
from typing import Any

from streameval.metrics.gates import FEW_ROWS
from streameval.words import counted, key_text, start_text

_WORDS = {"label_psi": "PSI of labels", "score_psi": "PSI of scores", "score_ks": "KS distance"}


def sentences(drift: dict[str, Any] | None) -> Iterator[str]:
    """Yield a sentence on the newest closed window, unless it is itself in the reference."""
    if not drift or drift["newest"]["in_reference"] or not _measures(drift["newest"]):
        return
    newest = drift["newest"]
    text = (
        f"Drift at {start_text(newest['window'])}, against "
        f"{counted(newest['reference_windows'], 'reference window')} from "
        f"{start_text(drift['reference']['since'])}: {_measures(newest)}."
    )
    groups = [
        group
        for group in drift.get("groups", ())
        if group["rows"] >= FEW_ROWS and not group["in_reference"] and _measures(group)
    ]
    if len(groups) > 1:
        most = max(groups, key=greatest_psi)
        text += f" It is greatest in {key_text(most['group'])}: {_measures(most)}."
    yield text


def greatest_psi(record: dict[str, Any]) -> float:
    """Return the greater of a window's two indices, or 0 if neither is defined."""
    return max(filter(_is_defined, (record["label_psi"], record["score_psi"])), default=0.0)


def _measures(record: dict[str, Any]) -> str:
    defined = [name for name in _WORDS if _is_defined(record[name])]
    return ", ".join(f"{_WORDS[name]} {record[name]:.3f}" for name in defined)


def _is_defined(value: float | None) -> bool:
    return value is not None and not isnan(value)
