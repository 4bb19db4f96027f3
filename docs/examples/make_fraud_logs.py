"""Writes a made-up fraud model's log, and its chargebacks, in the current folder.

From 1 March, the model misses many frauds in the south.
"""

import json

import numpy as np

rng, rows = np.random.default_rng(0), 100_000
times = np.datetime64("2024-01-01T00:00:00") + np.sort(rng.integers(0, 90 * 86_400, rows))
regions = rng.choice(["north", "south", "east", "west"], rows)
is_fraud = rng.random(rows) < 0.08
is_new_kind = (
    (regions == "south") & (times >= np.datetime64("2024-03-01")) & (rng.random(rows) < 0.4)
)
signal = np.where(is_fraud & ~is_new_kind, 1.3, -2.5) + rng.standard_normal(rows)
scores = np.round(1 / (1 + np.exp(-signal)), 4)

with open("payments.jsonl", "w") as log:
    for id, (time, region, score) in enumerate(zip(times, regions, scores, strict=True)):
        print(json.dumps({"id": id, "ts": str(time), "region": region, "score": score}), file=log)

reported = times + rng.integers(3600, 13 * 86_400, rows)
with open("chargebacks.jsonl", "w") as log:
    for id in reported.argsort().tolist():
        if is_fraud[id] and reported[id] <= times[-1]:
            print(json.dumps({"id": id, "label": 1}), file=log)
