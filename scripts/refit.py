"""Export and refit all that rests on `builtin`: `python scripts/refit.py CORPORA [--sound-branch FILE] [--kinds ...]`.

FILE is the result of `distil_sounds.py`. Features are cached, so only what has changed is heard again. The calibration
and the graph head come after this, by their own scripts.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from safetensors.torch import load_file

from fewsound.encoders import KINDS
from fewsound.encoders.networks.builtin import SOUND_BRANCH, save_branch
from fewsound.encoders.networks.sound_branch import SoundBranch
from fewsound.encoders.whisper_weights import REVISIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--sound-branch", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    arguments = parser.parse_args()
    if arguments.sound_branch:
        trained = load_file(arguments.sound_branch)
        save_branch({name: trained[name] for name in SoundBranch().state_dict()}, SOUND_BRANCH)

    def run(script: str, *names: str) -> None:
        subprocess.run([sys.executable, Path(__file__).with_name(script), arguments.corpora, *names], check=True)

    run("export_networks.py", *(f"builtin.{kind}" for kind in arguments.kinds))
    run("fit_projections.py", *(f"{name}.{kind}" for name in ("builtin", *REVISIONS) for kind in arguments.kinds))
    run("fit_likeness.py")
    if "sounds" in arguments.kinds:
        run("fit_first_release.py")


if __name__ == "__main__":
    main()
