"""`demo`."""

import sys
from itertools import count
from pathlib import Path

import fewsound
from fewsound.cli.console import command_line, show
from fewsound.cli.enrolling import enrolled
from fewsound.cli.predicting import layout
from fewsound.common.errors import FewsoundError


def demo(folder: Path | None = None, /) -> None:
    """Make some sounds, learn them from five examples each, and label new takes. Needs no network.

    Args:
        folder: A new folder for the sounds and the model; by default `fewsound-demo`.
    """
    from fewsound.audio.synthetic import write_demo_sounds

    if folder is None:
        names = (Path("fewsound-demo" if number == 1 else f"fewsound-demo-{number}") for number in count(1))
        folder = next(name for name in names if not name.exists())
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FewsoundError(f"{folder}: already exists; name a new or empty folder")
    truth = write_demo_sounds(folder)
    show(f"Synthesised examples in {folder / 'examples'}, and new takes in {folder / 'recordings'}.")
    model = fewsound.enroll(folder / "examples", encoder="builtin")
    model.save(folder / "demo.fewsound")
    show(enrolled(model, chose_kind=False))
    show()
    predictions = model.predict(folder / "recordings")
    heading, line = layout("table", model.classes)
    sys.stdout.writelines([heading, *map(line, predictions)])
    right = sum(prediction.label == truth[Path(str(prediction.path))] for prediction in predictions)
    show()
    show(f"{right} of {len(predictions)} right.")
    show()
    show("Now your own sounds. Put a few clips of each in a folder named after it (examples/owl/, examples/frog/):")
    show(f"  {command_line('enroll', 'examples/', '-o', 'my.fewsound')}")
    show(f"  {command_line('predict', 'my.fewsound', 'recordings/')}")
