"""Saving and loading fitted models, as a ZIP archive of one JSON document and raw arrays."""

import json
import os
import zipfile
import zlib
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import sparsewise
from sparsewise.estimators.base import LinearModel
from sparsewise.io.atomic import atomic_write
from sparsewise.io.models_codec import decode, decode_parameter, encode, encode_parameter, not_saved
from sparsewise.io.models_inputs import RecipeEncoding
from sparsewise.io.models_schema import FORMAT, METHODS, VERSION
from sparsewise.io.recipe import Recipe
from sparsewise.problem.encoding import Encoding

_DOCUMENT = "model.json"
# Only small members are compressed. So a true model, of any size, unpacks to little more than its file.
_LARGEST_COMPRESSED = 2**22
MAX_GROWTH = 2**28
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError)
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, *_DAMAGE)


def save(model: Any, path: str | os.PathLike[str], *, recipe: Recipe | None = None) -> None:
    """Write a fitted linear estimator to a file that holds no code and no training rows.

    Parameters
    ----------
    model : estimator
    path : path
        It is replaced only once the new file is complete.
    recipe : Recipe, optional
        How the model's X was made from a table. The loaded model then prepares DataFrames in the same way.

    Examples
    --------
    >>> import pathlib, tempfile, sparsewise as sw
    >>> X, y = sw.datasets.load_diabetes()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sw.save(sw.Lasso(alpha=25.0).fit(X, y), pathlib.Path(folder, "lasso.sw"))
    ...     sw.load(pathlib.Path(folder, "lasso.sw")).alpha_
    25.0
    """
    method = _method_of(model)
    check_is_fitted(model)
    encoding = model.encoding_
    recipe = recipe or getattr(encoding, "recipe", None)
    _check_recipe(recipe, encoding)
    parameters = model.get_params()
    if not isinstance(parameters.get("cv", 0), Integral):  # a list of splits would name the training rows
        parameters["cv"] = not_saved(parameters["cv"])
    arrays: dict[str, bytes] = {}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": sparsewise.__version__,
        "method": method,
        "parameters": {name: encode_parameter(value) for name, value in parameters.items()},
        "encoding": {"n_features": encoding.n_features, "names": encoding.names, "levels": encoding.levels},
        "recipe": recipe and recipe.to_json(),
        "fit": {
            name: encode(getattr(model, f"{name}_", None), kind, f"fit/{name}", arrays)
            for name, kind in METHODS[method].fields.items()
        },
    }
    members = {_DOCUMENT: json.dumps(document, indent=1, allow_nan=False).encode(), **arrays}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            packing = zipfile.ZIP_DEFLATED if len(content) <= _LARGEST_COMPRESSED else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, packing)  # undated, so equal models give equal files


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a file that `save` or ``sparsewise fit --save`` wrote.

    A model from the shell takes a DataFrame like its training file: it picks its columns by name, reads
    dates, fills gaps and adds products. A damaged, foreign or newer file raises ValueError.
    """
    model, recipe = load_with_recipe(path)
    if recipe:
        model.encoding_ = RecipeEncoding(**vars(model.encoding_), recipe=recipe)
    return model


def load_with_recipe(path: str | os.PathLike[str]) -> tuple[Any, Recipe | None]:
    """The estimator, which takes prepared rows, and the recipe that prepares them if it has one."""
    document, arrays = _read(Path(path).expanduser())
    try:
        method = METHODS[document["method"]]
        parameters = {name: decode_parameter(value) for name, value in document["parameters"].items()}
        model = getattr(sparsewise, method.estimator)(**parameters)
        for name, kind in method.fields.items():
            if (value := decode(document["fit"][name], kind, arrays)) is not None:
                setattr(model, f"{name}_", value)
        model.encoding_ = _encoding(document["encoding"], model.coef_)
        recipe = None if document["recipe"] is None else Recipe.from_json(document["recipe"])
        _check_recipe(recipe, model.encoding_)
        if not np.isfinite([*model.coef_, model.intercept_]).all():
            raise ValueError("a coefficient is not finite")
    except _DAMAGE as error:
        raise _damaged(path) from error
    return model, recipe


def _method_of(model: Any) -> str:
    for name, method in METHODS.items():
        if isinstance(model, LinearModel) and type(model).__name__ == method.estimator:
            return name
    known = ", ".join(method.estimator for method in METHODS.values())
    raise TypeError(f"Cannot save a {type(model).__name__}. The first argument must be one of {known}.")


def _check_recipe(recipe: Recipe | None, encoding: Encoding) -> None:
    if recipe and recipe.feature_names != encoding.feature_names:
        raise ValueError("recipe does not give the columns that the model was fitted to.")


def _encoding(saved: dict[str, Any], coef: np.ndarray) -> Encoding:
    count, names = saved["n_features"], saved["names"]
    levels = {int(position): tuple(map(str, found)) for position, found in saved["levels"].items()}
    if (
        coef.shape != (count + sum(len(found) - 1 for found in levels.values()),)
        or not all(0 <= position < count and found for position, found in levels.items())
        or (names is not None and len(names) != count)
    ):
        raise ValueError("the columns do not match the coefficients")
    return Encoding(int(count), None if names is None else tuple(map(str, names)), levels)


def _read(path: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The document and the arrays of a file whose format and version are known."""
    foreign = ValueError(f"{path} is not a sparsewise model. `sparsewise fit --save` and `sw.save` write them.")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
        try:
            with zipfile.ZipFile(file) as archive:
                members, ours = archive.infolist(), _DOCUMENT in archive.namelist()
                size = sum(member.file_size for member in members)
                absurd = size > path.stat().st_size + MAX_GROWTH
                arrays = {m.filename: _unpack(archive, m) for m in members} if ours and not absurd else {}
            document = json.loads(arrays.pop(_DOCUMENT, "{}"))
        except _BAD_ARCHIVE as error:
            raise _damaged(path) from error
    if ours and absurd:
        raise ValueError(f"{path} would unpack to {size / 1e6:,.0f} MB, far more than a model of its size holds.")
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise foreign
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(path)
    if version > VERSION:
        raise ValueError(
            f"{path} is in model format {version}, and this sparsewise reads up to {VERSION}. Upgrade sparsewise."
        )
    return document, arrays


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more than the declared size, whose checksum the archive verifies."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _damaged(path: str | os.PathLike[str]) -> ValueError:
    return ValueError(f"The model file {path} is damaged. Copy it again, or fit and save the model again.")
