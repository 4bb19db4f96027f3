"""What a cell's text means. Each rule looks at one cell, so no block boundary can matter."""

from __future__ import annotations

import ast
import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from streameval.inputs.vocabulary import Label

MAX_LABELS_IN_A_CELL = 100_000
FASTTEXT = "__label__"

# No leading zeros, so 007 stays text. A decimal comma takes two digits at most, unlike 1,000.
_NUMERIC_LABEL = re.compile(
    r"-?(0|[1-9][0-9]{0,18})(\.[0-9]{1,30}([eE][-+][0-9]{2})?|,[0-9]{1,2})?"
)
_NUMBER = re.compile(
    r"[-+]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE
)
_WHOLE = re.compile(r"[-+]?[0-9]{1,19}")
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_BARE_INDICATORS = re.compile(r"[01]([,;| ] ?[01]){2,}")
_NUMPY_SCALAR = re.compile(r"np\.\w{1,12}\(('[^']*'|[^()']*)\)")
_TRUTH = {"true": 1, "false": 0}
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,'"]+""")


def scalar(value: Any) -> Any:
    """`1`, `1.0` and `True` are the number 1, however they are written. An empty cell is None."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip())
        if value.startswith(' "') and text.endswith('"'):  # CSV with a space after each comma.
            text = text[1:-1].strip()
        if not _NUMERIC_LABEL.fullmatch(text):
            return _TRUTH.get(text.lower(), text or None)
        value = Decimal(text.replace(",", "."))
        if abs(value) >= 2**63:
            return text
    if isinstance(value, bool | float | Decimal):
        if value != value:
            return None
        return int(value) if -(2**63) < value < 2**63 and value == int(value) else float(value)
    return value


def labels_spelled(texts: Sequence[str]) -> list[Label]:
    """As numbers if all are whole numbers, else as text."""
    values = [scalar(text) for text in texts]
    return values if all(type(each) is int for each in values) else [text.strip() for text in texts]


def number(value: Any, may_be_large: bool = False) -> Any:
    """Text that is no number comes back as it is, for the accumulator to refuse."""
    if not isinstance(value, str):
        return value
    text = value.strip().replace("\N{MINUS SIGN}", "-")
    digits = text.removesuffix("%").rstrip()
    if may_be_large and _MAYBE_THOUSANDS.fullmatch(digits):
        return f"{text} (its comma may mark thousands or decimals)"
    if not _NUMBER.fullmatch(digits):
        return _TRUTH.get(text.lower(), text or None)
    return float(digits.replace(",", ".")) / (1 if digits == text else 100)


def exact_number(value: Any) -> Any:
    """Like `number`, but long whole numbers, such as ids and nanoseconds, keep every digit."""
    is_whole = isinstance(value, str) and _WHOLE.fullmatch(value.strip())
    return int(value) if is_whole else number(value)


def key(cell: Any) -> Any:
    """A fraction is a number only as Python would print it: 1.10 and 1.1 are different versions."""
    value = scalar(cell)
    is_other_spelling = (
        isinstance(cell, str) and isinstance(value, float) and repr(value) != cell.strip()
    )
    return cell.strip() if is_other_spelling else value


def fasttext_labels(text: str) -> list[str]:
    """Without the probabilities or the words beside them."""
    return [word for word in text.split() if word.startswith(FASTTEXT)]


def nested(text: str) -> Any:
    """A list or record that was printed into a cell, in its order. None if it is neither."""
    if text.lstrip().startswith(FASTTEXT):
        return fasttext_labels(text)
    for parse in (json.loads, ast.literal_eval) if "{" in text or "[" in text[1:] else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text.strip())
    return items(text) if text.lstrip()[:1] in ("[", "(") else None


def items(cell: Any, ids: bool = False) -> list[Any] | set[Any] | None:
    """A list as it is or as it prints, and joined text as a set. None if it is neither."""
    found: list[Any] | set[Any] | None
    if not isinstance(cell, str):
        found = (
            {cell} if isinstance(cell, int | float) else cell if isinstance(cell, list) else None
        )
    elif (text := cell.strip())[:1] in ("[", "(", "{") or text == "set()":
        found = _printed_list(text)
    elif text.startswith(FASTTEXT) and not re.search(f"[,;|] ?{FASTTEXT}", text):
        found = set(fasttext_labels(text))
    else:
        parts = [part.strip() for part in re.split(r"\|" if "|" in text else "[,;]", text)]
        found = None if _BARE_INDICATORS.fullmatch(text) and not ids else set(filter(None, parts))
    return None if found is None or len(found) > MAX_LABELS_IN_A_CELL else found


def _printed_list(text: str) -> list[Any] | set[Any] | None:
    """As JSON, Python or NumPy prints one."""
    if text == "set()":
        return set()
    if text[0] + text[-1] not in ("[]", "()", "{}") or "..." in text.split():
        return None
    found: list[Any] = []
    for token in _LIST_ITEM.findall(_NUMPY_SCALAR.sub(r"\1", text[1:-1])):
        if token[0] not in "'\"":
            numbers = [number(each) for each in token.split()]
            found += (
                [token.strip()]
                if any(isinstance(n, str) for n in numbers)
                else map(_whole, token.split(), numbers)
            )
            continue
        try:
            found.append(json.loads(token) if token[0] == '"' else ast.literal_eval(token))
        except (ValueError, SyntaxError):
            return None
    return set(found) if text[0] == "{" else found


def _whole(text: str, value: float) -> float:
    """Long ids must not pass through a float."""
    return int(text) if text.isdecimal() and len(text) < 19 else value
