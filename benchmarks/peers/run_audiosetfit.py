"""audiosetfit on frozen whisper-tiny: `enroll EXAMPLES DIR` or `predict DIR AUDIO`."""

import sys
from pathlib import Path

from audiosetfit import AudioSetFitModel


def main(action: str, first: Path, second: Path) -> None:
    if action == "enroll":
        paths = sorted(first.glob("*/*"))
        model = AudioSetFitModel.from_pretrained("openai/whisper-tiny")
        model.fit([str(path) for path in paths], [path.parent.name for path in paths], show_progress_bar=False)
        model.save_pretrained(second)
    else:
        paths = sorted(second.iterdir()) if second.is_dir() else [second]
        labels = AudioSetFitModel.from_pretrained(str(first)).predict([str(path) for path in paths])
        print("\n".join(f"{path},ok,{label}" for path, label in zip(paths, labels, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
