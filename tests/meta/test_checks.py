"""`check_model` refuses what can never work, and nothing else."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from vidoubt.errors import InputError
from vidoubt.meta.boosting import Boosting
from vidoubt.meta.estimators import Estimators
from vidoubt.meta.model import Task, check_model, dry_run_rows

TREE = DecisionTreeClassifier()


@pytest.mark.parametrize(
    "classifier",
    [
        KNeighborsClassifier(n_neighbors=50),
        KNeighborsClassifier(n_neighbors=500),
        make_pipeline(PCA(n_components=20), TREE),
        make_pipeline(PCA(n_components=200), TREE),
        make_pipeline(make_column_transformer(("passthrough", [70])), TREE),
        make_pipeline(SequentialFeatureSelector(TREE, n_features_to_select=60), TREE),
        HistGradientBoostingClassifier(categorical_features=[70]),
        LogisticRegressionCV(cv=100),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [300, 500]}),
        StackingClassifier([("tree", TREE)]),
        StackingClassifier([("near", KNeighborsClassifier(n_neighbors=500))]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_an_estimator_that_needs_only_more_data_passes(classifier):
    check_model(Estimators(classifier=classifier, regressor=Ridge()))


@pytest.mark.parametrize(
    ("classifier", "regressor", "message"),
    [
        (KNeighborsClassifier(n_neighbors=0), Ridge(), "classifier: .*n_neighbors"),
        (DecisionTreeClassifier(max_features="half"), Ridge(), "max_features"),
        (make_pipeline(PCA(200), DecisionTreeClassifier(max_depth=-1)), Ridge(), "max_depth"),
        (LogisticRegression(solver="lbfgs", l1_ratio=1), Ridge(), "lbfgs"),
        (ExtraTreesClassifier(oob_score=True), Ridge(), "bootstrap"),
        (LinearSVC(), Ridge(), "classifier needs predict_proba"),
        (make_pipeline(PCA(200), LinearSVC()), Ridge(), "classifier needs predict_proba"),
        (TREE, Ridge(alpha=-1), "regressor: .*alpha"),
        (TREE, TREE, "regressor: .*continuous"),
        (TREE, PCA(), "regressor needs predict"),
        (TREE, Ridge, "regressor must be"),
        ({"max_depth": 2}, Ridge(), "classifier must be"),
    ],
)
def test_an_estimator_that_can_never_work_is_refused(classifier, regressor, message):
    with pytest.raises(InputError, match=message):
        check_model(Estimators(classifier=classifier, regressor=regressor))


def test_estimators_are_cloned_and_seeded_unless_they_have_a_seed():
    rows, others = dry_run_rows(Task.CLASSIFY, 40, 3), dry_run_rows(Task.CLASSIFY, 90, 3).windows

    def predict(seed, random_state):
        forest = ExtraTreesClassifier(3, random_state=random_state)
        model = Estimators(classifier=make_pipeline(forest), regressor=Ridge())
        values = model.fit(Task.CLASSIFY, rows, rows, seed)(others)
        assert vars(forest) == vars(ExtraTreesClassifier(3, random_state=random_state)) | {
            "estimator": forest.estimator
        }
        return values

    np.testing.assert_array_equal(predict(1, None), predict(2, 1))
    assert (predict(1, None) != predict(2, None)).any()


@pytest.mark.parametrize(
    "settings",
    [
        {"iterations": 100_000},
        {"ignored_features": [70], "monotone_constraints": {60: 1}},
        {"bootstrap_type": "Bernoulli", "subsample": 0.001},
        {"grow_policy": "Depthwise", "min_data_in_leaf": 5000},
        {"random_state": 3, "verbose": 10},
        {"allow_writing_files": True, "train_dir": "logs"},
        {"task_type": "GPU", "bootstrap_type": "Poisson"},
    ],
)
def test_valid_catboost_settings_pass_and_leave_no_trace(settings, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    check_model(Boosting(**settings))
    assert (list(tmp_path.iterdir()), *capfd.readouterr()) == ([], "", "")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dept": 3}, "Did you mean depth?"),
        ({"depth": 40}, "depth"),
        ({"depth": "deep"}, "depth"),
        ({"iterations": -1}, "iterations"),
        ({"rsm": 2}, "(?i)rsm"),
        ({"grow_policy": "Upwards"}, "Upwards"),
        ({"loss_function": "MAE"}, "cannot be set"),
        ({"class_weights": [1, 2]}, "class weights"),
    ],
)
def test_catboost_settings_that_can_never_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        check_model(Boosting(**settings))


def test_a_users_model_needs_the_protocols_fit_and_may_check_itself():
    class Picky:
        def fit(self, task, train, validation, seed): ...

        def check_settings(self):
            raise InputError("k must be odd.")

    with pytest.raises(InputError, match="k must be odd"):
        check_model(Picky())
    with pytest.raises(InputError, match=r"Ridge is no meta model"):
        check_model(Ridge())
