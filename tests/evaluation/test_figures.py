import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import fewsound
from fewsound.corpus import read_corpus
from fewsound.evaluation.metrics import auc, calibration_error, class_averaged_auc
from fewsound.evaluation.protocol import Protocol


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=30))
def test_auc_equals_scikit_learns(pairs):
    scores, positive = map(np.array, zip(*pairs, (2, True), (3, False), strict=True))
    assert auc(scores, positive) == pytest.approx(roc_auc_score(positive, scores))


def test_class_averaged_auc_and_calibration_error_by_hand():
    scores, right = np.array([0.95, 0.95, 0.25, 0.65, 0.95]), np.array([True, False, False, True, True])
    assert class_averaged_auc(scores, right, np.array([0, 0, 1, 1, 2])) == (0.5 + 1) / 2
    assert calibration_error(scores, right) == pytest.approx((3 * (0.95 - 2 / 3) + 0.25 + 0.35) / 5)


def test_mislabelling_gives_each_class_one_stranger(corpus):
    clips, protocol = read_corpus(corpus), Protocol(episodes=30, mislabeled=0.2)
    episodes = protocol.draw(protocol.sampler(clips))
    assert ((episodes.supports // 10 != episodes.classes[..., None]).sum(axis=2) == 1).all()


def test_unknown_classes_are_measured_and_leave_accuracy_alone(demo):
    result = fewsound.evaluate(demo / "examples", encoder="builtin", way=3, unknown=3, shot=3, episodes=30)
    assert result.accuracy == 100 and result.trials.enrolled.mean() == 0.5
    assert result.open_set["accepted"] > 90 and result.open_set["rejected"] > 85 and result.open_set["auroc"] > 0.99


@pytest.mark.parametrize("shot", [1, 5])
def test_confidence_means_what_it_says_on_real_sounds(shared, whisper, shot):
    syllables = [clip for clip in read_corpus(shared / "corpora/detect-bengalese-finch") if "bird0" in clip.label][
        5:2600:7
    ]
    assert fewsound.evaluate(syllables, kind="sounds", shot=shot, episodes=200).ece < 0.06


def test_the_report_is_whole_in_itself_and_keeps_names_as_text(corpus, tmp_path):
    files = sorted(corpus.glob("*/*"))
    classes = {"<script>$\\x$": files[5:15], "鶏": files[15:25], "c": files[:5] + files[25:30]}
    fewsound.evaluate(classes, way=3, shot=2, episodes=10, encoder="builtin", head="gnn", report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.count("<img") == 6 and "<audio" in page and "<script" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'src="(\w+):', page)) == {"data"}
    with pytest.raises(fewsound.FewsoundError, match="already exists"):
        fewsound.evaluate(classes, report=tmp_path / "r.html")
