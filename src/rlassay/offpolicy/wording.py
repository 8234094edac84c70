"""What an off-policy answer assumes and what weakens it, in plain words."""

from collections.abc import Iterator

from rlassay.offpolicy.design import Design
from rlassay.offpolicy.weights import Weights
from rlassay.stats.interval import Interval

_FEW = 30
_SMALL_SHARE = 0.01
_LOW_MEAN_WEIGHT = 0.8


def assumptions(design: Design, approximate: bool) -> Iterator[str]:
    if approximate:
        yield "The logger chose from the recorded context alone, and a simple model fits it or the reward."
    else:
        yield "The logged probabilities are the true ones at the time of each decision."
    if design.logging == "fixed":
        yield "The logger did not change while the log was written."
    else:
        yield "The logger may have learned, but the contexts and their rewards did not drift."
    if design.floor is not None:
        yield f"The logger gave a probability of at least {design.floor:g} to all that the new policy may do."
    if design.horizon == 1:
        yield "Each reward depends only on its own decision."
    else:
        yield "Each reward depends only on the decisions of its own sequence."
    yield "The answer speaks of decisions like those in the log."


def warnings(interval: Interval, weights: Weights, design: Design) -> Iterator[str]:
    if "suspect" in interval.caveats:
        yield (
            "The lower bound came out above the upper one, so the probabilities are suspect and the interval "
            f"is the whole range. The weights average {weights.mean:.3g}, and true probabilities give at "
            "most about 1. Check that the logger's and the new policy's both belong to the action taken."
        )
    if "approximate" in interval.caveats:
        yield (
            "Approximate: the logger's probabilities were estimated, so the interval is not guaranteed. It "
            "passes only a rule with `allow_approximate: true`."
        )
    if interval.observed:
        yield from _on_weights(interval.observed, weights, design)
    if "adaptive" in interval.caveats:
        why = "The logger changed" if design.logging == "adaptive" else "The logger may have changed"
        fixed = "" if design.logging == "adaptive" else " If it never changed, say so with `--logging fixed`."
        yield (
            f"{why}, so the improvement is over its average across the log, not its latest policy. It "
            f"passes only a rule with `allow_adaptive: true`.{fixed}"
        )


def _on_weights(count: int, weights: Weights, design: Design) -> Iterator[str]:
    size, unit = weights.effective_sample_size, "decisions" if design.horizon == 1 else "sequences"
    if size == 0:
        yield f"The new policy would have made none of the logged {unit}, so there is no estimate."
    elif size < _SMALL_SHARE * count or size < min(_FEW, count / 2):
        share = weights.largest / (weights.mean * count)
        yield (
            f"The effective sample size is about {size:,.0f}: that is all that these {count:,} {unit} are "
            f"worth for this policy, and the heaviest one carries {share:.0%} of the weight. Go by the "
            "interval, not the estimate."
        )
    if design.floor is None and 0 < weights.mean < _LOW_MEAN_WEIGHT:
        yield (
            f"The weights average {weights.mean:.2g}, not 1, so the log may lack much of what the new policy "
            "does. The interval allows for that, and the estimate does not."
        )
