"""Setting up a follower whose log may have few true labels, or none."""

from __future__ import annotations

import os
from contextlib import suppress

from streameval.accumulators import saving
from streameval.errors import FormatError, brief
from streameval.files import absent_labels, survey
from streameval.files.cells.reading import ReadOptions
from streameval.files.job import Job
from streameval.files.locations.paths import partitioned
from streameval.files.locations.stores import File

_FIRST_BYTES = 64


def lacks_labels(source: str, state: str, encoding: str) -> bool:
    """Return whether nothing shows that a log has true labels under their usual names.

    A state that has counted rows keeps the answer that it was started with.
    """
    with suppress(OSError, FormatError):  # The checkpoint reports a damaged state.
        if os.path.isfile(state) and (counts := saving.load_with_extras(state)[0]).rows:
            return counts.spec.is_partly_labelled
    if not os.path.isfile(source):
        return True
    return not survey.has_true_labels([partitioned(File(source))], ReadOptions(encoding=encoding))


def unseen_label_field(job: Job, source: str) -> str:
    """Return a message if a JSON log never has the field that was named for its true labels.

    Where labels may be absent, a mistyped name would otherwise pass for rows that have none.
    """
    if job.truth or not job.template.spec.is_partly_labelled or not os.path.isfile(source):
        return ""
    with open(source, "rb") as log:
        is_json = log.readline(_FIRST_BYTES).lstrip().startswith(b"{")
    for name in job.wanted["y_true"] if is_json else ():
        reader_finds_it = survey.has_true_labels([partitioned(File(source))], job.reading, [name])
        if not (reader_finds_it or absent_labels.mentions_field(source, name)):
            return (
                f"no row of {source} has the field {brief(name)}; check y_true=, or if no label "
                "has come yet, write the field as null"
            )
    return ""
