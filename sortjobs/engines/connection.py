"""Joining or starting Ray."""

from sortcore.shuffle.engine import Engine
from sortcore.workspace import Limits


def connect(address: str | None, limits: Limits) -> Engine:
    raise NotImplementedError
