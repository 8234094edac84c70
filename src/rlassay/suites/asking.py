"""Asking a system about logged decisions. Every answer is fresh: none is stored."""

import pickle
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from rlassay.suites.answers import Answer
from rlassay.suites.dispatch import Dispatcher, Execution
from rlassay.suites.player import Job, Player
from rlassay.suites.program import Fault
from rlassay.suites.suite import Suite

# A question is often answered sooner than it can be sent, so they go in batches.
_LARGEST_BATCH = 250
_FEWEST_BATCHES = 64


def ask(suite: Suite, execution: Execution, questions: Sequence[tuple[str, Any]]) -> list[Answer]:
    """The system's answer to each pair of a case's id and an input."""
    dispatcher = Dispatcher(suite, execution)
    jobs = [Job(case_id, pickle.dumps(given)) for case_id, given in questions]
    answers: dict[int, Answer] = {}
    # What a slow, hung or crashed batch leaves is asked singly, so that only the call to blame is missing.
    for size in (min(len(jobs) // _FEWEST_BATCHES + 1, _LARGEST_BATCH), 1):
        left = [position for position in range(len(jobs)) if position not in answers]
        batches = [left[start : start + size] for start in range(0, len(left), size)]
        work = [[jobs[position] for position in batch] for batch in batches]
        label = "Asking the policy"
        results = dispatcher.run(Player.answer, work, label, watched=False, limits=min(size, 2))
        with closing(results):
            for at, result in results:
                replies = [(None, result)] * (size == 1) if isinstance(result, Fault) else result.replies
                for position, (value, fault) in zip(batches[at], replies, strict=False):
                    if fault and fault.kind == "unusable":
                        raise suite.error(fault.reason, None, "system", "callable")
                    answers[position] = Answer(value, fault.reason if fault else None)
    return [answers[position] for position in range(len(jobs))]
