"""The reasons why the alarm on drift cannot pass. Only missing predictions matter to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from streameval.state.labelling import Labelling
from streameval.state.provenance import Provenance, Waiting, causes_in_words
from streameval.state.snapshot import Snapshot
from streameval.words import counted


def doubts_about_drift(snapshot: Snapshot, doubts: Sequence[str]) -> list[str]:
    """Return those of the `doubts` about a snapshot that bear on drift, and drift's own."""
    provenance = snapshot.provenance
    predictions = snapshot.predictions
    if predictions is None and not snapshot.spec.is_partly_labelled:
        return [*doubts, *_from_missing_labels(provenance)]
    whatever_the_labels = _without_late_labels(provenance).doubts((), True, False)
    kept = [doubt for doubt in doubts if doubt in whatever_the_labels]
    if predictions is None or provenance.skips_are_accepted:
        return kept
    return [*kept, *_from_bad_predictions(predictions.provenance)]


def _without_late_labels(provenance: Provenance) -> Provenance:
    """Return the provenance with only those counts of labelling that are of lost predictions."""
    overdue = provenance.labelling.total("overdue_predictions") if provenance.labelling else 0
    labelling = Labelling(Counter({(None, "overdue_predictions"): overdue}))
    return replace(provenance, labelling=labelling, waiting=Waiting.ACCEPTED)


def _from_missing_labels(provenance: Provenance) -> list[str]:
    """Return a doubt if predictions are left out for want of a label, which biases the rest."""
    left_out = provenance.skipped.get("no label", 0) + provenance.waiting_rows
    if provenance.labelling:
        left_out += provenance.labelling.total("unlabelled")
    if not left_out:
        return []
    remedy = "count the rows again with --unlabelled estimate"
    if provenance.labelling:
        remedy = "resume the follower, or count all the rows again with the same options"
    return [
        f"drift needs every prediction, but the counts lack {counted(left_out, 'prediction')} with "
        f"no label; {remedy}"
    ]


def _from_bad_predictions(provenance: Provenance) -> list[str]:
    if not provenance.skipped_rows:
        return []
    causes = causes_in_words(provenance.skipped)
    return [
        f"drift lacks {counted(provenance.skipped_rows, 'bad prediction')} ({causes}); to judge "
        "the others, use --on-bad-row skip or accept(skipped_rows=True)"
    ]
