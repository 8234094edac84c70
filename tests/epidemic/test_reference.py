"""The simulator against a plain, tick-by-tick implementation of the same model."""

import json
from pathlib import Path

import pytest

import rlassay

CASES = json.loads((Path(__file__).parent.parent / "reference" / "epidemic.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['scenario']} {case['action']}")
def test_outcomes_match_the_plain_implementation(case):
    policy = {"agent" if case["action"] == "rule" else "action": case["action"]}
    result = rlassay.simulate(case["scenario"], episodes=case["episodes"], **policy)
    for name, mean in case["mean"].items():
        assert result.mean[name] == pytest.approx(mean, abs=0.3 * case["sd"][name]), name
        assert result.sd[name] == pytest.approx(case["sd"][name], rel=0.25), name


def test_a_world_of_several_blocks_has_the_same_epidemic():
    result, case = rlassay.simulate(people=20_000, episodes=3), CASES[0]
    for name in ("ever_infected", "mean_reward"):
        assert result.mean[name] == pytest.approx(case["mean"][name], abs=0.5 * case["sd"][name])
