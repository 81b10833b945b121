"""`train` and `reproduce`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import fewsound
from fewsound.cli import options
from fewsound.cli.console import command_line, show, show_json, show_table
from fewsound.training.settings import Settings

Training = Annotated[Settings | None, Parameter(name="*", group="Training settings")]
Device = Annotated[str, Parameter(help="`cpu`, `cuda`, `mps` or another PyTorch device; `auto` takes CUDA if it can.")]


def train(
    corpus: Path,
    /,
    *,
    output: options.Output,
    column: options.Column = None,
    device: Device = "auto",
    overwrite: options.Overwrite = False,
    settings: Training = None,
) -> None:
    """Train an encoder or a head. Run the same command again to resume.

    Args:
        corpus: A folder of class folders, a table, or a public corpus as it is distributed.
        output: The folder to write, which `--encoder` and `--head` then accept.
    """
    settings = settings or Settings()
    result = fewsound.train(
        options.table(corpus, column), output, device=device, overwrite=overwrite, **asdict(settings)
    )
    before, after = f"{result.untrained_accuracy:.1f}%", f"{result.validation_accuracy:.1f}%"
    accuracy = f"{result.validation_way}-way accuracy on held-out classes"
    if result.best_episode:
        show(f"Kept episode {result.best_episode:,} of {result.episodes:,}: {accuracy} went from {before} to {after}.")
    else:
        show(f"Kept the starting weights, since no episode improved on their {accuracy}, {before}.")
    option = "--head" if settings.method == "gnn" else "--encoder"
    show(f"Wrote {output}, with metrics.csv and curves.png.")
    show(f"Next: {command_line('enroll', 'EXAMPLES', '-o', 'MODEL', option, output)}")


def reproduce(
    recipe: str,
    corpus: Path,
    /,
    *,
    output: options.Output = Path("runs"),
    short: bool = False,
    test_corpus: Path | None = None,
    trials: int | None = None,
    episodes: int | None = None,
    encoder: options.Encoder = None,
    changes: Annotated[list[str] | None, Parameter(name="--set")] = None,
    column: options.Column = None,
    device: Device = "auto",
    format: options.Report = "table",
) -> None:
    """Run the experiment behind a table or figure of the papers. Run the same command again to resume.

    Args:
        recipe: `etm-table1` to `etm-table5`, `etm-unlabeled`, `etm-overfitting`, `etm-improved`, `gnn-table1`,
            `gnn-table2`, `gnn-figure6`, `gnn-figure7`, `gnn-relative`, or a TOML file like them.
        corpus: The corpus to train on, and to test on unless another is given.
        output: The folder for the runs, which recipes share.
        short: Use the recipe's shortened settings, which suit a laptop.
        test_corpus: Test on this corpus.
        trials: Test episodes for each figure.
        episodes: Training episodes for each run.
        changes: Any other training setting, such as `--set width=0.25`.
        format: How to print the results.
    """
    from fewsound.training.recipe import parse_settings

    settings = parse_settings(changes or []) | options.given(episodes=episodes, encoder=encoder)
    trained_on, tested_on = options.table(corpus, column), test_corpus and options.table(test_corpus, column)
    result = fewsound.reproduce(
        recipe, trained_on, output, short=short, test_corpus=tested_on, trials=trials, device=device, **settings
    )
    if format == "json":
        show_json(asdict(result) | {"figures": [str(path) for path in result.figures]})
        return
    show(result.title)
    show(", ".join(f"{name} = {value}" for name, value in result.settings.items()))
    for table in result.tables:
        show()
        show(table.caption)
        show_table(table.headings, table.rows)
    for path in result.figures:
        show(f"Wrote {path}")
