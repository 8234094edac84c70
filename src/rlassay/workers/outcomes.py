"""What becomes of a job."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Job = TypeVar("Job")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Failure:
    """Why a job gave no value. One that "died" ended its own process; "killed" is from outside."""

    kind: Literal["raised", "timed out", "died", "killed"]
    reason: str
    traceback: str = ""


@dataclass(frozen=True)
class Outcome(Generic[Job, Value]):
    """A job, its position among the jobs, and either its value or its failure."""

    index: int
    job: Job
    value: Value | None
    failure: Failure | None
    seconds: float


class WorkerError(OSError):
    """The jobs can't be run at all, through no fault of any one of them."""

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        super().__init__(message)
        self.failure = failure
