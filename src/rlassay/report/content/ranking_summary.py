"""The first screen of a ranking, and of a study."""

import math
from collections.abc import Iterator
from dataclasses import replace

from rlassay.inputs.errors import listed
from rlassay.ranking.final_policies import YARDSTICKS, PolicyScore
from rlassay.ranking.metrics import RANKINGS
from rlassay.ranking.result import RankingResult
from rlassay.ranking.study_result import StudyResult
from rlassay.report.content import glossary
from rlassay.report.content.blocks import Board, Place, Summary
from rlassay.report.content.cells import counted, on_task
from rlassay.report.content.order import best_first
from rlassay.report.content.ranking_tables import nouns, ranking_sheet
from rlassay.report.numbers import number

YARDSTICK_WORDS = {"do-nothing": "doing nothing", "rule": "a simple fixed rule"}


def ranking_summary(result: RankingResult) -> Summary:
    verdict, (who, _) = result.verdict, nouns(result)
    tasks = [task.name for task in result.tasks]
    where = f" on {len(tasks)} tasks" if len(tasks) > 1 else on_task(tasks[0])
    points = [("What would settle it", verdict.advice)] if verdict.advice else []
    table = result.overall.get(result.ranking)
    return Summary(
        f"{counted(len(best_first(result)), who, result.evidence.subject)}{where}",
        verdict.statement,
        "good" if verdict.winner else "open",
        [*points, ("What it rests on", _basis(result))],
        _board(result) if table else None,
        [ranking_sheet(result, table)] if table else [],
        result.notes,
    )


def study_summary(result: StudyResult) -> Summary:
    summary = ranking_summary(result.ranking)
    *first, basis = summary.points
    if against := " ".join(_against_yardsticks(result)):
        first.append(("Against simpler policies", against))
    return replace(
        summary, title=f"A study of {summary.title}", points=[*first, basis], cautions=result.notes
    )


def _basis(result: RankingResult) -> str:
    unit = nouns(result)[1]
    ranked = sum(not run.left_out for run in result.runs)
    budgets = {(task.budget, task.clock) for task in result.tasks if task.budget}
    said = counted(ranked, "independent training run" if unit == "run" else unit)
    if len(budgets) == 1:
        ((budget, clock),) = budgets
        said += f", compared after {number(budget, 6)} {clock}"
    stopped = sum(bool(run.stopped) for run in result.runs)
    weights = result.overall[result.ranking].weights if result.overall.get(result.ranking) else {}
    usual = (
        set(weights.values()) <= {1}
        and set(weights) <= set(RANKINGS[result.ranking])
        and "score" not in weights
    )
    judged = (
        glossary.RANKINGS[result.ranking]
        if usual
        else listed(glossary.title(name).lower() for name, weight in weights.items() if weight)
    )
    said += f". Judged on {judged}{'' if set(weights.values()) <= {1} else ', with the declared weights'}."
    return said + f" {counted(stopped, unit)} failed or stopped early, and ranked last." * bool(stopped)


def _board(result: RankingResult) -> Board:
    rows, (who, _) = result.algorithms, nouns(result)
    # The ranks on a metric average (K + 1) / 2, which gives the total of one that is always first.
    best = 2 * sum(row.aggregate for row in rows) / len(rows) / (len(rows) + 1)
    places = [
        Place(
            row.place,
            row.name,
            row.aggregate,
            (len(rows) - row.aggregate / best) / (len(rows) - 1) if len(rows) > 1 else 1.0,
            "winner"
            if row.name == result.winner
            else ""
            if len(rows) == 1
            else "contender"
            if row.name in result.contenders
            else "beaten",
        )
        for row in rows
    ]
    caption = (
        "A longer bar and a lower rank total are better. A contender is one that no other beats by more than "
        "luck would explain."
    )
    return Board(who.capitalize(), places, caption * (len(rows) > 1))


def _against_yardsticks(result: StudyResult) -> Iterator[str]:
    """How the first-placed algorithm's final policies compare with the fixed ones."""
    first = [row.name for row in result.ranking.algorithms[:1]]
    policies = [each for each in result.policies if [each.name] == first and not each.fixed]
    clauses = [
        f"{_outcome(compared, to)} {YARDSTICK_WORDS[to]}{_where(compared, to)}"
        for to in YARDSTICKS
        if (compared := [each for each in policies if each.gap(to)])
    ]
    if clauses:
        yield f"On fresh epidemics, the final policies of {first[0]} {', and '.join(clauses)}."


def _sides(policies: list[PolicyScore], to: str) -> list[int]:
    gaps = [gap for each in policies if (gap := each.gap(to))]
    return [0 if math.isnan(gap.lower) else (gap.lower > 0) - (gap.upper < 0) for gap in gaps]


def _outcome(policies: list[PolicyScore], to: str) -> str:
    sides = _sides(policies, to)
    return "do better than" if 1 in sides else "do worse than" if -1 in sides else "can't be told from"


def _where(policies: list[PolicyScore], to: str) -> str:
    sides = _sides(policies, to)
    if len(set(sides)) == 1:
        return ""
    better, worse = sides.count(1), sides.count(-1)
    return f" in {better or worse} of {len(sides)} scenarios" + f" (worse in {worse})" * bool(
        better and worse
    )
