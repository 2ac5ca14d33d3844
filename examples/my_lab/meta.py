"""A meta model: the mean target of the nearest training rows."""

from dataclasses import dataclass

from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vidoubt.meta.model import Predictor, Rows, Task


@dataclass
class Neighbours:
    count: int = 15

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        """Serves both tasks, as the mean of a target of 0 and 1 is a probability."""
        model = make_pipeline(StandardScaler(), KNeighborsRegressor(self.count))
        model.fit(train.windows[:, 0], train.target)
        return lambda windows: model.predict(windows[:, 0])
