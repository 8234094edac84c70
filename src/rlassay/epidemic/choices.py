"""The five choices that everyone makes each morning. The loop has no branch, so it runs as vector code."""

from typing import Any

from numpy import float32, uint8, uint32

from rlassay.epidemic import draws, flags
from rlassay.epidemic.compiled import kernel
from rlassay.epidemic.names import HOSPITALISED, MILD, SEVERE
from rlassay.epidemic.world import Record

_SCALE = float32(-1 / 64)
_SURE = float32(24 / 64)  # a utility past 24 is beyond the resolution of a draw


@kernel
def says_yes(scaled_utility: Any, draw: Any) -> Any:
    """Whether a draw from 0 to 2**31 falls below 2**31 x sigmoid(utility), to within 2e-6 of that range.

    The library's exp is not vector code, so this takes the 64th power of a series for exp(-utility / 64).
    """
    x = scaled_utility if scaled_utility > -_SURE else -_SURE
    odds = float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * (float32(1 / 6) + x * float32(1 / 24))))
    for _ in range(6):
        odds *= odds
    return draw * odds + draw < float32(2**31)


@kernel
def _todays(rules: Record, town: Record, choice: int, day: int) -> Any:
    """A choice's key and scaled weights, as values that the loop need not read again."""
    w, key = rules.utilities[choice], uint32(draws.key_for(town.seed, choice, day))
    return key, w[0] * _SCALE, w[1] * _SCALE, w[2] * _SCALE, w[3] * _SCALE, w[4] * _SCALE, w[5] * _SCALE


@kernel
def _chooses(choice: Any, luck: Any, fear: Any, protection: Any, risk: Any, poor: Any, ill: Any) -> Any:
    key, base, of_fear, of_protection, of_risk, of_poor, of_ill = choice
    utility = (
        base + of_poor * poor + of_ill * ill + of_fear * fear + of_protection * protection + of_risk * risk
    )
    return says_yes(utility, draws.another(key, luck))


@kernel
def make_plans(block: Record, rules: Record, town: Record, day: int) -> None:
    visibly_ill = town.counts[MILD] + town.counts[SEVERE] + town.counts[HOSPITALISED]
    alarm, first_person = float32(rules.fear_scale * visibly_ill / town.people), block.first_person
    plain, good, mood = (
        rules.mask_efficacy[0],
        rules.mask_efficacy[1],
        draws.key_for(town.seed, draws.MOOD, day),
    )
    mask, work = _todays(rules, town, draws.MASK, day), _todays(rules, town, draws.WORK, day)
    bus, shop = _todays(rules, town, draws.BUS, day), _todays(rules, town, draws.SHOP, day)
    vaccine = _todays(rules, town, draws.VACCINE, day)
    for row in range(block.rows):
        luck, traits = draws.bits(mood, uint32(first_person + block.member[row])), block.traits[row]
        poor, ill = float32(uint8(traits & flags.POOR) != 0), float32(block.stage[row] == MILD)
        fear = alarm * block.caution[row]
        owned = uint8(traits & flags.ANY_MASK)
        protection = fear * (good if owned == flags.GOOD_MASK else plain if owned else float32(0))
        masked = _chooses(mask, luck, fear, protection, fear, poor, ill)
        risk = fear - protection if masked else fear
        wishes = (
            masked * flags.ANY_MASK
            | _chooses(work, luck, fear, protection, risk, poor, ill)
            * (flags.WORKS | flags.WORKS_IN_LOCKDOWN)
            | _chooses(bus, luck, fear, protection, risk, poor, ill) * flags.TAKES_BUS
            | _chooses(shop, luck, fear, protection, risk, poor, ill)
            * (flags.SHOPS | flags.SHOPS_IN_LOCKDOWN)
            | _chooses(vaccine, luck, fear, protection, risk, poor, ill) * flags.ACCEPTS_VACCINE
        )
        block.plan[row] = wishes & (traits | flags.OPEN_TO_ALL)
