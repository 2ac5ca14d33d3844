# Any two scikit-learn estimators. Every other key is given to both.
_target_: vidoubt.meta.estimators.Estimators
classifier: sklearn.ensemble.ExtraTreesClassifier
regressor: sklearn.ensemble.ExtraTreesRegressor
