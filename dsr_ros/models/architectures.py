"""The kinds of network that a model may hold."""

from typing import NamedTuple


class Architecture(NamedTuple):
    inputs: str  # what it is fed: a key of `pipeline.adapters.ADAPTERS`
    network: str  # the PyTorch class, as module.Class within this package


ARCHITECTURES = {
    "progressive": Architecture(inputs="features", network="modules.Progressive"),
    "song": Architecture(inputs="depth", network="modules.Song"),
    "msg": Architecture(inputs="depth and colour", network="baselines.Msg"),
    "mspf": Architecture(inputs="depth and colour", network="baselines.Mspf"),
}
