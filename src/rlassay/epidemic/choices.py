"""The five choices that everyone makes each morning. The loop has no branch, so it runs as vector code."""

from typing import Any

from numpy import float32, uint8, uint32

from rlassay.epidemic import draws, flags
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.names import HOSPITALISED, MILD, SEVERE
from rlassay.epidemic.world import Record, World

_SURE = float32(20)  # a utility past this is beyond the resolution of a draw


@kernel
def says_yes(utility: Any, draw: Any) -> Any:
    """Whether a uniform draw is below sigmoid(utility), to within 2e-6.

    The library's exp is not vector code, so this takes the 64th power of a Taylor series of exp(-utility / 64).
    """
    x = (_SURE if utility > _SURE else -_SURE if utility < -_SURE else utility) * float32(-1 / 64)
    odds = float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * (float32(1 / 6) + x * float32(1 / 24))))
    for _ in range(6):
        odds *= odds
    return draw * (float32(1) + odds) < float32(1)


@kernel
def _todays(world: World, choice: Any, day: int) -> Any:
    """A choice's key and weights, as values that can stay in registers."""
    weights = world.rules[0].utilities[choice]
    key = draws.key_for(world.town[0].seed, choice, day)
    return key, weights[0], weights[1], weights[2], weights[3], weights[4], weights[5]


@kernel
def _chooses(choice: Any, person: Any, fear: Any, protection: Any, risk: Any, poor: Any, ill: Any) -> Any:
    key, base, of_fear, of_protection, of_risk, of_poor, of_ill = choice
    utility = (
        base + of_fear * fear + of_protection * protection + of_poor * poor + of_ill * ill + of_risk * risk
    )
    return says_yes(utility, draws.uniform(key, person))


@kernel
def _plan(traits: Any, masked: Any, works: Any, rides: Any, shops: Any, accepts: Any) -> Any:
    works_anyway = works & (traits & flags.EXEMPT != 0)
    shops_anyway = shops & (traits & flags.DEFIANT != 0)
    return uint8(
        masked * (traits & flags.ANY_MASK)
        | works * flags.WORKS
        | works_anyway * flags.WORKS_IN_LOCKDOWN
        | rides * flags.TAKES_BUS
        | shops * flags.SHOPS
        | shops_anyway * flags.SHOPS_IN_LOCKDOWN
        | accepts * flags.ACCEPTS_VACCINE
    )


@kernel
def make_plans(world: World, block: Record, day: int) -> None:
    rules, counts = world.rules[0], world.town[0].counts
    alarm = float32(
        rules.fear_scale * (counts[MILD] + counts[SEVERE] + counts[HOSPITALISED]) / len(world.plan)
    )
    plain_efficacy, good_efficacy = rules.mask_efficacy[0], rules.mask_efficacy[1]
    mask, work = _todays(world, draws.MASK, day), _todays(world, draws.WORK, day)
    bus, shop = _todays(world, draws.BUS, day), _todays(world, draws.SHOP, day)
    vaccine = _todays(world, draws.VACCINE, day)
    for index in range(uint32(block.start), uint32(block.end)):
        person, traits = uint32(index), world.traits[index]
        poor, ill = float32(traits & flags.POOR != 0), float32(world.stage[index] == MILD)
        fear = alarm * world.caution[index]
        owns_plain, owns_good = (
            float32(traits & flags.PLAIN_MASK != 0),
            float32(traits & flags.GOOD_MASK != 0),
        )
        protection = fear * (owns_plain * plain_efficacy + owns_good * good_efficacy)
        masked = _chooses(mask, person, fear, protection, fear, poor, ill)
        risk = fear - protection if masked else fear
        world.plan[index] = _plan(
            traits,
            masked,
            _chooses(work, person, fear, protection, risk, poor, ill),
            _chooses(bus, person, fear, protection, risk, poor, ill),
            _chooses(shop, person, fear, protection, risk, poor, ill),
            _chooses(vaccine, person, fear, protection, risk, poor, ill),
        )
