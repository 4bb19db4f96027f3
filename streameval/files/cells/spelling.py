"""What a cell's text means. Each rule looks at one cell, so no block boundary can matter."""

from __future__ import annotations

import ast
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from string import ascii_lowercase
from typing import Any

from streameval.inputs.vocabulary import Label

MAX_LABELS_IN_A_CELL = 100_000
FASTTEXT = "__label__"

_INT64_LIMIT = 2**63
_INT64_DIGITS = 19

# No leading zeros, so 007 stays text. A decimal comma takes two digits at most, unlike 1,000.
# An exponent has a sign and two digits, as in R's 1e+05, so codes such as 1e5 and 3E-12 stay text.
_NUMERIC_LABEL = re.compile(
    r"-?(0|[1-9][0-9]{0,18})(\.[0-9]{1,30}([eE][-+][0-9]{2})?|,[0-9]{1,2})?"
    r"|-?[1-9][eE]\+[0-9]{2}"
)
_NUMBER = re.compile(
    r"[-+]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE
)
_WHOLE = re.compile(r"[-+]?[0-9]{1,19}")
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}(?P<mark>[,.\s])([0-9]{3}(?P=mark))*[0-9]{3}(?!(?P=mark))[.,][0-9]+"
)
"""With a mark between thousands and another before the decimals, a number has one meaning."""
_BARE_INDICATORS = re.compile(r"[01]([,;| ] ?[01]){2,}")
_TRUTH = {"true": 1, "false": 0}
_PLUS = re.compile(r"\+[0-9]")
_NUMBERS_APART = re.compile(r"[0-9]+(\s+[0-9]+)+")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
# As PyTorch, NumPy and TensorFlow print their values, with any shape, type or device after them.
_PRINTED_ARRAY = re.compile(
    r"\b(?:tensor|array|tf\.Tensor|np\.\w{1,12})"
    r"""\((\[[^()]*\]|'[^']*'|[^()\[\],']+)(?:,\s*\w+=(?:[^()]|\([^()]*\))*+)?\)"""
)
# As Python, R and Scala print their collections.
_PRINTED_CALL = re.compile(
    r"(?:frozenset|set|c|list|List|Vector|WrappedArray|ArraySeq)\((.*)\)"
    r"|(?:character|integer|numeric)\(0\)",
    re.DOTALL,
)
_NULLS = frozenset({"\\N", "<NA>", "#GETTING_DATA"})
_SPREADSHEET_ERROR = re.compile(r"#([¡¿]?[^\W\d_][\w/. ]{1,20}[!?]|[^\W\d_]/[^\W\d_])")
"""In capitals, this is an error in any language: #VALUE!, #WERT!, #¿NOMBRE?, #N/A or #N/D."""
_MARKERS = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nat", "null", "(null)", "none", "nil", "undefined"}
    | {"nan", "-nan", "+nan", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#qnan", "1.#ind", "-1.#ind"}
    | {"?", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
    | {".", *(f".{letter}" for letter in ascii_lowercase)}  # As SAS and Stata write them.
)
_ERROR_OR_HASHTAG = re.compile(r"#[^\W\d]{2,20}")
"""In capitals, this may be an error such as the German #NV."""
_BARE_NULLS = frozenset({"None", "null", "NULL", "NA"})
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,'"]+""")


def scalar(value: Any) -> Any:
    """Return a cell's value: 1 for `1`, `1.0` or `True`, None if it is empty, or else its text."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip())
        if value.startswith(' "') and text.endswith('"'):  # CSV with a space after each comma.
            text = text[1:-1].strip()
        if not _NUMERIC_LABEL.fullmatch(text):
            return _TRUTH.get(text.lower(), text or None)
        value = Decimal(text.replace(",", "."))
        if abs(value) >= _INT64_LIMIT:
            return text
    if isinstance(value, bool | float | Decimal):
        if value != value:
            return None
        is_whole = -_INT64_LIMIT < value < _INT64_LIMIT and value == int(value)
        return int(value) if is_whole else float(value)
    return value


def literal(value: Any) -> Any:
    """Return the label that a value spells: its `scalar`, but 1 for `+1` and `tensor(1)` too."""
    if isinstance(value, str):
        text = unwrapped(value.strip())
        text = text[1:] if _PLUS.match(text) else text.replace("\N{MINUS SIGN}", "-")
        if text != value.strip():
            whole = scalar(text.removesuffix("."))
            if type(whole) is int:
                return whole
            if text.startswith("'") and _PRINTED_ARRAY.fullmatch(value.strip()):
                return scalar(text[1:-1])
    return scalar(value)


def is_shown_as_written(text: str) -> bool:
    """Return whether text is a truth value or a number with a plus, which count as numbers."""
    if text.startswith("+"):
        return type(literal(text)) is int
    return text.lower() in _TRUTH


def is_null(cell: Any) -> bool:
    """Return whether a cell is `\\N`, pandas' `<NA>` or a spreadsheet's error: always missing."""
    if not isinstance(cell, str):
        return False
    text = cell.strip()
    if text in _NULLS:
        return True
    return "#" in text and text.isupper() and bool(_SPREADSHEET_ERROR.fullmatch(text))


def may_mean_missing(cell: Any) -> bool:
    """Return whether a cell is `NA` or the like, which is missing in place of a number or list."""
    if not isinstance(cell, str):
        return False
    text = cell.strip()
    if text.lower() in _MARKERS:
        return True
    return "#" in text and text.isupper() and bool(_ERROR_OR_HASHTAG.fullmatch(text))


def is_printed_collection(text: str) -> bool:
    """Return whether text is a list or a set in brackets, as a program prints one."""
    text = unwrapped(text.strip())
    return text[:1] in _BRACKETS or bool(_PRINTED_CALL.fullmatch(text))


def is_no_number(cell: Any) -> bool:
    """Return whether a cell's text says that a number or a time is missing."""
    return is_null(cell) or may_mean_missing(cell)


def unwrapped(text: str) -> str:
    """Return text with each printed tensor or array as its values: `tensor([1])` is `[1]`."""
    return _PRINTED_ARRAY.sub(r"\1", text) if ")" in text else text


def labels_spelled(texts: Sequence[str]) -> list[Label]:
    """Return the labels as numbers if all are whole numbers, or else as text."""
    values = [literal(text) for text in texts]
    if all(type(value) is int for value in values):
        return values
    return [text.strip() for text in texts]


def number(value: Any, may_be_large: bool = False) -> Any:
    """Return the number that text spells. Other text comes back, for the accumulator to refuse.

    Where it `may_be_large`, as a weight may, a comma can also mark thousands.
    """
    if not isinstance(value, str):
        return value
    text = value.strip().replace("\N{MINUS SIGN}", "-")
    # Weka puts a star before the probability of the class that it chose.
    digits = unwrapped(text).removeprefix("*").removesuffix("%").rstrip()
    if may_be_large and _MAYBE_THOUSANDS.fullmatch(digits):
        return f"{text} (its comma may mark thousands or decimals)"
    if not _NUMBER.fullmatch(digits):
        grouped = _GROUPED.fullmatch(text) if may_be_large else None
        if grouped:
            return number(text.replace(grouped["mark"], ""))
        return _TRUTH.get(text.lower(), text or None)
    parsed = float(digits.replace(",", "."))
    return parsed / 100 if text.endswith("%") else parsed


def exact_number(value: Any) -> Any:
    """Return the number that text spells, with every digit of a long id or time kept."""
    is_whole = isinstance(value, str) and _WHOLE.fullmatch(value.strip())
    return int(value) if is_whole else number(value)


def key(cell: Any) -> Any:
    """Return a cell as a group's key.

    A fraction is a number only as Python would print it: 1.10 and 1.1 are different versions.
    """
    value = None if is_null(cell) else scalar(cell)
    is_other_spelling = (
        isinstance(cell, str) and isinstance(value, float) and repr(value) != cell.strip()
    )
    return cell.strip() if is_other_spelling else value


def fasttext_labels(text: str) -> list[str]:
    """Return a fastText line's labels, without the probabilities or words beside them."""
    return [word for word in text.split() if word.startswith(FASTTEXT)]


def nested(text: str) -> Any:
    """Return the list or record that was printed into a cell, or None if it is neither."""
    if text.lstrip().startswith(FASTTEXT):
        return fasttext_labels(text)
    text = unwrapped(text)
    is_more_than_a_flat_list = "{" in text or "[" in text[1:]
    if is_more_than_a_flat_list:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text.strip())
    return items(text) if text.lstrip().startswith(("[", "(")) else None


def items(cell: Any, ids: bool = False) -> list[Any] | set[Any] | None:
    """Return a list for a list or a printed one, a set for joined text, and otherwise None.

    With `ids`, text such as `0,1,1` is a set of labels, where otherwise it is unclear.
    """
    parsed_items: list[Any] | set[Any] | None
    if isinstance(cell, str):
        parsed_items = _items_in(unwrapped(cell.strip()), ids)
    elif isinstance(cell, int | float):
        parsed_items = {cell}
    else:
        parsed_items = cell if isinstance(cell, list) else None
    return (
        None if parsed_items is None or len(parsed_items) > MAX_LABELS_IN_A_CELL else parsed_items
    )


def _items_in(text: str, ids: bool) -> list[Any] | set[Any] | None:
    """Return the items of a printed collection or of joined text, or None if it is unclear."""
    if is_null(text):
        return None
    if call := _PRINTED_CALL.fullmatch(text):
        inside = call[1] or ""
        if not inside:
            return set()
        return _printed_list(inside if inside[0] in _BRACKETS else f"[{inside}]")
    if text[:1] in _BRACKETS:
        return _printed_list(text)
    if text.startswith(FASTTEXT) and not re.search(f"[,;|] ?{FASTTEXT}", text):
        return set(fasttext_labels(text))
    if _BARE_INDICATORS.fullmatch(text) and not ids:
        return None
    if _NUMBERS_APART.fullmatch(text):
        return set(text.split())
    parts = [part.strip() for part in re.split(r"\|" if "|" in text else "[,;]", text)]
    # A cut between brackets would make labels of the pieces of something else.
    if _is_balanced(text) and not all(map(_is_balanced, parts)):
        return None
    return set(filter(None, parts))


def _is_balanced(text: str) -> bool:
    return text.count("(") == text.count(")") and text.count("[") == text.count("]")


def _printed_list(text: str) -> list[Any] | set[Any] | None:
    """Return the items of a list or set as JSON, Python or NumPy prints one.

    Return None if it is cut short, nested or a mapping.
    """
    if _BRACKETS[text[0]] != text[-1]:
        return None
    if text.startswith("[[") and text.count("[") == 2:  # A batch of one row.
        return _printed_list(text[1:-1])
    parsed_items: list[Any] = []
    for token in _LIST_ITEM.findall(text[1:-1]):
        if token[0] not in "'\"":
            words = token.split()
            if "..." in words or token.lstrip().startswith((":", "[")) or not _is_balanced(token):
                return None
            numbers = list(map(number, words))
            if not any(isinstance(value, str) for value in numbers):
                parsed_items += map(_exact_if_whole, words, numbers)
            elif token.strip() in _BARE_NULLS and ("'" in text or '"' in text):
                parsed_items.append(math.nan)  # As a label, it would have quotes like the others.
            else:
                parsed_items.append(token.strip())
            continue
        try:
            parsed_items.append(json.loads(token) if token[0] == '"' else ast.literal_eval(token))
        except (ValueError, SyntaxError):
            return None
    return set(parsed_items) if text[0] == "{" else parsed_items


def _exact_if_whole(text: str, value: float) -> float:
    """Return a whole number from its text, since a float would round a long id."""
    return int(text) if text.isdecimal() and len(text) < _INT64_DIGITS else value
