"""Miniature copies of the public corpora, with their real quirks."""

from collections import Counter

import pytest

from fewsound import FewsoundWarning
from fewsound.corpus import read_corpus
from fewsound.corpus.splits import event_split, speaker_split


def lay_out(folder, files):
    for name, text in (files if isinstance(files, dict) else dict.fromkeys(files, "x")).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def summary(folder):
    return [(clip.source.name, clip.label, clip.group) for clip in read_corpus(folder)]


def test_vctk_080_lists_audio_not_transcripts(tmp_path):
    files = [
        "wav48/p225/p225_001.wav",
        "wav48/p315/p315_001.wav",
        "txt/p225/p225_001.txt",
        "txt/p362/p362_001.txt",
        "wav48/p376/p376_295.raw",
    ]
    lay_out(tmp_path / "VCTK-Corpus", [*files, "speaker-info.txt"])
    assert (
        summary(tmp_path)
        == summary(tmp_path / "VCTK-Corpus/wav48")
        == [("p225_001.wav", "p225", None), ("p315_001.wav", "p315", None)]
    )


def test_vctk_092_takes_one_microphone(tmp_path):
    lay_out(
        tmp_path / "wav48_silence_trimmed",
        [
            "p225/p225_001_mic1.flac",
            "p225/p225_001_mic2.flac",
            "p280/p280_001_mic1.flac",
            "s5/s5_001_mic1.flac",
            "log.txt",
        ],
    )
    assert [label for _, label, _ in summary(tmp_path)] == ["p225", "p280", "s5"]


def test_fsd_kaggle_pools_train_and_test(tmp_path):
    lay_out(tmp_path, ["FSDKaggle2018.audio_train/00044347.wav", "FSDKaggle2018.audio_test/00326aa9.wav"])
    tables = {
        "train_post_competition.csv": "fname,label,manually_verified,freesound_id,license\n00044347.wav,Hi-hat,0,28739,Attribution\nffff.wav,Bus,1,5,CC0\n",
        "test_post_competition_scoring_clips.csv": "fname,label,usage,freesound_id,license\n00326aa9.wav,Oboe,Private,355125,Attribution\n",
    }  # fmt: skip
    lay_out(tmp_path / "FSDKaggle2018.meta", tables)
    with pytest.warns(FewsoundWarning, match="ffff.wav"):
        assert summary(tmp_path) == [("00044347.wav", "Hi-hat", "28739"), ("00326aa9.wav", "Oboe", "355125")]


def test_fsd_kaggle_as_the_competition_had_it(tmp_path):
    lay_out(
        tmp_path,
        {
            "audio_train/a.wav": "x",
            "audio_test/b.wav": "x",
            "train.csv": "fname,label,manually_verified\na.wav,Cello,1\n",
        },
    )
    assert summary(tmp_path) == [("a.wav", "Cello", None)]


def test_esc50_groups_takes_by_their_recording(tmp_path):
    table = "filename,fold,target,category,esc10,src_file,take\n1-100-A-0.wav,1,0,dog,True,100,A\n1-100-B-0.wav,1,0,dog,True,100,B\n"
    lay_out(tmp_path, {"audio/1-100-A-0.wav": "x", "audio/1-100-B-0.wav": "x", "meta/esc50.csv": table})
    assert summary(tmp_path) == [("1-100-A-0.wav", "dog", "100"), ("1-100-B-0.wav", "dog", "100")]


def test_librispeech_from_any_level(tmp_path):
    lay_out(
        tmp_path / "LibriSpeech",
        ["SPEAKERS.TXT", "dev-clean/84/121123/84-121123-0000.flac", "dev-clean/84/121123/84-121123.trans.txt"],
    )
    for folder in ("", "LibriSpeech", "LibriSpeech/dev-clean"):
        assert summary(tmp_path / folder) == [("84-121123-0000.flac", "84", "121123")]


def test_speech_commands_leaves_out_the_noise_and_splits_its_words(tmp_path):
    lay_out(
        tmp_path,
        ["_background_noise_/pink_noise.wav", "testing_list.txt", *(f"w{n}/0a7c_nohash_0.wav" for n in range(35))],
    )
    clips = read_corpus(tmp_path)
    assert {clip.group for clip in clips} == {"0a7c"}
    assert Counter(clip.split for clip in clips) == {"train": 24, "test": 7, "validation": 4}


def test_audioset_takes_the_first_label(tmp_path):
    rows = '--PJHxphWEs, 30.000, 40.000, "/m/09x0r,/t/dd00088"\nYabcdefghij, 0.000, 7.000, "/m/0dgw9r"\ngone0000000, 0.000, 10.000, "/m/09x0r"\n'
    heading = "# Segments csv created\n# num_ytids=3\n# YTID, start_seconds, end_seconds, positive_labels\n"
    names = 'index,mid,display_name\n0,/m/09x0r,"Speech, any"\n'
    lay_out(
        tmp_path, {"class_labels_indices.csv": names, "clips/Y--PJHxphWEs_30.wav": "x", "clips/Yabcdefghij.flac": "x"}
    )
    for text, path in ((heading + rows, tmp_path), (rows, tmp_path / "balanced_train_segments.csv")):
        lay_out(tmp_path, {"balanced_train_segments.csv": text})
        with pytest.warns(FewsoundWarning, match="1 of its 3"):
            assert [label for _, label, _ in summary(path)] == ["Speech, any", "/m/0dgw9r"]


def test_the_papers_splits():
    assert Counter(speaker_split(map(str, range(109))).values()) == {"train": 76, "test": 22, "validation": 11}
    folds = [event_split(map(str, range(41)), fold) for fold in range(3)]
    assert all(Counter(fold.values()) == {"train": 28, "validation": 3, "test": 10} for fold in folds)
    assert folds[0] != folds[1] != folds[2]
