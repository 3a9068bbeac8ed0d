import numpy as np
import pandas as pd
import pytest
from obvious import regression
from scipy import sparse

from sparsewise.problem.encoding import MAX_LEVELS, Encoding
from sparsewise.problem.folds import make_splits
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("n", [30, 900])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_design_meets_one_contract(convert, n, intercept):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(n, 7)) * (rng.random((n, 7)) < 0.5), rng.normal(size=n), rng.random(n)
    X[:, 3] = 1e3 + rng.normal(size=n)
    X[:, 5] = 2 * X[:, 0]  # wiped out by the forced column
    sample = read_sample(convert(X), y, weights)
    problem = prepare(sample, Terms.read(sample.encoding, intercept, include=[0]))
    assert (problem.scaling.free.tolist(), problem.n, problem.dof) == ([1, 2, 3, 4, 6], n, n - 1 - intercept)

    root = np.sqrt(weights / weights.mean())[:, None]
    fixed, rest = root * np.column_stack([X[:, 0], *[np.ones(n)] * intercept]), root * np.c_[X[:, [1, 2, 3, 4, 6]], y]
    rest -= fixed @ np.linalg.lstsq(fixed, rest)[0]
    rest /= np.linalg.norm(rest, axis=0)
    gram, design, coefs = rest.T @ rest, problem.design, rng.normal(size=(5, 2))
    np.testing.assert_allclose(design.gram(), gram[:5, :5], atol=1e-10)
    np.testing.assert_allclose(design.transpose_dot(problem.y), gram[:5, 5], atol=1e-10)
    np.testing.assert_allclose(design.dot(coefs), design.take(np.arange(5)).T @ coefs, atol=1e-10)
    np.testing.assert_allclose(design.transpose_dot(design.dot(coefs)), gram[:5, :5] @ coefs, atol=1e-10)

    full = problem.scaling.to_full(np.linalg.solve(gram[:5, :5], gram[:5, 5]))
    everything = np.column_stack([X, np.full(n, intercept)])
    expected = everything @ np.linalg.lstsq(root * everything, root[:, 0] * y, rcond=1e-12)[0]
    np.testing.assert_allclose(everything @ full, expected, atol=1e-8)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [40, 2000])
def test_a_huge_mean_costs_no_digits(convert, n):
    X, y, _ = regression(n, 3)
    X = np.round(X * 64) / 64
    grams = []
    for shift in (0, 2.0**32):
        sample = read_sample(convert(X + shift), y)
        grams.append(prepare(sample, Terms.read(sample.encoding, True)).design.gram())
    np.testing.assert_allclose(*grams, atol=1e-6 if n > 500 else 1e-12)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
def test_identical_rows_are_found_and_share_a_fold(convert):
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((300, 40)) < 0.03), rng.integers(2, size=300)
    X[::2] *= np.where(X[::2] == 0, -1, 1)  # negative zeros are zeros
    sample = read_sample(convert(X), y)
    _, first, inverse = np.unique(np.c_[X + 0.0, y], axis=0, return_index=True, return_inverse=True)
    np.testing.assert_array_equal(sample.first_copy, first[inverse.ravel()])
    for train, test in make_splits(sample, 5, None, rng):
        assert not set(sample.first_copy[train]) & set(sample.first_copy[test])


def test_data_frames_of_every_kind_of_column():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, 2, 3], dtype="Int64"),
            "flag": [True, False, True],
            "when": pd.to_datetime(["1970-01-02", "1970-01-04", "1970-01-03"]),
            "grade": pd.Categorical([2, 1, 2], [2, 1]),
            "boxed": pd.Series([1.5, 2, 3], dtype=object),
        }
    )
    encoding, matrix = Encoding.learn(frame)
    assert encoding.column_names == ["count", "flag", "when", "grade=2", "grade=1", "boxed"]
    np.testing.assert_array_equal(matrix, [[1, 1, 1, 1, 0, 1.5], [2, 0, 3, 0, 1, 2], [3, 1, 2, 1, 0, 3]])


@pytest.mark.parametrize(
    ("values", "cause"),
    [([1.0, "12o.5", 3.0], "12o.5"), (["a", None, "b"], "NaN"), (list(map(str, range(MAX_LEVELS + 1))), "levels")],
)
def test_bad_text_columns_are_named(values, cause):
    with pytest.raises(ValueError, match=cause) as error:
        Encoding.learn(pd.DataFrame({"area": values}))
    assert "'area'" in str(error.value)
