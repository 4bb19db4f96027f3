"""The errors that streameval raises."""

from __future__ import annotations

import inspect
import reprlib
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

SOFT_TARGETS = (
    "scores go in y_score=, and soft targets are not supported; for mixup, call update once for "
    "each of the two true labels, with that label's share as sample_weight="
)
COUNT_NAN_AS_WRONG = 'leave the row out with mask=, or count it as wrong with nan="miss"'
COUNT_AS_WRONG = 'with the labels declared, unknown="miss" counts such a prediction as wrong'


class StreamevalError(Exception):
    """The base of every error that streameval raises on purpose."""


class InputError(StreamevalError, ValueError):
    """A batch, file, setting or request was refused. No counts have changed."""


class MergeError(StreamevalError, ValueError):
    """Two accumulators cannot be added. Neither has changed."""


class FormatError(StreamevalError, ValueError):
    """A saved state is damaged, or is not one that this release can open."""


class GateError(StreamevalError):
    """A gate, which is a condition such as "recall>=0.9", did not pass.

    Args:
        message: What did not pass, and why.
        values: Every value that was tested over all the rows, by name. It is kept as the attribute
            `values`.
        verdicts: A dict for each condition, as in a report's `gates`. It is kept as the attribute
            `verdicts`.

    Example:
        >>> import streameval as se
        >>> try:
        ...     se.Binary().update([1, 1], [1, 0]).require("recall>=0.9")
        ... except se.GateError as error:
        ...     print(error.values)
        {'recall': 0.5}
    """

    def __init__(
        self,
        message: str,
        values: dict[str, float] | None = None,
        verdicts: Sequence[dict[str, Any]] = (),
    ) -> None:
        super().__init__(message)
        self.values = values or {}
        self.verdicts = list(verdicts)


class InconclusiveError(GateError):
    """No gate or alarm failed, but one is not known to hold. The message says why."""


class ApproximationWarning(UserWarning):
    """A result is less certain than its digits suggest."""

    @classmethod
    def issue(cls, message: str) -> None:
        """Give this warning from the caller's line. This is for the package's own use.

        Args:
            message: The text of the warning.

        Example:
            >>> import streameval as se
            >>> import warnings
            >>> with warnings.catch_warnings(record=True, action="always") as caught:
            ...     se.ApproximationWarning.issue("few rows")
            >>> str(caught[0].message)
            'few rows'
        """
        warn_caller(message, cls)


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning that names the line of the user's code that called streameval."""
    level = 1
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_globals.get("__name__", "").startswith("streameval."):
            break
        level += 1
    warnings.warn(message, category, stacklevel=level)


class RowError(InputError):
    """An InputError about particular rows, which a file reader can locate or skip.

    `problem` describes the first of `rows`. `shape` is that of the rows before flattening.
    """

    noun = "row"
    remedy = ""
    """What a caller of `update` can do about it. Files have remedies of their own."""

    def __init__(self, argument: str, rows: Any, problem: str, shape: Sequence[int] = ()) -> None:
        super().__init__(argument, rows, problem, shape)
        self.argument = argument
        self.rows = np.atleast_1d(rows)
        self.problem = problem
        self.shape = shape

    def at(self, rows: Any, shape: Sequence[int] = ()) -> RowError:
        """Return the same error with its rows numbered another way."""
        moved = type(self)(self.argument, rows, self.problem, shape)
        moved.remedy = self.remedy
        return moved

    def __str__(self) -> str:
        row: object = int(self.rows[0])
        if len(self.shape) > 1:
            row = tuple(map(int, np.unravel_index(self.rows[0], self.shape)))
        remedy = f"; {self.remedy}" if self.remedy else ""
        return f"{self.argument}, {self.noun} {row}: {self.problem}{remedy}"


class MissingError(RowError):
    """The first of the rows has no value at all."""

    remedy = "leave the row out with mask="


class NoValueError(ValueError):
    """One value is missing. A caller that knows its row raises MissingError in its place."""


class FractionError(ValueError):
    """A label is a number, but not a whole one."""


class UnskippableError(RowError):
    """An error whose rows cannot be skipped, since which are to blame depends on their order."""


@contextmanager
def locating(rows: Any, shape: Sequence[int] = ()) -> Iterator[None]:
    """Make errors about a selection of rows name the original `rows` that were selected."""
    try:
        yield
    except RowError as error:
        raise error.at(rows[error.rows], shape) from None


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60
_BRIEF.maxlist = _BRIEF.maxtuple = 10


def brief(value: object) -> str:
    """Return a user's value as it stands in a message: short, quoted, and with no control codes."""
    if isinstance(value, np.ndarray | np.generic):
        array: Any = value
        # One item more than is shown makes the list end in an ellipsis.
        value = array[: _BRIEF.maxlist + 1].tolist() if array.ndim else value.item()
    return _BRIEF.repr(value)
