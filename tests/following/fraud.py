"""A fraud model's predictions, and labels that are early, late, corrected, stray or absent."""

import numpy as np
import pandas as pd

DAY, START = 86_400, 1_700_006_400


class World:
    """Every label comes within three days of its prediction."""

    def __init__(self, days, rows, seed=0):
        rng, size, self._days = np.random.default_rng(seed), days * rows, days
        truth = rng.random(size) < 0.3
        self.predictions = pd.DataFrame(
            {
                "id": [f"txn-{n}" for n in rng.permutation(size)],
                "ts": START + np.arange(size) * DAY // rows + rng.integers(0, DAY // rows, size),
                "score": np.round(0.3 * truth + 0.7 * rng.random(size), 6),
                "region": rng.choice(["north", "south", "east"], size),
                "customer": rng.integers(0, 200, size),
                "amount": np.round(rng.lognormal(size=size), 2),
            }
        )
        copies = rng.choice(4, size, p=[0.3, 0.5, 0.15, 0.05])
        own = np.arange(size).repeat(copies)
        labels = pd.DataFrame(
            {
                "id": np.where(
                    rng.random(len(own)) < 0.02,
                    "stray" + own.astype(str).astype(object),
                    self.predictions.id[own],
                ),
                "label": (truth[own] ^ (rng.random(len(own)) < 0.2)).astype(int),
                "came": self.predictions.ts.to_numpy()[own] + rng.uniform(-DAY, 3 * DAY, len(own)),
            }
        )
        self._labels = labels[labels.came < START + days * DAY].sort_values("came")
        self.labels = self._labels[["id", "label"]].to_dict("records")

    def days(self, steps=1):
        """Each step's predictions and labels."""
        ours, theirs = (
            ((each - START) * steps // DAY).clip(0)
            for each in (self.predictions.ts, self._labels.came)
        )
        for step in range(self._days * steps):
            labels = self._labels[theirs == step][["id", "label"]]
            yield self.predictions[ours == step].to_dict("records"), labels.to_dict("records")

    def joined(self, wait):
        """With the last label; or 0 if the wait is over; or else NaN."""
        by_id = self._labels.groupby("id").label
        found = pd.DataFrame(
            {"label": by_id.last(), "corrections": by_id.agg(lambda s: (s.diff().abs() > 0).sum())}
        )
        rows = self.predictions.join(found, on="id").fillna({"corrections": 0})
        rows["is_labelled"] = rows.label.notna()
        rows.loc[~rows.is_labelled & (rows.ts + wait <= rows.ts.max()), "label"] = 0
        return rows
