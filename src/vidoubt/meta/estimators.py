"""Any pair of scikit-learn estimators as a meta model."""

import pkgutil
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vidoubt.meta.inputs import flat
from vidoubt.meta.model import Predictor, Rows, Task


class Estimators:
    """Takes their dotted names, and settings that both have. Nothing is chosen on validation."""

    def __init__(self, *, classifier: str, regressor: str, **settings: Any) -> None:
        self._names = {Task.CLASSIFY: classifier, Task.REGRESS: regressor}
        self._settings = settings

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        estimator = pkgutil.resolve_name(self._names[task])(**self._settings)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed)
        model = make_pipeline(StandardScaler(), estimator).fit(flat(train.windows), train.target)
        if task is Task.REGRESS:
            return lambda windows: model.predict(flat(windows))
        return lambda windows: model.predict_proba(flat(windows))[:, 1]
