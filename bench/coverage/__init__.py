"""How often 95% intervals contain the truth, in seeded simulations."""

from bench.coverage import areas, clusters, counts, rare_classes, weights

TABLES = {
    "coverage": counts.table,
    "coverage_rare_classes": rare_classes.table,
    "coverage_auc": areas.one_model,
    "coverage_paired_auc": areas.two_models,
    "coverage_weights": weights.table,
    "coverage_jackknife": clusters.table,
}
