"""The first screen of any result. It draws nothing, so it needs no Matplotlib."""

from dataclasses import replace

from rlassay.domain.behaviour import ExplainResult
from rlassay.ranking.result import RankingResult
from rlassay.ranking.study_result import StudyResult
from rlassay.records.simulation import Simulation
from rlassay.report.content.blocks import Summary
from rlassay.report.content.evaluation_summary import evaluation_summary
from rlassay.report.content.explanation import explanation_summary
from rlassay.report.content.ranking_summary import ranking_summary, study_summary
from rlassay.report.content.simulation import simulation_summary
from rlassay.report.privacy import anonymous
from rlassay.suites.result import EvaluationResult


def summary_of(result: object) -> Summary | None:
    """None for a result that has no report, such as a listing of files."""
    match result:
        case RankingResult():
            summary = ranking_summary(result)
        case StudyResult():
            summary = study_summary(result)
        case ExplainResult():
            summary = explanation_summary(result)
        case EvaluationResult():
            summary = evaluation_summary(result)
        case Simulation():
            summary = simulation_summary(result)
        case _:
            return None
    return replace(summary, cautions=list(map(anonymous, summary.cautions)))
