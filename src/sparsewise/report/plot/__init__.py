"""Plots of fitted models. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from sparsewise.report.plot.chains import trace
from sparsewise.report.plot.columns import coefficients, inclusion, top_models
from sparsewise.report.plot.errors import predictions, residuals
from sparsewise.report.plot.ordered import profile
from sparsewise.report.plot.tuning import criterion, cross_validation, lasso_path

__all__ = [
    "coefficients",
    "criterion",
    "cross_validation",
    "inclusion",
    "lasso_path",
    "predictions",
    "profile",
    "residuals",
    "top_models",
    "trace",
]
