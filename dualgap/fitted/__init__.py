"""Private. What lies between a solved problem and a model that predicts, for any number of classes.

    pairs        the problem of each pair of classes
    together     small pairs, solved and proved in one pass
    liblinear    each class against the rest, with a penalised intercept
    reports      the reports of one fit, with their joint verdict and bounds
    predictor    scores and outcomes of new rows
    voting       from the pairs' scores to a class, or to probabilities

The estimators, `select`, the audit and saved models all build on it. It may import api/ and what is below.
Only the modules named after scikit-learn import that library.
"""
