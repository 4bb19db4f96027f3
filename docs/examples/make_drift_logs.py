"""Write a made-up fraud model's logs in the current folder, as they are after some days of 2024.

`python make_drift_logs.py DAYS` writes up to 60 days. orders.jsonl has the model's score for each
order, and disputes.jsonl has a label for each fraud that has been reported, up to 13 days later.

On 10 February one of the model's inputs breaks, and all its scores fall.
"""

import json
import sys

import numpy as np

rng = np.random.default_rng(0)
rows = 30_000
start = np.datetime64("2024-01-01T00:00:00")
now = start + int(sys.argv[1]) * 86_400
times = start + np.sort(rng.integers(0, 60 * 86_400, rows))
is_fraud = rng.random(rows) < 0.08

signal = np.where(is_fraud, 1.3, -2.5) + rng.standard_normal(rows)
signal[times >= np.datetime64("2024-02-10")] -= 1.2
scores = np.round(1 / (1 + np.exp(-signal)), 4)

with open("orders.jsonl", "w") as log:
    for id in np.flatnonzero(times < now).tolist():
        print(json.dumps({"id": id, "ts": str(times[id]), "score": scores[id]}), file=log)

reported = times + rng.integers(3600, 13 * 86_400, rows)
with open("disputes.jsonl", "w") as log:
    for id in reported.argsort().tolist():
        if is_fraud[id] and reported[id] < now:
            print(json.dumps({"id": id, "label": 1}), file=log)
