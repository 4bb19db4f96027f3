"""Writes digits.csv: a small model's out-of-fold predictions on scikit-learn's digits.

The images and their true labels are E. Alpaydin and C. Kaynak's, from the UCI repository's
"Optical Recognition of Handwritten Digits".
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

images, digits = load_digits(return_X_y=True)
model = LogisticRegression(max_iter=1000)
probabilities = cross_val_predict(model, images / 16, digits, method="predict_proba")
np.savetxt(
    Path(__file__).with_name("digits.csv"),
    np.column_stack([digits, probabilities.argmax(axis=1), probabilities]),
    fmt=["%d", "%d"] + ["%.3g"] * 10,
    delimiter=",",
    header=",".join(["label", "prediction", *(f"p{digit}" for digit in range(10))]),
    comments="",
)
