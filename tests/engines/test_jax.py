"""JAX arrays are counted as NumPy's are."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score, roc_auc_score

import streameval as se

every_float = pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float8_e5m2"])
every_size = pytest.mark.parametrize("rows", [50, 5000])


def drawn(rows, dtype):
    rng = np.random.default_rng(0)
    logits = jnp.asarray(rng.normal(size=(rows, 3)), dtype)
    return rng.integers(0, 3, rows), logits, np.asarray(logits).astype(float)


@every_float
@every_size
@pytest.mark.parametrize("place", [jnp.asarray, jax.device_get])
def test_scores_weights_and_masks(dtype, rows, place):
    true, logits, exact = drawn(rows, dtype)
    weights, keep = np.arange(rows) % 4, exact[:, 0] > -1
    acc = se.Multiclass(3, scores="logit").update(
        jnp.asarray(true),
        y_score=place(logits),
        sample_weight=place(jnp.asarray(weights, dtype)),
        mask=jnp.asarray(keep),
    )
    expected = confusion_matrix(true, exact.argmax(1), sample_weight=weights * keep)
    assert (acc.confusion_matrix() == expected).all()


@every_float
def test_other_tasks_and_shapes(dtype):
    true, logits, exact = drawn(60, dtype)
    binary = se.Binary(scores="logit", curves=True).update(true > 0, y_score=logits[:, 0])
    assert binary.roc_auc() == pytest.approx(roc_auc_score(true > 0, exact[:, 0]))
    indicators = np.eye(3)[true]
    tags = se.Multilabel(scores="logit").update(jnp.asarray(indicators, dtype), y_score=logits)
    assert tags.f1("micro") == pytest.approx(f1_score(indicators, exact >= 0, average="micro"))
    tokens = se.Multiclass(3).update(
        jnp.asarray(true.reshape(6, 10), "int4"),
        y_score=logits.reshape(6, 10, 3).transpose(0, 2, 1),
        flatten=True,
        class_axis=1,
    )
    assert (tokens.confusion_matrix() == confusion_matrix(true, exact.argmax(1))).all()


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap])
def test_a_traced_array_is_refused(transform):
    acc = se.Binary()

    def step(scores):
        acc.update([0, 1], y_score=scores)
        return scores.sum()

    with pytest.raises(se.InputError, match=r"y_score is being traced.*call update outside"):
        transform(step)(jnp.full((2, 2), 0.5))
    assert acc.rows == 0
