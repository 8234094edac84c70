"""The evidence behind a ranking, and the sliders that explore it."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import partial

from rlassay.ranking.aggregate_results import Aggregates
from rlassay.ranking.result import RankingResult, TaskSummary
from rlassay.report.content import glossary
from rlassay.report.content.blocks import (
    Block,
    Bullets,
    Chart,
    FilesOnly,
    Fold,
    Gallery,
    Heading,
    Prose,
    Section,
    Sheet,
    Slider,
    Sliders,
    Spotlight,
    Tabs,
    Terms,
)
from rlassay.report.content.cells import amount, counted, label, on_task, ranged, words
from rlassay.report.content.firmness import firmness_blocks
from rlassay.report.content.order import best_first, headline_metric
from rlassay.report.content.ranking_tables import (
    by_task_sheet,
    contests_sheet,
    nouns,
    ranking_sheet,
    runs_sheet,
)
from rlassay.report.figures import aggregates as intervals
from rlassay.report.figures import curves, standings
from rlassay.report.figures.style import PALETTE, rows_size

_MOST_OPEN = 8
# With more tasks than this, each shows only the verdict's table, and its spread only as numbers.
_MOST_IN_FULL = 12


def ranking_section(result: RankingResult, terms: Sequence[tuple[str, str]]) -> Section:
    blocks: list[Block] = []
    for name, table in sorted(result.overall.items(), key=lambda item: item[0] != result.ranking):
        sheet = ranking_sheet(result, table)
        blocks.append(
            sheet
            if name == result.ranking
            else Fold(f"{sheet.title}, which the verdict does not use", [sheet])
        )
    metrics = {
        name: None
        for tables in result.by_task.values()
        for table in tables.values()
        for name in table.weights
    }
    decisive = result.overall[result.ranking].weights if result.ranking in result.overall else metrics
    blocks.insert(1, glossary.meanings(decisive))
    if others := [name for name in metrics if name not in decisive]:
        blocks.append(Fold("What the other metrics mean", [glossary.meanings(others)]))
    if len(result.tasks) > 1 or not result.overall:
        panels = [
            Fold(task, list(_task_tables(result, task))) for task, tables in result.by_task.items() if tables
        ]
        each_task = Tabs("Task", panels)
        blocks.append(Fold("The tables of each task", [each_task]) if result.overall else each_task)
    blocks.append(Fold("Words used here", [Terms(list((glossary.WORDS | dict(terms)).items()))]))
    files: list[Block] = [runs_sheet(result)]
    if result.algorithms:
        size = rows_size(len(result.algorithms) + 1)
        files.append(Chart("ranking", "Ranking", partial(standings.standings, result), size=size))
    return Section("ranking", "The ranking in full", [*blocks, FilesOnly(files)])


def _task_tables(result: RankingResult, task: str) -> Iterator[Block]:
    tables = result.by_task[task]
    shown = (
        (result.ranking, "domain", "combined") if len(result.tasks) <= _MOST_IN_FULL else (result.ranking,)
    )
    for name, table in sorted(tables.items(), key=lambda item: item[0] != result.ranking):
        sheet = ranking_sheet(result, table)
        yield sheet if name in shown or result.ranking not in tables else FilesOnly([sheet])


def rewards_section(result: RankingResult) -> Section:
    names, unit = best_first(result), nouns(result)[1]
    learning = [_learning_chart(result, task) for task in result.tasks if task.bands]
    spreads = [chart for task in result.tasks if (chart := _spread_chart(result, task.name))]
    blocks: list[Block] = []
    if learning:
        thinned = any(task.grid is not None and len(task.grid) > curves.MOST_POINTS for task in result.tasks)
        lead = (
            "A learning curve shows the reward earned as training goes on. The line is the median run, and "
            "the band holds the middle half of the runs."
            + " Neighbouring points are averaged." * thinned
            + f" The first {len(PALETTE)} are in colour and the rest in grey." * (len(names) > len(PALETTE))
        )
        blocks += [Prose(lead), Spotlight(names, len(PALETTE))]
    key = f"Each dot is one {unit}, the tick is their mean, and the bar is one standard deviation each way."
    if len(result.tasks) == 1:
        blocks.append(Gallery([*learning, *(replace(chart, caption=key) for chart in spreads)]))
    else:
        blocks.append(Gallery(learning[:_MOST_OPEN]))
        if rest := learning[_MOST_OPEN:]:
            blocks.append(Fold(f"The curves of {counted(len(rest), 'more task')}", [Gallery(rest)]))
        sheet, spread = by_task_sheet(result), [Prose(key), Gallery(spreads)]
        blocks.append(sheet if len(result.tasks) <= 2 * _MOST_IN_FULL else Fold(sheet.title, [sheet]))
        if len(result.tasks) > _MOST_IN_FULL:
            blocks.append(FilesOnly(spreads))
        else:
            blocks += (
                spread if len(spreads) <= 4 else [Fold(f"The spread of the {unit}s on each task", spread)]
            )
    return Section("rewards", "Learning and rewards" if learning else "Scores", blocks)


def _learning_chart(result: RankingResult, task: TaskSummary) -> Chart:
    title = f"Learning curves{on_task(task.name)}"
    return Chart(title, title, partial(curves.learning_curves, result, task.name))


def _spread_chart(result: RankingResult, task: str) -> Chart | None:
    tables = list(result.by_task[task].values())
    if not headline_metric({name for table in tables for name in table.weights}):
        return None
    title, size = f"Spread of the {nouns(result)[1]}s{on_task(task)}", rows_size(len(tables[0].standings))
    return Chart(f"spread{on_task(task)}", title, partial(standings.reward_spread, result, task), size=size)


def certainty_section(result: RankingResult) -> Section:
    blocks: list[Block] = []
    if result.verdict.contests:
        size = standings.contests_size(len(result.algorithms))
        chart = Chart(
            "who beats whom", "Who beats whom", partial(standings.who_beats_whom, result), size=size
        )
        blocks += [contests_sheet(result), FilesOnly([chart])]
    blocks += firmness_blocks(result)
    if result.aggregates and len(result.algorithms) > 1:
        blocks += _scores(result, result.aggregates)
    return Section(
        "certainty",
        "How sure it is",
        blocks and [*blocks, Fold("How the verdict is reached", [Prose(result.verdict.method)])],
    )


def _scores(result: RankingResult, aggregates: Aggregates) -> Iterator[Block]:
    first, (who, unit) = result.algorithms[0].name, nouns(result)
    size = rows_size(len(aggregates.algorithms))
    if aggregates.normalisation == "min-max":
        scale = f"from 0 for the worst of these {unit}s on a task to 1 for the best (min-max)"
    else:
        scale = "from 0 at each task's low reference score to 1 at its high one"
    if any(each.iqm.lower is not None for each in aggregates.algorithms):
        spans = f"Bars and bands are {100 * aggregates.level:g}% intervals ({aggregates.method})."
    else:
        spans = f"There are no intervals, which need more than one {unit} on every task."

    def interval_chart(statistic: str, caption: str) -> Chart:
        draw = partial(intervals.score_intervals, result, statistic)
        return Chart(f"scores {statistic}", intervals.STATISTICS[statistic], draw, caption, size)

    charts = [
        interval_chart(
            "iqm", f"The mean of the middle half of the {unit}s, which a lucky or unlucky one can't move."
        ),
        Chart(
            "improvement",
            f"{first} against each other {who}",
            partial(intervals.improvement, result),
            f"The chance that one of its {unit}s ends with the higher score. The dotted line is a toss-up.",
            size,
        ),
        Chart(
            "performance profiles",
            "Performance profiles",
            partial(curves.performance_profiles, result),
            f"The share of {unit}s that score above each level. A curve that stays higher is better.",
        ),
    ]
    if aggregates.algorithms[0].efficiency:
        draw = partial(curves.sample_efficiency, result)
        charts.append(
            Chart(
                "sample efficiency", "Sample efficiency", draw, "The interquartile mean as training goes on."
            )
        )
    more = [
        interval_chart("mean", "The mean over tasks."),
        interval_chart("median", "The middle task's mean."),
        interval_chart("optimality_gap", "How far the scores fall short of 1."),
    ]
    yield Heading("Final scores on one scale")
    yield Prose(
        f"These look only at how each {unit} ended, so their order may differ from the ranking's. "
        f"Scores run {scale}. {spans}"
    )
    yield from [Bullets(aggregates.notes)] * bool(aggregates.notes)
    yield Gallery(charts[:2])
    yield Spotlight(best_first(result), len(PALETTE))
    yield Gallery(charts[2:])
    yield Fold(
        "The mean, the median, the optimality gap, and the numbers",
        [Gallery(more), _scores_sheet(aggregates, who, spans)],
    )


def _scores_sheet(aggregates: Aggregates, who: str, caption: str) -> Sheet:
    statistics = intervals.STATISTICS
    return Sheet(
        "scores",
        f"Final scores, normalised by {aggregates.normalisation}",
        caption.replace("Bars and bands", "In brackets"),
        [
            label(who.capitalize()),
            *(amount(title, name, f"{name}_lower", f"{name}_upper") for name, title in statistics.items()),
        ],
        [
            [
                words(each.name),
                *(ranged(*astuple(getattr(each, name)), "{:z.2f}".format) for name in statistics),
            ]
            for each in aggregates.algorithms
        ],
    )


def sliders_section(result: RankingResult) -> Section:
    declared = result.overall.get(result.ranking)
    if declared is None or len(declared.standings) < 2:
        return Section("weights", "", [])
    # Another table's metrics can join in only if it is averaged over the same tasks.
    runs = sum(row.runs for row in declared.standings)
    tables = [each for each in result.overall.values() if sum(row.runs for row in each.standings) == runs]
    sources = {name: table for table in (declared, *tables) for name in table.weights}
    sliders = [
        Slider(name, glossary.title(name), glossary.meaning(name), declared.weights.get(name, 0.0))
        for name in sources
    ]
    algorithms = [
        {
            "name": row.name,
            "place": row.place,
            "shares": [table.shares[row.name][name] for name, table in sources.items()],
        }
        for row in sorted(declared.standings, key=lambda row: row.name)
    ]
    blocks = [Sliders(nouns(result)[0].capitalize(), sliders, algorithms)] * (len(sliders) > 1)
    return Section("weights", "Try other weights", blocks)
