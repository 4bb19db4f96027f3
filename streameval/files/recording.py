"""Recording in an accumulator what happened while its files were read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from streameval.accumulators.base import Accumulator, accumulator_of, snapshot_of
from streameval.files.cells.feeder import ReadResult
from streameval.files.job import Job
from streameval.files.locations.stores import File
from streameval.state.provenance import UNKNOWN, Provenance, Waiting


def state_of(outcome: ReadResult, provenance: Provenance = UNKNOWN) -> Accumulator:
    """Return the outcome's accumulator, with its skipped and unlabelled rows in `provenance`."""
    windows = outcome.acc.spec.windows
    labelling = outcome.labelling
    if labelling is not None and windows:
        labelling = labelling.in_windows_of(windows.clock, windows.most_kept)
    skipped = dict(outcome.skipped)
    provenance = replace(provenance, skipped=skipped, labelling=labelling)
    snapshot = snapshot_of(outcome.acc).with_provenance(provenance)
    if outcome.predictions:
        theirs = Provenance(dict(outcome.predictions.skipped))
        predictions = snapshot_of(outcome.predictions.acc).with_provenance(theirs)
        snapshot = snapshot.with_predictions(predictions)
    return accumulator_of(snapshot)


def state_of_run(outcome: ReadResult, job: Job, files: Sequence[File] = ()) -> Accumulator:
    """Return the accumulator of a finished job. It will know that it holds the rows of `files`."""
    provenance = Provenance(waiting=Waiting.of(job.late.wait is not None, job.late.unlabelled))
    if outcome.predictions and outcome.predictions.skipped:
        provenance = replace(provenance, skips_are_accepted=job.reading.skip_bad_rows)
    if outcome.acc.rows or (outcome.predictions and outcome.predictions.acc.rows):
        provenance = replace(provenance, contents=job.contents_of(files))
    return state_of(outcome, provenance)


def outcome_of(state: Accumulator) -> ReadResult:
    """Split a state into its counts and its other records, so that reading can go on."""
    snapshot = snapshot_of(state)
    provenance = snapshot.provenance
    counts = accumulator_of(snapshot.with_provenance(UNKNOWN))
    kept = snapshot.predictions
    predictions = outcome_of(accumulator_of(kept)) if kept else None
    return ReadResult(counts, Counter(provenance.skipped), provenance.labelling, predictions)
