"""What the ranking metrics must be."""

from functools import partial

import numpy as np
from sklearn import metrics as sk


def of_scikit_learn(ks):
    return {
        "lrap": sk.label_ranking_average_precision_score,
        "coverage_error": sk.coverage_error,
        "ranking_loss": sk.label_ranking_loss,
        **{f"ndcg_at_{k}": partial(sk.ndcg_score, k=k) for k in ks},
    }


def graded_ndcg(grades, scores, present, k):
    """Each row's NDCG of its first k places. Tied labels share the discounts of their places."""
    grades, places = grades * present, np.arange(grades.shape[1])
    discounts = (places < k) / np.log2(places + 2)
    so_far = np.append(0, discounts.cumsum())
    above = ((scores[:, None, :] > scores[:, :, None]) & present[:, None, :]).sum(axis=2)
    tied = ((scores[:, None, :] == scores[:, :, None]) & present[:, None, :]).sum(axis=2)
    gained = (grades * (so_far[above + tied] - so_far[above]) / np.maximum(tied, 1)).sum(axis=1)
    best = np.sort(grades, axis=1)[:, ::-1] @ discounts
    return gained / np.where(best > 0, best, 1)


def of_each_row(true, scores, present):
    """From every pair of a row's labels, since scikit-learn cannot leave out single cells."""
    true, scores = true & present, np.where(present, scores, 0)
    reaches = (scores[:, None, :] >= scores[:, :, None]) & present[:, None, :] & true[:, :, None]
    ranks, hits = reaches.sum(axis=2), (reaches & true[:, None, :]).sum(axis=2)
    size, others = true.sum(axis=1), (present & ~true).sum(axis=1)
    precision = (hits / np.maximum(ranks, 1)).sum(axis=1) / np.maximum(size, 1)
    top = present & (scores == np.where(present, scores, -np.inf).max(axis=1, keepdims=True))
    at_1 = (top & true).sum(axis=1) / top.sum(axis=1)
    return {
        "lrap": np.where(size > 0, precision, 1),
        "coverage_error": ranks.max(axis=1),
        "ranking_loss": (ranks - hits).sum(axis=1) / np.maximum(size * others, 1),
        **dict.fromkeys(["ndcg_at_1", "map_at_1", "hit_rate_at_1"], at_1),
    }
