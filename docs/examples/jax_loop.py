"""Trains a linear model with JAX, and counts each epoch outside the compiled step."""

import jax
import jax.numpy as jnp

import streameval as se


def loss_and_logits(weights, inputs, targets):
    logits = inputs @ weights
    losses = -jax.nn.log_softmax(logits)[jnp.arange(len(targets)), targets]
    return losses.mean(), logits


@jax.jit
def train_step(weights, inputs, targets):
    gradient, logits = jax.grad(loss_and_logits, has_aux=True)(weights, inputs, targets)
    return weights - 0.5 * gradient, logits


features = jax.random.normal(jax.random.key(0), (16, 32, 8))  # 16 batches of 32 rows
labels = features[..., :3].argmax(axis=-1)
weights = jnp.zeros((8, 3))
acc = se.Multiclass(3, scores="logit")
for epoch in range(2):
    acc.reset()
    for inputs, targets in zip(features, labels, strict=True):
        weights, logits = train_step(weights, inputs, targets)
        acc.update(targets, y_score=logits)
    print(f"epoch {epoch}: {acc.rows} rows, macro F1 {acc.f1('macro'):.2f}")
