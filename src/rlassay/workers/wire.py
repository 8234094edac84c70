"""The messages between a process and the child that runs its jobs."""

import pickle
from typing import IO, NamedTuple

from rlassay.workers.outcomes import Failure

_LENGTH_BYTES = 8


class Reply(NamedTuple):
    """A job's result, its value still pickled so that only the caller need be able to load it."""

    value: bytes = b""
    failure: Failure | None = None
    seconds: float = 0.0


def pickled_for_workers(value: object) -> bytes:
    """Bytes need no cloudpickle, whose import and calls would weigh on a suite of short episodes."""
    if value is None or isinstance(value, bytes):
        return pickle.dumps(value)
    import cloudpickle

    pickled: bytes = cloudpickle.dumps(value)
    return pickled


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(_LENGTH_BYTES))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    """The next whole message. Raises EOFError once the other side has gone."""
    header = pipe.read(_LENGTH_BYTES)
    length = int.from_bytes(header)
    if len(header) < _LENGTH_BYTES or len(message := pipe.read(length)) < length:
        raise EOFError
    return message
