"""Measure YAMNet's centre and cosine scale: `python scripts/measure_yamnet.py CORPORA yamnet.tflite`.

CORPORA holds `esc50`. Only the CC0 and CC-BY clips of its train and validation classes are read.
"""

import argparse
from pathlib import Path

import numpy as np
from open_audio import open_clips

from fewsound import load_audio
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import unit
from fewsound.common.files import atomic_write
from fewsound.encoders.pooling import merge
from fewsound.encoders.published.encoder import open_file
from fewsound.encoders.published.statistics import YAMNET_STATISTICS, Statistics, signature_sound
from fewsound.heads.fitting import fit_scale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("model", type=Path)
    arguments = parser.parse_args()
    encoder, clips = open_file(arguments.model), open_clips(arguments.corpora / "esc50")
    summaries = (merge(map(encoder.summarise, sounding_pieces([load_audio(clip.source)]))) for clip in clips)
    vectors = np.array([encoder.uncentred(summary) for summary in summaries], np.float32)
    centre = vectors.mean(axis=0)
    signature = encoder.uncentred(encoder.summarise(signature_sound()))
    statistics = Statistics(signature, centre, fit_scale(clips, unit(vectors - centre)))
    with atomic_write(YAMNET_STATISTICS) as file:
        file.write(statistics.to_bytes())
    print(len(clips), "clips:", statistics.scale)


if __name__ == "__main__":
    main()
