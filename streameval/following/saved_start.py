"""The options that a follower was last started with, so that its state alone can resume it."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.errors import FormatError, InputError, brief
from streameval.following.checkpoint import upgraded
from streameval.inputs.clocks import TimeClock
from streameval.inputs.times import duration_text
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.names import as_tuple
from streameval.report.checks import Checks, SpelledGroup
from streameval.words import key_text

if TYPE_CHECKING:
    from streameval.files.job import Job
    from streameval.following.options import FollowOptions

_CONDITIONS = ("require", "require_each", "alarms")
_NUMBERS = ("last", "min_rows", "alarm_reference", "alarm_horizon")
_SWITCHES = ("cross", "gaps")
_KEYWORDS_AS_SAVED = ("ids", "encoding", "where", "extract", "time_format", "truth", "id")


def record_of_checks(checks: Checks, metrics: Sequence[MetricOrName]) -> dict[str, Any]:
    """Return gates, alarms and metrics as JSON. Of a user's own metric, only the name is kept."""
    lists = {name: getattr(checks, name) for name in _CONDITIONS} | {"metrics": metrics}
    record: dict[str, Any] = {name: list(map(str, items)) for name, items in lists.items()}
    items = [*as_tuple(checks.metrics), *(item for each in lists.values() for item in each)]
    named = [item.metric if isinstance(item, Gate) else item for item in items]
    record["own_metrics"] = sorted({str(metric) for metric in named if not isinstance(metric, str)})
    record |= {name: bool(getattr(checks, name)) for name in _SWITCHES}
    for name in _NUMBERS:
        if getattr(checks, name) is not None:
            record[name] = int(getattr(checks, name))
    if isinstance(checks.reference, SpelledGroup):
        record["reference"] = [checks.reference.text, *sorted(checks.reference.spellings)]
    elif checks.reference is not ...:
        record["reference"] = [key_text(checks.reference)]
    return record


def record_of_start(job: Job, options: FollowOptions, earlier: Any) -> dict[str, Any]:
    """Return as JSON what a restart needs, besides the options that it must repeat.

    `earlier` is the last start's record, if there is one. Paths are made absolute. Kafka's
    settings may hold passwords, so only the path of their file is kept.
    """
    prometheus = options.prometheus
    if options.once and isinstance(earlier, dict):  # A single pass serves nothing.
        prometheus = earlier.get("keywords", {}).get("prometheus")
    keywords = {
        "on_bad_row": options.on_bad_row,
        "repeated": options.repeated,
        "unlabelled": options.unlabelled,
        "ignore_case": False if job.keeps_case else job.reading.ignore_case or None,
        "checkpoint_every": float(options.checkpoint_every),
        "rotated": list(map(_absolute_glob, options.rotated)),
        "truth_rotated": list(map(_absolute_glob, options.truth_rotated)),
        "kafka_config": options.kafka_config and os.path.abspath(options.kafka_config),
        "prometheus": prometheus,
    }
    return {"keywords": keywords, "checks": options.checks_to_save}


def dropped_conditions(earlier: Any, start: Mapping[str, Any]) -> list[str]:
    """Return the gates and alarms that the record of an `earlier` start has, and this one lacks."""
    if not isinstance(earlier, dict):
        return []
    return [
        text
        for name in _CONDITIONS
        for text in earlier.get("checks", {}).get(name, ())
        if text not in start["checks"].get(name, ())
    ]


def _absolute_glob(pattern: str) -> str:
    if os.path.isabs(pattern):
        return pattern
    return os.path.join(glob.escape(os.getcwd()), pattern)


@dataclass(frozen=True)
class SavedStart:
    """What the state at `path` knows of how its follower was started."""

    path: str
    template: Accumulator
    source: str
    columns: dict[str, list[str]]
    """The columns that were named, by argument of `update`."""
    _keywords: dict[str, Any]
    _checks: dict[str, Any] | None
    """This is None if the state is from release 1.0 or 1.1, which saved none."""

    @classmethod
    def load(cls, path: str) -> SavedStart:
        """Read a follower's state. Raises InputError if there is none at `path`."""
        if not os.path.isfile(path):
            raise InputError(
                f"there is no state at {path} to resume; to start one, name the log to follow too"
            )
        counts, extras = saving.load_with_extras(path)
        progress = extras.get("follow")
        if not isinstance(progress, dict):
            raise InputError(
                f"{path} was not saved by follow, and names no log; name the log, and give state= "
                "a new path"
            )
        progress = upgraded(progress, counts)
        try:
            options = progress["options"]
            keywords = _keywords_in(progress, counts)
            checks = None
            if "start" in progress:
                keywords |= progress["start"]["keywords"]
                checks = dict(progress["start"]["checks"])
            source = options["file"]
            return cls(path, counts.empty_like(), source, _columns_in(options), keywords, checks)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise FormatError(
                f"{path}: its saved options are damaged; restore it from a backup, or start again "
                "with a new state="
            ) from None

    def keywords(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return `follow`'s saved keywords for reading, except those that are `given` anew."""
        keywords = {
            name: value
            for name, value in self._keywords.items()
            if value is not None and name not in given
        }
        if given.get("once"):
            keywords.pop("prometheus", None)
        for name in ("rotated", "truth_rotated"):
            if not all(map(os.path.isabs, keywords.get(name, ()))):
                raise InputError(
                    f"{self.path} was saved by an earlier release, which did not record the folder "
                    f"that {brief(keywords[name])} is relative to; give {name}= once more"
                )
        return keywords

    def checks(
        self,
        given: Mapping[str, Any],
        warn: Callable[[str], object],
        own_metrics: Sequence[MetricOrName] = (),
    ) -> dict[str, Any]:
        """Return the saved fields of `Checks` and the "metrics", except those `given` anew.

        It warns if the state is too old to have any. `own_metrics` are the user's `Metric` objects.
        """
        if self._checks is None:
            if not given:
                warn(self._about_earlier_release())
            return {}
        kept = {name: value for name, value in self._checks.items() if name not in given}
        at_hand = {str(metric) for metric in own_metrics if not isinstance(metric, str)}
        texts = [text for name in (*_CONDITIONS, "metrics") for text in kept.get(name, ())]
        for name in kept.pop("own_metrics", ()):
            if name not in at_hand and any(name in text for text in texts):
                raise InputError(
                    f"{self.path} was followed with your own metric {brief(name)}, whose formula "
                    "cannot be saved; pass it to se.follow in metrics, or name the log and all "
                    "its options to go on without it"
                )
        if "reference" in kept:
            kept["reference"] = SpelledGroup(kept["reference"][0], frozenset(kept["reference"]))
        return kept

    def _about_earlier_release(self) -> str:
        from streameval.following.feed import KAFKA  # It needs pyarrow.

        sources = (self.source, self._keywords.get("truth") or "")
        has_topic = any(source.startswith(KAFKA) for source in sources)
        return (
            f"{self.path} was saved by an earlier release, which kept no gates, alarms or metrics, "
            "so none is checked; give any that you had once more, and they are saved. The same "
            f"goes for {'kafka_config= and ' if has_topic else ''}prometheus="
        )


def _columns_in(options: Mapping[str, Any]) -> dict[str, list[str]]:
    # These need pyarrow.
    from streameval.files.cells.reading import ReadOptions
    from streameval.files.joins.lateness import Lateness

    others = {field.name for field in (*fields(ReadOptions), *fields(Lateness))}
    others |= {"file", "truth", "id"}
    return {role: list(names) for role, names in options.items() if names and role not in others}


def _keywords_in(progress: Mapping[str, Any], counts: Accumulator) -> dict[str, Any]:
    """Return the keywords that every release has saved.

    These do not show whether skipping was asked for. It counts as the default, under which gates
    do not pass over skipped rows.
    """
    options = progress["options"]
    keywords = {name: options.get(name) for name in _KEYWORDS_AS_SAVED}
    keywords["on_bad_row"] = None if options["skip_bad_rows"] else "error"
    keywords["ignore_case"] = options.get("ignore_case") or None
    keywords["repeated"] = options.get("repeated")
    if options.get("unlabelled") != "skip":
        keywords["unlabelled"] = options.get("unlabelled")
    wait = options.get("wait")
    windows = counts.spec.windows
    is_duration = wait and windows and isinstance(windows.clock, TimeClock)
    keywords["wait"] = duration_text(wait) if is_duration else wait
    keywords["rotated"] = progress.get("rotated")
    keywords["truth_rotated"] = progress.get("truth", {}).get("rotated")
    return keywords
