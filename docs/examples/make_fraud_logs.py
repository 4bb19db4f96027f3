"""Write 90 days of a made-up fraud model's logs in the current folder.

payments.jsonl has the model's score for each payment. chargebacks.jsonl has a label for each fraud
that has been reported so far, which takes up to 13 days. An honest payment never gets a label.

From 1 March, the model misses many frauds in the south.
"""

import json

import numpy as np

rng = np.random.default_rng(0)
rows = 100_000
times = np.datetime64("2024-01-01T00:00:00") + np.sort(rng.integers(0, 90 * 86_400, rows))
regions = rng.choice(["north", "south", "east", "west"], rows)
is_fraud = rng.random(rows) < 0.08

# The model scores a new kind of fraud as it scores honest payments.
is_new_kind = (
    (regions == "south") & (times >= np.datetime64("2024-03-01")) & (rng.random(rows) < 0.4)
)
signal = np.where(is_fraud & ~is_new_kind, 1.3, -2.5) + rng.standard_normal(rows)
scores = np.round(1 / (1 + np.exp(-signal)), 4)

with open("payments.jsonl", "w") as log:
    for id, (time, region, score) in enumerate(zip(times, regions, scores, strict=True)):
        print(json.dumps({"id": id, "ts": str(time), "region": region, "score": score}), file=log)

# Chargebacks are logged in the order in which they are reported, up to the last payment's time.
reported = times + rng.integers(3600, 13 * 86_400, rows)
with open("chargebacks.jsonl", "w") as log:
    for id in reported.argsort().tolist():
        if is_fraud[id] and reported[id] <= times[-1]:
            print(json.dumps({"id": id, "label": 1}), file=log)
