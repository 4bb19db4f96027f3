"""Draws digits.png, a confusion matrix beside each label's scores."""

from pathlib import Path

from matplotlib import pyplot

import streameval as se

acc = se.evaluate(se.Multiclass(), Path(__file__).with_name("digits.csv"))
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
acc.plot.confusion_matrix(ax=left)
acc.plot.per_label(ax=right)
figure.savefig("digits.png", dpi=100)
