"""The first screen of any result. It draws nothing, so it needs no Matplotlib."""

from dataclasses import replace

from rlassay.domain.behaviour import ExplainResult
from rlassay.ranking.result import RankingResult
from rlassay.ranking.study_result import StudyResult
from rlassay.report.content.blocks import Card, Cards, Summary
from rlassay.report.content.cells import counted, on_task, percent
from rlassay.report.content.evaluation_summary import evaluation_summary
from rlassay.report.content.ranking_summary import ranking_summary, study_summary
from rlassay.report.privacy import anonymous
from rlassay.suites.result import EvaluationResult

_MOST_CARDS = 4


def summary_of(result: object) -> Summary | None:
    """None for a result that has no report, such as a listing of files."""
    match result:
        case RankingResult():
            summary = ranking_summary(result)
        case StudyResult():
            summary = study_summary(result)
        case ExplainResult():
            summary = _explanation_summary(result)
        case EvaluationResult():
            summary = evaluation_summary(result)
        case _:
            return None
    return replace(summary, cautions=list(map(anonymous, summary.cautions)))


def _explanation_summary(result: ExplainResult) -> Summary:
    pooled = result.behaviour.by_algorithm
    names, tasks = (
        dict.fromkeys(each.algorithm for each in pooled),
        dict.fromkeys(each.task for each in pooled),
    )
    who = pooled[0].algorithm if len(names) == 1 else counted(len(names), "algorithm")
    where = on_task(pooled[0].task) if len(tasks) == 1 else f" on {len(tasks)} tasks"
    cards = [
        Card(
            each.algorithm + on_task(each.task) * (len(tasks) > 1),
            percent(each.measures["best_sequences"] / 100),
            "of its test sequences end in a best state.",
        )
        for each in pooled
        if "best_sequences" in each.measures
    ]
    return Summary(
        f"The behaviour of {who}{where}",
        f"What {who} did{where}, in {counted(len(result.explanations), 'run')}.",
        points=[("What this is", "A description, not a verdict. To learn which to trust, run rlassay rank.")],
        board=Cards(cards) if 0 < len(cards) <= _MOST_CARDS else None,
        cautions=result.evidence.notes,
    )
