"""Where an algorithm went: a map of the states that it visited, and the graph of its moves."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, product

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.path import Path

from rlassay.domain.behaviour import Behaviour, ExplainResult
from rlassay.domain.explanation import Explanation, StateSummary
from rlassay.domain.file import Component, Domain, words_for
from rlassay.inputs.errors import InputError
from rlassay.report.content.cells import aligned, percent
from rlassay.report.figures.choosing import Ranked, chosen, ranking_of
from rlassay.report.figures.style import BLUE, INK, MUTED, ORANGE, RULE, WIDTH, axes_or_new, literal

SIZE = (WIDTH, 4.0)
MOST_NODES = 9
LEAST_MOVE_SHARE = 0.05
_MOST_ROWS, _MOST_COLUMNS = 14, 7
_RARE_TO_COMMON = LinearSegmentedColormap.from_list("visits", ["#e8f2f9", "#7db8dd", "#004c7a"])


def state_map(
    result: Ranked | ExplainResult,
    algorithm: str | None = None,
    task: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The share of training spent in each state, with the best states outlined.

    Components that do not fit on the two sides of the map are summed over.
    """
    domain, explanation = _explained(result, algorithm, task)
    components = list(domain.state.values())
    sides = map_sides(domain)
    rows, columns = (list(product(*(_reachable(components[at]) for at in side))) for side in sides)
    visits = Counter[tuple[int, int]]()
    for summary in explanation.states:
        row, column = (tuple(summary.state.bins[at] for at in side) for side in sides)
        visits[columns.index(column), rows.index(row)] += summary.visits
    ax = axes_or_new(ax, SIZE)
    strength, total = LogNorm(1e-3, 1, clip=True), visits.total()
    for (x, y), seen in (+visits).items():
        dark = float(strength(seen / total))
        ax.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=_RARE_TO_COMMON(dark), edgecolor="white"))
        if len(rows) <= _MOST_ROWS and len(columns) <= _MOST_COLUMNS:
            colour = "white" if dark > 0.72 else INK
            ax.text(x, y, percent(seen / total), ha="center", va="center", fontsize="small", color=colour)
    for x, y in product(_best(domain, sides[1], columns), _best(domain, sides[0], rows)):
        ax.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, color=ORANGE, lw=2, clip_on=False))
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-0.5, len(rows) - 0.5), facecolor="#f6f7f9")
    ax.spines["bottom"].set_visible(False)
    for axis, side, cells, most in ((ax.yaxis, sides[0], rows, _MOST_ROWS), (ax.xaxis, sides[1], columns, 7)):
        ticks = range(0, len(cells), math.ceil(len(cells) / most))
        names = [
            " | ".join(components[c].bin_words(b) for c, b in zip(side, cells[at], strict=True))
            for at in ticks
        ]
        slanted = axis is ax.xaxis and sum(map(len, names)) > 34
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(ticks, map(literal, names), fontsize="small", color=INK, **slant)
        axis.set_label_text(literal(" | ".join(list(domain.state)[at].replace("_", " ") for at in side), 44))
    return ax


def map_sides(domain: Domain) -> tuple[list[int], list[int]]:
    """The components down the side of the map and along its foot, by position."""
    sizes = [len(_reachable(component)) for component in domain.state.values()]
    first, *others = sorted(range(len(sizes)), key=lambda at: -sizes[at])
    rows, columns = [first], others[:1]
    for at in others[1:]:
        for side, most in ((rows, _MOST_ROWS), (columns, _MOST_COLUMNS)):
            if len(side) < 2 and math.prod(sizes[each] for each in (*side, at)) <= most:
                side.insert(0, at)
                break
    return rows, columns


def move_graph(
    result: Ranked | ExplainResult,
    algorithm: str | None = None,
    task: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The most visited states in order of value, with the moves between them as arrows.

    Moves to a better state curve to the right and those to a worse one to the left. Triangles are local
    maxima and minima, and the moves of typical sequences are drawn in full colour.
    """
    domain, explanation = _explained(result, algorithm, task)
    nodes = _nodes(explanation)
    height = {node.state.index: at for at, node in enumerate(nodes)}
    typical = {
        (first.index, second.index)
        for each in explanation.sequences[:3]
        for first, second in pairwise(each.states)
    }
    ax = axes_or_new(ax, SIZE)
    ax.set(xlim=(-1, 1), ylim=(-0.5, len(nodes) - 0.5), xticks=[])
    for move in explanation.moves:
        ends, marked = (
            (height.get(move.source), height.get(move.target)),
            (move.source, move.target) in typical,
        )
        if ends[0] is not None and ends[1] is not None and ends[0] != ends[1]:
            if marked or move.share >= LEAST_MOVE_SHARE:
                ax.add_artist(_arrow(ends[0], ends[1], len(nodes), move.share, marked))
    written = aligned([node.value for node in nodes])
    for at, node in enumerate(nodes):
        marker = {(True, False): "v", (False, True): "^", (True, True): "D"}.get((node.minimum, node.maximum))
        face = INK if marker else "white"
        ax.plot(
            0, at, marker or "o", color=INK, markerfacecolor=face, markersize=8 if marker else 6, zorder=3
        )
        ax.text(1.04, at, written(node.value), va="center", fontsize="small", color=MUTED)
    ax.text(1.04, len(nodes) - 0.5, "Value", va="bottom", fontsize="small", color=MUTED)
    ax.set_yticks(range(len(nodes)), _state_names(domain, nodes), fontsize="small")
    ax.grid(axis="y", color=RULE, linewidth=0.6)
    ax.spines["bottom"].set_visible(False)
    return ax


def _explained(
    result: Ranked | ExplainResult, algorithm: str | None, task: str | None
) -> tuple[Domain, Explanation]:
    behaviour: Behaviour | None = (
        result if isinstance(result, ExplainResult) else ranking_of(result)
    ).behaviour
    if behaviour is None:
        raise InputError(
            "This figure needs states and actions", remedy="Rank step records with a domain file"
        )
    task = chosen("task", task, (each.task for each in behaviour.by_algorithm))
    found = {each.algorithm: each for each in behaviour.by_algorithm if each.task == task}
    return behaviour.domain, found[chosen("algorithm", algorithm, found)]


def _reachable(component: Component) -> list[int]:
    return component.bins_in(component.reachable)


def _best(domain: Domain, side: Sequence[int], cells: Sequence[tuple[int, ...]]) -> list[int]:
    """The rows or columns in which best states lie."""
    if domain.best is None:
        return []
    allowed = [component.bins_in(domain.best.get(name)) for name, component in domain.state.items()]
    return [
        at for at, cell in enumerate(cells) if all(b in allowed[c] for c, b in zip(side, cell, strict=True))
    ]


def _nodes(explanation: Explanation) -> list[StateSummary]:
    """The absolute extrema, the commonest sequence and then the most visited, lowest value first."""
    wanted = {explanation.lowest.index, explanation.highest.index}
    wanted |= {state.index for sequence in explanation.sequences[:1] for state in sequence.states[:6]}
    kept = sorted(explanation.states, key=lambda summary: summary.state.index not in wanted)[:MOST_NODES]
    return sorted(kept, key=lambda summary: summary.value)


def _state_names(domain: Domain, nodes: Sequence[StateSummary]) -> list[str]:
    """By the components in which the states differ, on at most three lines."""
    varying = [len(set(bins)) > 1 for bins in zip(*(node.state.bins for node in nodes), strict=True)]
    names = []
    for node in nodes:
        told = words_for(domain.state, node.state.bins, varying) if any(varying) else node.state.words
        # A line may break only between components.
        glued = told.replace(" ", "\xa0").replace(",\xa0", ", ") + "\xa0(best)" * node.best
        lines = textwrap.wrap(glued, 34, max_lines=3, placeholder=" …", break_on_hyphens=False)
        names.append("\n".join(literal(line.replace("\xa0", " "), 40) for line in lines))
    return names


def _arrow(source: int, target: int, nodes: int, share: float, typical: bool) -> FancyArrowPatch:
    reach = (0.35 + 0.9 * abs(target - source) / nodes) * (1 if target > source else -1)
    beside = math.copysign(0.09, reach)
    points = [(beside, source), (reach, source), (reach, target), (beside, target)]
    return FancyArrowPatch(
        path=Path(points, [Path.MOVETO, *[Path.CURVE4] * 3]),
        arrowstyle="-|>",
        mutation_scale=9,
        color=BLUE if target > source else ORANGE,
        alpha=1 if typical else 0.4,
        linewidth=0.6 + 2.4 * share,
    )
