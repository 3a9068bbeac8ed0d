import numpy as np
import pytest

import sparsewise as sw


def test_the_rademacher_problem_is_the_talks():
    X, y, coef, sigma = sw.datasets.make_rademacher(5000, 8, 4, random_state=1)
    assert set(np.unique(X)) == {-1, 1}
    assert coef.tolist() == [1] * 4 + [0] * 4
    assert np.std(y - X @ coef) == pytest.approx(sigma, rel=0.05) == 2 / 3


def test_the_correlated_problem_has_its_correlation_and_signal():
    X, _, coef, sigma = sw.datasets.make_correlated(20_000, 6, 3, correlation=0.7, snr=2)
    np.testing.assert_allclose(np.cov(X.T)[0], 0.7 ** np.arange(6), atol=0.03)
    assert np.var(X @ coef) / sigma**2 == pytest.approx(2, rel=0.05)
    with pytest.raises(ValueError, match="size must be"):
        sw.datasets.make_correlated(10, 3, 4)


def test_diabetes_is_in_its_own_units():
    X, y = sw.datasets.load_diabetes()
    assert (X.shape, y.name, X["blood_pressure"][0]) == ((442, 10), "progression", 101)
