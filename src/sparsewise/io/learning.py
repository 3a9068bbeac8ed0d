"""Learning a recipe from the user's choices and a survey of the training table."""

from collections import Counter
from collections.abc import Sequence

from sparsewise.io.cluster import connected
from sparsewise.io.names import find, is_unnamed
from sparsewise.io.products import WantedProducts
from sparsewise.io.recipe import Recipe
from sparsewise.io.rows import Column, Roles
from sparsewise.io.survey import Survey
from sparsewise.io.table import Table
from sparsewise.runtime.words import quoted


def learn_recipe(
    table: Table,
    target: str,
    *,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    categories: Sequence[str] = (),
    weights: str | None = None,
    counts: str | None = None,
    squares: bool | Sequence[str] = False,
    interactions: bool | Sequence[str] = False,
    scheduler: str | None = None,
) -> Recipe:
    """Learn the kind, the fill-in mean and the levels of each column.

    Parameters
    ----------
    table : Table
        The training table.
    target : str
        The column to predict. Here and below, a name may be in another letter case.
    columns, drop : list of str
        The predictors to use (by default all), and those to leave out.
    categories : list of str
        Columns to read as labels whatever they hold.
    weights, counts : str, optional
        A column of relative weights, or one that says how many times each row occurred.
    squares, interactions : bool or list of str
        The numeric columns to square, and those to multiply in pairs. True means all of them.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then read one file each.
    """
    roles = _find_roles(table, target, weights, counts)
    as_text = set(find(categories, table.names, "category column"))
    names, left_out = _choose(table, roles.names, columns, drop)
    squares, interactions = (
        option if isinstance(option, bool) else find(option, table.names, "column to multiply")
        for option in (squares, interactions)
    )
    kinds = {name: Column(name, "text") for name in names if name in as_text}
    plan = Survey(names, as_text, roles, WantedProducts(squares, interactions), kinds)
    with connected(scheduler) as client:
        survey = plan.of_files(table.split(), client)
    return _recipe(survey, left_out, table.label)


def _find_roles(table: Table, target: str, weights: str | None, counts: str | None) -> Roles:
    if weights and counts:
        raise ValueError("Give a column of weights or a column of counts, not both.")
    [target] = find([target], table.names, "target")
    weights = find([weights], table.names, "weights column")[0] if weights else None
    counts = find([counts], table.names, "counts column")[0] if counts else None
    if target in (weights, counts):
        raise ValueError(f"{target!r} cannot be both the target and the weights or counts.")
    return Roles(target, weights, counts)


def _choose(
    table: Table, roles: list[str], columns: Sequence[str] | None, drop: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The candidate predictors, and the reason for each column that is not one."""
    chosen = set(table.names if columns is None else find(columns, table.names, "chosen column"))
    dropped = set(find(drop, table.names, "column to drop"))
    if clashes := dropped.intersection(roles):
        raise ValueError(f"Cannot drop {quoted(sorted(clashes))}: it holds the target, weights or counts.")
    left_out = {}
    for name in table.names:
        if name in dropped:
            left_out[name] = "dropped on request"
        elif name not in chosen and name not in roles:
            left_out[name] = "not among the chosen columns"
        elif columns is None and is_unnamed(name) and name not in roles:
            left_out[name] = "no name in the header, as with row numbers"
    return [name for name in table.names if name not in left_out and name not in roles], left_out


def _recipe(survey: Survey, left_out: dict[str, str], label: str) -> Recipe:
    (target, weights, counts), n_rows = survey.roles, survey.tally.n_rows
    if not survey.n_read:
        raise ValueError(f"There are no rows below the header of {label}.")
    if not n_rows:
        weighted = " and a positive weight" if survey.roles.weighting else ""
        raise ValueError(f"No row of {label} has a value of the target {target!r}{weighted}.")
    used, unusable = survey.finish()
    left_out = left_out | unusable
    if not used:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in list(left_out.items())[:5])
        raise ValueError(f"There is no column in {label} to predict {target!r} from.{reasons}")
    products = survey.products.pairs(used, survey.tally)
    recipe = Recipe(target, used, weights, counts, products, left_out, n_rows, survey.n_read - n_rows)
    if clashes := [name for name, count in Counter(recipe.feature_names).items() if count > 1]:
        raise ValueError(f"The table already has {quoted(clashes)}. Drop or rename it to add the product.")
    return recipe
