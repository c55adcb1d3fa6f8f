"""Logistic regression, for heads of a few weights."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from deixis.geometry import Floats


def fit_logistic(features: Floats, truth: ArrayLike, decay: float = 1.0) -> dict[str, Floats]:
    """The `weight` and `bias` for (n, features) inputs and (n,) truths, under a Gaussian prior."""
    inputs, targets = np.column_stack([features, np.ones(len(features))]), np.asarray(truth, float)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = inputs @ weights
        loss = np.logaddexp(0, logits).sum() - targets @ logits + decay * weights @ weights / 2
        return loss, inputs.T @ (expit(logits) - targets) + decay * weights

    fitted = minimize(loss_and_gradient, np.zeros(inputs.shape[1]), jac=True).x.astype(np.float32)
    return {"weight": fitted[:-1], "bias": fitted[-1:]}
