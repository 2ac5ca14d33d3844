# Any two scikit-learn estimators or pipelines. The classifier needs predict_proba.
_target_: vidoubt.meta.estimators.Estimators
classifier: { _target_: sklearn.ensemble.ExtraTreesClassifier }
regressor: { _target_: sklearn.ensemble.ExtraTreesRegressor }
