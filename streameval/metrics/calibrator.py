"""A fitted function from scores to probabilities, and its form as plain numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.errors import FormatError, InputError, brief
from streameval.inputs.column_names import match_columns
from streameval.inputs.columns import column, whole_array
from streameval.inputs.device import SLACK
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array, as_numbers, is_row, python_scalar
from streameval.metrics.calibrator_fits import FAR, Isotonic, Sigmoid

Fit: TypeAlias = Isotonic | Sigmoid
Method: TypeAlias = Literal["isotonic", "sigmoid"]
Layout: TypeAlias = Literal["single", "labels", "classes", "one_class"]

METHODS = ("isotonic", "sigmoid")

_VERSION = 1
_CHOICES = {
    "method": METHODS,
    "scores": ("probability", "logit", "raw"),
    "layout": ("single", "labels", "classes", "one_class"),
}


class Calibrator:
    """A function from a model's scores to calibrated probabilities.

    Get one from `acc.calibrator()` or `Calibrator.from_dict`. Call it with scores on the scale
    that the accumulator took. One score gives a float, and an array gives an array of the same
    shape. A NaN score gives NaN.

    A calibrator of all labels takes a column for each. One of a single class also takes all the
    columns if the scores are Multiclass logits, since softmax needs them, and returns one.

    Example:
        >>> import streameval as se
        >>> acc = se.Binary().update([0, 1, 0, 1], y_score=[0.1, 0.2, 0.3, 0.4])
        >>> calibrate = acc.calibrator("isotonic")
        >>> calibrate(0.25), calibrate([0.0, 0.9])
        (0.5, array([0., 1.]))
    """

    def __init__(
        self,
        method: str,
        scores: str,
        layout: Layout,
        fits: Sequence[Fit | None],
        labels: Sequence[Any] = (),
    ) -> None:
        self._method = method
        self._scale = scores
        self._layout = layout
        self._fits = tuple(fits)
        self._labels = tuple(labels)

    def __call__(self, y_score: Any) -> Any:
        """Return the calibrated probabilities of these scores."""
        scores = self._read(y_score)
        if self._scale == "logit" and self._layout in ("classes", "one_class"):
            scores = _softmax(scores)
        scores = scores.clip(-FAR, FAR)
        fits = {place: fit for place, fit in enumerate(self._fits) if fit is not None}

        if self._layout in ("single", "one_class"):
            [(place, fit)] = fits.items()
            return python_scalar(fit(scores if self._layout == "single" else scores[..., place]))

        probabilities = np.zeros(scores.shape)
        for place, fit in fits.items():
            probabilities[..., place] = fit(scores[..., place])
        if self._layout == "labels":
            return probabilities
        is_fitted = [fit is not None for fit in self._fits]
        probabilities[~probabilities.any(axis=-1)] = is_fitted
        return probabilities / probabilities.sum(axis=-1, keepdims=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the calibrator as plain numbers, which `json.dump` can write.

        Returns:
            A dict whose "fits" has the numbers: points "x" and "y" to interpolate between, or the
            "a" and "b" of 1 / (1 + exp(a * score + b)).

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 1, 0, 1], y_score=[0.1, 0.2, 0.3, 0.4])
            >>> acc.calibrator("isotonic").to_dict()["fits"]
            [{'x': [0.1, 0.2, 0.3, 0.4], 'y': [0.0, 0.5, 0.5, 1.0]}]
        """
        return {
            "version": _VERSION,
            "method": self._method,
            "scores": self._scale,
            "layout": self._layout,
            "labels": list(self._labels),
            "fits": [None if fit is None else _plain(fit) for fit in self._fits],
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Calibrator:
        """Return the calibrator that `to_dict` described.

        Args:
            saved: What `to_dict` returned, perhaps after a trip through JSON.

        Returns:
            A calibrator that gives the same probabilities.

        Raises:
            FormatError: If `saved` is damaged, or is from a later release.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 1, 0, 1], y_score=[0.1, 0.2, 0.3, 0.4])
            >>> se.Calibrator.from_dict(acc.calibrator("isotonic").to_dict())(0.25)
            0.5
        """
        _check(isinstance(saved, Mapping), "it is not a dict; read JSON with json.load first")
        version = saved.get("version")
        _check(version == _VERSION, f"its version is {brief(version)}, and not {_VERSION}")
        for key, choices in _CHOICES.items():
            _check(saved.get(key) in choices, f'"{key}" must be one of {list(choices)}')
        for key in ("fits", "labels"):
            _check(isinstance(saved.get(key), list), f'"{key}" must be a list')

        layout = saved["layout"]
        labels = saved["labels"]
        read = _read_isotonic if saved["method"] == "isotonic" else _read_sigmoid
        fits = [None if fit is None else read(fit) for fit in saved["fits"]]
        fitted = len(fits) - fits.count(None)
        takes_one = layout in ("single", "one_class")
        _check(fitted == 1 if takes_one else fitted > 0, f'"{layout}" cannot have {fitted} fits')
        _check(all(isinstance(label, str | int) for label in labels), "a label is not plain")
        columns = 1 if layout == "single" else len(labels)
        _check(len(fits) == columns, f'"fits" has {len(fits)} entries for {columns} columns')
        return cls(saved["method"], saved["scores"], layout, fits, labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calibrator) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        columns = "" if self._layout == "single" else f", {len(self._fits)} columns"
        return f"<Calibrator: {self._method}, {self._scale} scores{columns}>"

    def _read(self, y_score: Any) -> Array:
        """Return scores in any container as checked floats, with columns in the labels' order."""
        y_score = python_scalar(y_score)
        is_scalar = not is_row(y_score) and not hasattr(y_score, "__len__")
        given = column("y_score", [y_score] if is_scalar else y_score)
        cells = whole_array("y_score", given)
        if not isinstance(cells, np.ndarray):
            cells = cells.detach().cpu().double().numpy()
        elif np.ma.isMaskedArray(cells):
            cells = np.ma.filled(cells.astype(np.float64), np.nan)
        numbers = np.asarray(as_numbers("y_score", cells.ravel()), np.float64)
        scores = numbers.reshape(() if is_scalar else cells.shape)

        if self._scale == "probability":
            outside = scores[(scores < -SLACK) | (scores > 1 + SLACK)]
            if outside.size:
                raise InputError(
                    f"y_score has {brief(outside[0])}, which is not a probability, but this "
                    "calibrator was fitted to probabilities"
                )
            scores = scores.clip(0, 1)
        if self._layout == "single":
            if scores.ndim == 2 and scores.shape[1] == 2:
                raise InputError(
                    "y_score has two columns, but this calibrator is for one label's scores; pass "
                    "only that label's column (of an array, [:, 1])"
                )
            return scores

        width = len(self._fits)
        if scores.shape == (0,):
            return scores.reshape(0, width)
        if scores.shape[-1:] != (width,):
            raise InputError(
                f"y_score has the shape {scores.shape}, but this calibrator needs a column for "
                f"each of {width} labels"
            )
        is_row_of_frame = scores.ndim == 1 and is_a(y_score, "pandas", "Series")
        headers = y_score.index if is_row_of_frame else getattr(given, "headers", ())
        names = {"y_score": tuple(headers)}
        order = match_columns(names, self._labels, accepts_ids=False).orders.get("y_score")
        return scores if order is None else scores.take(order, axis=-1)


def _softmax(logits: Array) -> Array:
    """Return each row's probabilities, which are NaN if its largest logit is not finite."""
    with np.errstate(invalid="ignore", over="ignore"):
        powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _plain(fit: Fit) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in fit._asdict().items()}


def _read_isotonic(fit: Any) -> Isotonic:
    has_lists = isinstance(fit, Mapping) and all(isinstance(fit.get(key), list) for key in "xy")
    _check(has_lists, 'an isotonic fit needs the lists "x" and "y"')
    x = _read_numbers(fit["x"])
    y = _read_numbers(fit["y"])
    _check(len(x) == len(y) > 0, '"x" and "y" must be equally long, and not empty')
    _check((x[1:] > x[:-1]).all(), '"x" must ascend')
    _check(((y >= 0) & (y <= 1)).all(), '"y" must lie between 0 and 1')
    return Isotonic(x, y)


def _read_sigmoid(fit: Any) -> Sigmoid:
    _check(isinstance(fit, Mapping) and {"a", "b"} <= set(fit), 'a sigmoid needs "a" and "b"')
    return Sigmoid(*_read_numbers([fit["a"], fit["b"]]).tolist())


def _read_numbers(values: list[Any]) -> Array:
    for value in values:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if not (is_number and abs(value) <= FAR):
            raise _damaged(f"{brief(value)} is not a finite number")
    return np.array(values, np.float64)


def _check(holds: Any, problem: str) -> None:
    if not holds:
        raise _damaged(problem)


def _damaged(problem: str) -> FormatError:
    return FormatError(f"this is not a calibrator that can be opened: {problem}")
