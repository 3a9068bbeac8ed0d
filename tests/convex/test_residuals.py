import numba
import numpy as np
import pytest
from scipy import sparse

from sparsewise.convex.residuals import Residual, entries_of, inner_products
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample

products = numba.njit(lambda entries, few, many, out, scratch: inner_products(entries, few, many, out, scratch))


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("few", "many"), [(1, 1), (4, 8), (5, 11), (7, 2)])
def test_inner_products_are_the_gram_matrix(store, few, many):
    rng = np.random.default_rng(few)
    X = rng.normal(size=(37, 20)) * (rng.random((37, 20)) < 0.5)
    sample = read_sample(store(X), rng.normal(size=37))
    design = prepare(sample, Terms.read(sample.encoding, True)).design
    entries, left, right, out = (
        entries_of(design),
        rng.permutation(20)[:few],
        rng.permutation(20)[:many],
        np.zeros((8, 12)),
    )
    products(entries, left, right, out, Residual(np.zeros(37), np.zeros(entries.loadings.shape[1])))
    np.testing.assert_allclose(out[:few, :many], design.gram()[np.ix_(left, right)], atol=1e-12)
