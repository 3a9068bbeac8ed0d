"""From the shell's options to an estimator."""

from types import SimpleNamespace
from typing import Any

import sparsewise
from sparsewise.cli.shell_terms import PARAMETER_OF
from sparsewise.cli.study import name_list
from sparsewise.estimators.base import cross_validates
from sparsewise.io import Recipe
from sparsewise.io.models_schema import METHODS

# The options that only some methods take.
_OWN_OPTIONS = (
    *("sigma", "prior", "temperature", "sampler", "steps", "burn_in", "group", "criterion", "size", "max_size", "k"),
    *("alpha", "rule", "refit", "positive", "tau", "cv", "coef_prior", "g", "model_prior"),
)
_WORD_OR_NUMBERS = ("alpha", "prior", "model_prior")


def make_model(method: str, given: SimpleNamespace) -> Any:
    """The method's estimator with checked parameters, still without those that name columns."""
    model = _estimator(method)
    chosen = {name: value for name in _OWN_OPTIONS if (value := getattr(given, name, None)) is not None}
    chosen = {name: value for name, value in chosen.items() if value is not False}
    for name, value in chosen.items():
        parameter = PARAMETER_OF.get(name, name)
        if parameter not in model.get_params():
            others = ", ".join(other for other in METHODS if parameter in _estimator(other).get_params())
            raise ValueError(f"--{name.replace('_', '-')} does not apply to --method {method}. It is for: {others}.")
        model.set_params(**{parameter: _parse(value) if name in _WORD_OR_NUMBERS else value})
    if given.seed < 0:
        raise ValueError("--seed must be at least 0.")
    if given.jobs == 0:
        raise ValueError("--jobs must not be 0. Use -1 for all.")
    model.set_params(
        fit_intercept=not given.no_intercept,
        standardize=not given.no_standardize,
        random_state=given.seed,
        n_jobs=given.jobs,
        **({} if given.max_time is None else {"max_time": given.max_time}),
    )
    model._check_parameters()
    _refuse_idle_options(model, chosen)
    return model


def name_columns(model: Any, given: SimpleNamespace, recipe: Recipe) -> Any:
    """The model with the forced-in columns, the groups and the kind of weights."""
    names = recipe.feature_names
    model.set_params(include=recipe.find(name_list(given.include, names)) or None, weight_kind=recipe.weight_kind)
    groups: dict[str, int] = {}
    for label, members in enumerate(getattr(given, "group", None) or ()):
        for name in recipe.find(name_list([members], names)):
            if groups.setdefault(name, label) != label:
                raise ValueError(f"--group puts {name!r} in two groups.")
    return model.set_params(groups=groups) if groups else model


def _estimator(method: str) -> Any:
    return getattr(sparsewise, METHODS[method].estimator)()


def _parse(text: str) -> Any:
    """A number, a tuple of numbers, or else the word itself."""
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        return text
    return numbers if len(numbers) > 1 else numbers[0]


def _refuse_idle_options(model: Any, chosen: dict[str, Any]) -> None:
    """An option of the right method may still have no effect beside another."""
    for name in ("cv", "rule"):
        if name in chosen and not cross_validates(model):
            raise ValueError(f"--{name} needs {'--alpha' if hasattr(model, 'alpha') else '--criterion'} cv.")
    for name in ("criterion", "k", "prior"):
        if name in chosen and "size" in chosen:
            raise ValueError(f"--{name} has no effect beside --size. Give one or the other.")
    if "k" in chosen and model.criterion != "msc":
        raise ValueError("--k needs --criterion msc.")
