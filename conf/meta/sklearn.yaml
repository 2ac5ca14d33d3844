# Any two scikit-learn estimators, with their settings.
_target_: vidoubt.meta.estimators.Estimators
classifier: { _target_: sklearn.ensemble.ExtraTreesClassifier }
regressor: { _target_: sklearn.ensemble.ExtraTreesRegressor }
