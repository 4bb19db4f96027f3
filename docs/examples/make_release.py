"""Writes release.csv, with made-up scores from a current spam filter and a candidate.

With --regress, the candidate has lost its skill on French.
"""

import sys

import numpy as np

rng = np.random.default_rng(0)
with open("release.csv", "w") as file:
    print("language,actual,current,candidate", file=file)
    for _ in range(2000):
        language = rng.choice(["en", "de", "fr"], p=[0.6, 0.25, 0.15])
        actual = rng.choice(["ham", "spam"], p=[0.7, 0.3])
        has_regressed = "--regress" in sys.argv and language == "fr"
        skills = np.array([1.6, 0.0 if has_regressed else 2.2])
        logits = rng.normal(skills if actual == "spam" else -skills)
        current, candidate = 1 / (1 + np.exp(-logits))
        print(f"{language},{actual},{current:.4f},{candidate:.4f}", file=file)
