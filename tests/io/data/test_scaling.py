import numpy as np
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler

from dualgap.io.data.scaling import fit_scaler


def test_it_maps_the_training_range_as_scikit_learn_does():
    train, test = np.random.default_rng(0).normal(5, 30, size=(2, 20, 3))
    train[train < 0] = 0
    expected = MinMaxScaler((-1, 1)).fit(train).transform(test)
    for form in (np.asarray, sparse.csr_array):
        np.testing.assert_allclose(fit_scaler(form(train)).transform(form(test)), expected, atol=1e-14)


def test_a_constant_feature_becomes_zero_and_a_weight_of_zero_counts_for_nothing():
    X = np.array([[7.0, 0], [7, 4], [9, 1000]])
    assert fit_scaler(X, np.array([1, 2, 0])).transform(X[:2]).tolist() == [[0, -1], [0, 1]]


def test_large_sparse_data_stays_sparse():
    X = sparse.csr_array(([4.0, -1, 3], ([0, 1, 2], [0, 5, 5])), shape=(100_000, 100_000))
    scaled = fit_scaler(X).transform(X)
    assert sparse.issparse(scaled) and scaled.data.tolist() == [2, -0.5, 1.5]
