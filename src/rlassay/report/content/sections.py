"""What follows the first screen, for each kind of result."""

from collections.abc import Mapping, Sequence

from rlassay.domain.behaviour import Behaviour, ExplainResult
from rlassay.inputs.errors import InputError
from rlassay.ranking.result import RankingResult
from rlassay.ranking.study_result import StudyResult
from rlassay.records.simulation import Simulation
from rlassay.report.content import evidence
from rlassay.report.content.blocks import Section, Summary
from rlassay.report.content.evaluation import evaluation_sections
from rlassay.report.content.explanation import runs_section
from rlassay.report.content.order import best_first
from rlassay.report.content.provenance import provenance_section
from rlassay.report.content.sliders import sliders_section
from rlassay.report.content.study import epidemic_section, policies_section, simulation_section, study_terms
from rlassay.report.content.summary import summary_of
from rlassay.report.content.why import why_section
from rlassay.suites.result import EvaluationResult


def report_of(result: object) -> tuple[Summary, list[Section]]:
    if (summary := summary_of(result)) is None:
        raise InputError("This result has no report", remedy="Rank the runs to get one")
    return summary, [section for section in _sections(result) if section.blocks]


def _sections(result: object) -> list[Section]:
    match result:
        case RankingResult():
            origin = provenance_section(_with_domain(_settings(result), result.behaviour), result.evidence)
            return [*_evidence(result), why_section(result, best_first(result)), origin]
        case StudyResult(ranking=ranking):
            settings = _with_domain({"ranking": _settings(ranking)} | result.settings, ranking.behaviour)
            return [
                *_evidence(ranking, study_terms(result)),
                policies_section(result),
                epidemic_section(result),
                why_section(ranking, best_first(ranking)),
                provenance_section(settings, ranking.evidence, trained_with=result.versions),
            ]
        case ExplainResult():
            return [
                why_section(result, [each.algorithm for each in result.explanations]),
                runs_section(result),
                provenance_section(_with_domain({}, result.behaviour), result.evidence),
            ]
        case EvaluationResult():
            return evaluation_sections(result)
        case Simulation():
            given = {name: getattr(result, name) for name in ("policy", "scenario", "people", "seed")}
            settings = given | {"episodes": len(result.episodes)} | result.parameters
            return [simulation_section(result), provenance_section(settings)]
    return []


def _evidence(result: RankingResult, terms: Sequence[tuple[str, str]] = ()) -> list[Section]:
    return [
        evidence.ranking_section(result, terms),
        evidence.rewards_section(result),
        evidence.certainty_section(result),
        sliders_section(result),
    ]


def _settings(result: RankingResult) -> dict[str, object]:
    aggregates = result.aggregates
    return result.settings | ({"bootstrap resamples": aggregates.resamples} if aggregates else {})


def _with_domain(settings: Mapping[str, object], behaviour: Behaviour | None) -> dict[str, object]:
    if behaviour is None:
        return dict(settings)
    words = {space: {"__all__": {"say", "percent", "unsaid"}} for space in ("state", "action")}
    return {**settings, "domain": behaviour.domain.model_dump(exclude=words, exclude_none=True)}
