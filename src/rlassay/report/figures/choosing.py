"""The part of a result that a plotting function was asked for."""

from collections.abc import Iterable

from rlassay.domain.behaviour import Behaviour, ExplainResult
from rlassay.domain.explanation import Explanation
from rlassay.inputs.errors import InputError, listed, suggest
from rlassay.ranking.result import RankingResult
from rlassay.ranking.study_result import StudyResult

Ranked = RankingResult | StudyResult
Explained = Ranked | ExplainResult


def ranking_of(result: Ranked) -> RankingResult:
    return result.ranking if isinstance(result, StudyResult) else result


def chosen(word: str, wanted: str | None, choices: Iterable[str]) -> str:
    """The one that is wanted, which may go unsaid where there is only one."""
    names = list(dict.fromkeys(choices))
    if not names:
        raise InputError(f"This result has no {word} with the data for this figure")
    if wanted is None and len(names) > 1:
        raise InputError(f"Say which {word} to draw", remedy=f"Give {word}= one of: {listed(names)}")
    if wanted is not None and wanted not in names:
        raise InputError(f"There is no {word} '{wanted}' to draw", remedy=suggest(wanted, names))
    return names[0] if wanted is None else wanted


def explained(result: Explained, algorithm: str | None, task: str | None) -> tuple[Behaviour, Explanation]:
    behaviour = result.behaviour if isinstance(result, ExplainResult) else ranking_of(result).behaviour
    if behaviour is None:
        raise InputError("This figure needs states and actions", remedy="Rank steps with a domain file")
    task = chosen("task", task, (each.task for each in behaviour.by_algorithm))
    found = {each.algorithm: each for each in behaviour.by_algorithm if each.task == task}
    return behaviour, found[chosen("algorithm", algorithm, found)]
