"""Ranking metrics from a score for every item, and AUC per user from a log of impressions."""

import numpy as np

import streameval as se

rng = np.random.default_rng(0)
liked = rng.random((500, 200)) < 0.03
scores = rng.normal(size=liked.shape) + 1.5 * liked
seen_in_training = rng.random(liked.shape) < 0.05

ranks = se.Multilabel(scores="raw", ranking=True, top_k=10, ignore=-1)
true = np.where(seen_in_training, -1, liked)  # Items already seen are left out of the ranking.
ranks.update(true, y_score=scores, mask=(true == 1).any(axis=1))
print(ranks.compute("ndcg_at_10", "map_at_10", "hit_rate_at_10", "recall_at_10", "mrr"))

users, items = rng.integers(500, size=20_000), rng.integers(200, size=20_000)
by_user = se.Grouped(se.Binary(scores="raw"))
by_user.update(liked[users, items], y_score=scores[users, items], by=users)
print("AUC per user:", by_user.mean("roc_auc"))
