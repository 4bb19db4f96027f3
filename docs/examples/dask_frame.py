"""Scores a Dask DataFrame. With a distributed Client open, the same call runs on its cluster."""

from pathlib import Path

import dask.dataframe as dd

import streameval as se
from streameval.integrations.dask import evaluate

frame = dd.read_csv(Path(__file__).with_name("digits.csv"), blocksize=20_000, assume_missing=True)
print(evaluate(se.Multiclass(), frame, y_true="label", y_pred="prediction"))
