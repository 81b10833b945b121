"""`fewsound.index`."""

from fewsound.audio.sources import check_channel
from fewsound.common.errors import warn
from fewsound.common.files import PathLike, as_path
from fewsound.encoders import Encoder, load_encoder
from fewsound.indexing import Index
from fewsound.indexing.frames import Layer
from fewsound.indexing.updating import UpdateOptions, update
from fewsound.model import Model
from fewsound.survey.consulting import ModelLike, model_of


def index(
    folder: PathLike,
    output: PathLike,
    model: ModelLike | None = None,
    *,
    sites: PathLike | None = None,
    time_pattern: str | None = None,
    time_zone: str | None = None,
    channel: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    overwrite: bool = False,
) -> Index:
    """Index a folder of recordings, or bring its index up to date. A file that cannot be read gives a warning.

    Args:
        folder: The archive, which is only read.
        output: The index, a folder such as `archive.index`.
        model: Says which encoder and speeds to store. By default, `builtin` for sounds at natural speed.
        sites: A table with `path`, and `site` or `start`. What it says is remembered.
        time_pattern: As in `Model.detect`. It is remembered.
        time_zone: Likewise.
        channel: One channel to store, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
        ray: Spread the files over the Ray cluster at this address, or over a new `local` one.
        overwrite: Repair a damaged index, or turn it to another archive. Its decisions are kept.
    """
    options = UpdateOptions(as_path(sites) if sites else None, time_pattern, time_zone, workers, ray, overwrite)
    wanted = layers_of(None if model is None else model_of(model), channel)
    for failure in update(as_path(folder), as_path(output), wanted, options).failures:
        warn(f"{failure}; left out")
    return Index(output)


def layers_of(model: Model | None, channel: int | None) -> dict[Layer, Encoder]:
    check_channel(channel)
    if model is None:
        if channel is None:
            return {}
        encoder = load_encoder()
        return {Layer.of(encoder, 1, channel): encoder}
    channel = channel or model.marked_channel
    return {Layer.of(model.encoder, scale.slowdown, channel): model.encoder for scale in model.scales.values()}
