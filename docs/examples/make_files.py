"""Writes the made-up files that the manual's recipes read, in the current folder."""

import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

rng, rows = np.random.default_rng(0), 6000
label = rng.integers(0, 2, rows)
score = 1 / (1 + np.exp(1.5 - 3 * label - rng.standard_normal(rows)))
lake = {
    "region": np.array(["eu", "us", "apac"])[np.arange(rows) % 3],
    "version": 1 + np.arange(rows) % 2,
    "ts": np.datetime64("2024-03-25T00:00:00") + 200 * np.arange(rows),
    "label": label,
    "score": score,
}
pq.write_to_dataset(pa.table(lake), "lake", ["region", "version"], basename_template="{i}.parquet")

rows = 40_000
loans = {
    "ts": np.datetime64("2024-04-01T00:00:00") + 60 * np.arange(rows),
    "region": rng.choice(["north", "south", "east", "west"], rows),
    "device": rng.choice(["ios", "android", "web"], rows),
    "age": rng.integers(18, 80, rows),
    "label": rng.integers(0, 2, rows),
}
is_hard = (loans["age"] >= 70) | ((loans["region"] == "east") & (loans["device"] == "web"))
signal = np.where(is_hard, 0.9, 1.6) * (2 * loans["label"] - 1)
loans["score"] = np.round(1 / (1 + np.exp(-signal - rng.standard_normal(rows))), 4)
pyarrow.csv.write_csv(pa.table(loans), "loans.csv")

book = openpyxl.Workbook()
book.active.title = "Q2"
for row in [
    ["Ticket triage, second quarter"],
    [],
    ["Opened", "Team", "Routed to"],
    ["03/04/2024", "billing", "Billing"],
    ["17/05/2024", "network", "billing"],
    ["28/05/2024", "network", "network"],
]:
    book.active.append(row)
book.save("review.xlsx")

answers = ["Answer: A", "Paris is in France.\nanswer: (b)", "I cannot tell.", "Answer: D"]
with open("answers.jsonl", "w") as file:
    for gold, answer in zip("ABCC", answers, strict=True):
        print(json.dumps({"gold": gold, "choices": [{"text": answer}]}), file=file)
