import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fewsound
from fewsound.sklearn import AudioEmbedder, FewShotClassifier


@pytest.fixture
def labelled(demo):
    paths = sorted(demo.glob("examples/*/*"))
    return paths, [path.parent.name for path in paths]


def test_pipelines_cross_validate_and_pickle(labelled):
    pipeline = make_pipeline(AudioEmbedder("builtin"), FewShotClassifier("neighbours"))
    assert cross_val_score(pipeline, *labelled, cv=2).mean() == 1
    assert pickle.loads(pickle.dumps(pipeline.fit(*labelled))).score(*labelled) == 1 and pipeline[0].kind_ == "sounds"


def test_on_audio_the_classifier_gives_the_models_scores(labelled, model, demo):
    asked = [fewsound.load_audio(path) for path in sorted(demo.glob("recordings/*"))]
    probabilities = FewShotClassifier(encoder="builtin").fit(*labelled).predict_proba(asked)
    np.testing.assert_allclose(probabilities, [list(p.scores.values()) for p in model.predict(asked)], atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_classifier_keeps_scikit_learns_conventions():
    rounding = dict.fromkeys(["check_methods_subset_invariance", "check_methods_sample_order_invariance"], "float32")
    check_estimator(FewShotClassifier(), expected_failed_checks=rounding)
