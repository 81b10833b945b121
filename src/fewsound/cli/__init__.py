"""The command line: parse, call the library, show."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from fewsound import __version__
from fewsound.cli import deciding, demo, detecting, enrolling, evaluating, indexing, predicting, serving, training
from fewsound.cli.console import NOTHING_DONE, say
from fewsound.common.errors import FewsoundError, FewsoundWarning
from fewsound.common.progress import show_progress

_INTERRUPTED, _PIPE_CLOSED = 130, 141

app = App(
    name="fewsound",
    help="Label recordings from a few examples of each sound. New here? Run `fewsound demo`.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_COMMANDS: tuple[Callable[..., int | None], ...] = (
    demo.demo,
    enrolling.enroll,
    predicting.predict,
    detecting.detect,
    detecting.listen,
    indexing.index,
    indexing.search,
    indexing.presence,
    deciding.sample,
    deciding.decide,
    deciding.decisions,
    deciding.threshold,
    deciding.learn,
    serving.serve,
    enrolling.add,
    enrolling.remove,
    enrolling.info,
    enrolling.export,
    predicting.embed,
    evaluating.evaluate,
    evaluating.compare,
    training.train,
    training.reproduce,
)
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_order)


def main(arguments: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # the last collection would take a tenth as long as labelling one file
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results sent to a file must hold any name, whatever the code page. File names need not be valid text.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings(), show_progress():
            warnings.simplefilter("default", FewsoundWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", "yellow")
            return app(arguments, exit_on_error=False) or 0
    except CycloptsError:  # already shown
        return NOTHING_DONE
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (FewsoundError, OSError) as error:
        for line in str(error).splitlines():
            say(f"error: {line}", "red")
        return NOTHING_DONE
    except KeyboardInterrupt:
        return _INTERRUPTED
