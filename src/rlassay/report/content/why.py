"""What each algorithm did, in the domain's words."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

from rlassay.domain.behaviour import Behaviour, ExplainResult
from rlassay.domain.explanation import Explanation, StateSummary
from rlassay.inputs.errors import listed
from rlassay.ranking.result import RankingResult
from rlassay.report.content import glossary
from rlassay.report.content.blocks import (
    Block,
    Cell,
    Chart,
    Fold,
    Gallery,
    Heading,
    Pairs,
    Prose,
    Section,
    Sheet,
    Story,
    Terms,
    one_of,
)
from rlassay.report.content.cells import (
    aligned,
    amount,
    count,
    counted,
    figure,
    label,
    on_task,
    percent,
    words,
)
from rlassay.report.figures import behaviour as figures
from rlassay.report.numbers import number

# Each algorithm on each task takes two figures, so a large benchmark shows only its first tasks.
MOST_EXPLAINED = 30
_MOST_ROWS = 6
_MOST_STORIES = 3

Explained = RankingResult | ExplainResult


def why_section(result: Explained, order: Sequence[str]) -> Section:
    if not (behaviour := result.behaviour):
        return Section("why", "", [])
    tasks: dict[str, list[Explanation]] = {}
    for each in behaviour.by_algorithm:
        tasks.setdefault(each.task, []).append(each)
    shown = list(tasks)[: max(1, MOST_EXPLAINED // max(map(len, tasks.values()), default=1))]
    panels = [
        Fold(
            task,
            list(_task(result, behaviour, sorted(tasks[task], key=lambda each: order.index(each.algorithm)))),
        )
        for task in shown
    ]
    blocks: list[Block] = [
        Prose(
            "A state is a kind of situation, as the domain file defines them, and its value is the reward to be "
            "expected from there on. Each algorithm's runs are pooled. This describes what they did; it is "
            "not a test of any difference."
        ),
        *one_of("Task", panels),
    ]
    if left_out := list(tasks)[len(shown) :]:
        remedy = "run: rlassay explain PATH --task NAME --html FILE"
        blocks.append(Prose(f"For {counted(len(left_out), 'other task')} ({listed(left_out, 5)}), {remedy}"))
    return Section("why", "Why: what each one did", blocks if panels else [])


def _task(result: Explained, behaviour: Behaviour, explanations: list[Explanation]) -> Iterator[Block]:
    yield from one_of(
        "Algorithm",
        [Fold(each.algorithm, list(_algorithm(result, behaviour, each))) for each in explanations],
    )
    names, task = [each.algorithm for each in explanations], explanations[0].task
    if len(names) > 1:
        yield Heading("Where two of them differ")
        pairs = combinations(range(len(names)), 2)
        yield Pairs(names, {(a, b): _differences(behaviour, task, names[a], names[b]) for a, b in pairs})


def _algorithm(result: Explained, behaviour: Behaviour, run: Explanation) -> Iterator[Block]:
    who, domain = f"{run.algorithm}{on_task(run.task)}", behaviour.domain
    yield Prose(
        f"In {counted(len(run.runs), 'run')}, {run.algorithm} met {counted(run.states_seen, 'state')} while learning. "
        f"It is best off with {run.highest.words}, and worst off with {run.lowest.words}."
    )
    summed = sum(map(len, figures.map_sides(domain))) < len(domain.state)
    caption = "The share of its training spent in each state; a blank one was never met."
    caption += (
        " The best states are outlined." * bool(domain.best) + " Other components are summed over." * summed
    )
    caption += f" It counts the {len(run.states):,} most visited states." * (
        len(run.states) < run.states_seen
    )
    arrows = (
        "Its main states, the most valuable on top. Blue arrows lead up and orange ones down; thicker is likelier, "
        "and full colour is a typical sequence. ▲ is a local maximum, from which every move leads down, ▼ a "
        "local minimum, and ◆ a state it never leaves."
    )
    given = (result, run.algorithm, run.task)
    yield Gallery(
        [
            Chart(
                f"states {who}",
                f"Where {run.algorithm} went",
                partial(figures.state_map, *given),
                caption,
                figures.SIZE,
            ),
            Chart(
                f"moves {who}",
                f"How {run.algorithm} moved",
                partial(figures.move_graph, *given),
                arrows,
                figures.SIZE,
            ),
        ]
    )
    yield _habits(run, who)
    if run.sequences:
        yield Heading("Its typical sequences, in tests")
        yield Gallery(list(_stories(run)))
    if run.unusual_choices:
        yield Fold("Unusually good and bad choices", [_choices(run, who)])
    else:
        yield Prose("None of its choices earned an unusually good or bad reward.")


def _habits(run: Explanation, who: str) -> Sheet:
    acted = sorted((each for each in run.states if each.usual_action), key=lambda each: -each.policy_steps)
    steps = sum(each.policy_steps for each in acted)

    def row(summary: StateSummary) -> list[Cell]:
        return [
            Cell(summary.state.words, (summary.state.words,), "(best)" * summary.best),
            figure(summary.policy_steps / steps, percent),
            words(summary.usual_action.words if summary.usual_action else ""),
            figure(min(summary.usual_shares), percent),
        ]

    return Sheet(
        f"policy {who}",
        f"What {run.algorithm} does in its commonest states",
        "From its test episodes, if it has any. Each part of the action is the commonest choice there, and "
        "consistency is how often its least settled part was chosen.",
        [label("State"), amount("Share of steps"), label("Usual action"), amount("Consistency")],
        list(map(row, acted)),
        most_shown=_MOST_ROWS,
    )


def _stories(run: Explanation) -> Iterator[Story]:
    for each in run.sequences[:_MOST_STORIES]:
        ending = ("ends in" if each.actions else "stays in") + " a best state" if each.ends_best else ""
        title = ", ".join(filter(None, (f"{percent(each.count / run.sequence_count)} of sequences", ending)))
        yield Story(title, [state.words for state in each.states], [action.words for action in each.actions])


def _choices(run: Explanation, who: str) -> Sheet:
    good = [each for each in run.unusual_choices if each.deviation > 0][: _MOST_ROWS // 2 + 1]
    bad = [each for each in run.unusual_choices if each.deviation < 0][-(_MOST_ROWS // 2 + 1) :]
    written = aligned(each.mean_reward for each in (*good, *bad))
    return Sheet(
        f"unusual choices {who}",
        f"The most unusual choices of {run.algorithm}",
        "Choices whose reward lay far from the usual. The state itself may be the cause, rather than the action.",
        [
            label("Was"),
            label("State"),
            label("Action"),
            amount("Mean reward"),
            amount("Standard deviations"),
            amount("Times"),
        ],
        [
            [
                words("good" if each.deviation > 0 else "bad"),
                words(each.state.words),
                words(each.action.words),
                figure(each.mean_reward, written),
                figure(each.deviation, "{:+.1f}".format),
                count(each.visits),
            ]
            for each in (*good, *bad)
        ],
        row_title=1,
    )


def _differences(behaviour: Behaviour, task: str, first: str, second: str) -> Block:
    if not (found := behaviour.differences(task, first, second)):
        return Prose(
            f"{first} and {second} have no settled habit that differs, in the states that both often meet."
        )
    return Sheet(
        f"differences {first} and {second}{on_task(task)}",
        f"{first} and {second}",
        "States in which their usual actions differ. Only the parts that differ are named.",
        [label("State"), label(first, first), label(second, second)],
        [[words(each.state.words), *map(words, each.words)] for each in found],
        most_shown=_MOST_ROWS,
    )


def analyses_section(result: ExplainResult) -> Section:
    """The measures of each run on its own."""
    metrics = list({name: None for each in result.explanations for name in each.measures})
    columns = [amount(glossary.title_with_unit(name), name, hint=glossary.meaning(name)) for name in metrics]
    three = partial(number, digits=3)
    sheet = Sheet(
        "runs",
        "The measures of each run",
        "Evenness runs from 0, when one state or action takes everything, to 1, when all are equally common.",
        [
            label("Algorithm"),
            label("Task"),
            label("Run"),
            *columns,
            amount("State evenness"),
            amount("Action evenness"),
        ],
        [
            [
                *map(words, (each.algorithm, each.task, each.runs[0])),
                *(figure(each.measures.get(name), three) for name in metrics),
                *(
                    figure(value, "{:.2f}".format)
                    for value in (each.state_evenness, each.mean_action_evenness)
                ),
            ]
            for each in result.explanations
        ],
    )
    return Section(
        "runs",
        "Run by run",
        [sheet, Terms([(glossary.title(name), glossary.meaning(name)) for name in metrics])],
    )
