"""Any pair of scikit-learn estimators as a meta model."""

import pkgutil
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vidoubt.meta.inputs import flat
from vidoubt.meta.model import Predictor, Rows, Task


class Estimators:
    """Each is a class's `_target_` and its settings. Nothing is chosen on validation rows."""

    def __init__(self, *, classifier: dict[str, Any], regressor: dict[str, Any]) -> None:
        self._settings = {Task.CLASSIFY: classifier, Task.REGRESS: regressor}

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        settings = dict(self._settings[task])
        estimator = pkgutil.resolve_name(settings.pop("_target_"))(**settings)
        if "random_state" in estimator.get_params() and "random_state" not in settings:
            estimator.set_params(random_state=seed)
        model = make_pipeline(StandardScaler(), estimator).fit(flat(train.windows), train.target)
        if task is Task.REGRESS:
            return lambda windows: model.predict(flat(windows))
        return lambda windows: model.predict_proba(flat(windows))[:, 1]
