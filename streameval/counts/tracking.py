"""What an accumulator keeps about scores, beyond the predictions that they make."""

from __future__ import annotations

from typing import NamedTuple

from streameval.counts.calibration import Calibration
from streameval.counts.ranking import Ranking
from streameval.counts.sketch import Sketch
from streameval.counts.tally import Tally
from streameval.inputs.scores import Scale


class Tracking(NamedTuple):
    scale: Scale = "raw"
    sketch: Sketch | None = None
    calibration: Calibration | None = None
    top: Tally | None = None
    top_k: tuple[int, ...] = ()
    """Ascending."""
    ranking: Ranking | None = None
    is_scale_unstated: bool = False
    """Whether curves are kept of scores that nobody has said are raw."""

    @property
    def tallies(self) -> list[Tally]:
        return [tally for tally in (self.sketch, self.calibration, self.top, self.ranking) if tally]

    @property
    def needs_every_score(self) -> bool:
        return bool(self.sketch or self.calibration)
