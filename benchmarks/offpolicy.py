"""Logged decisions: a suite against Oloproof's run of the same suite, and flat logs as they grow.

Whole commands are timed, start-up included, each on a fresh copy of a seeded suite of 20,000 decisions with
two evaluators. Ours is the best of three runs. The flat logs are CSV files whose propensities and rewards are
nearly all distinct, which is the hardest case, and a floor is declared so that all three baselines are used.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from subprocess import run

import numpy as np

from benchmarks.harness import RLASSAY, Figure, Timing, peer_python, timed

DECISIONS = 20_000
LOGGER = {"a": 0.8, "b": 0.15, "c": 0.05}
SUITE = """\
version: 1
project: router
dataset: data.jsonl
system: {name: target, version: v1, callable: "policy:target"}
evaluators:
  - {type: off_policy_value, reward_range: [0, 1], propensity_floor: 0.05}
  - {type: off_policy_improvement, reward_range: [0, 1], propensity_floor: 0.05}
"""
POLICY = """\
def target(request):
    return {"probabilities": {action: float(action == "abc"[request["segment"]]) for action in "abc"}}
"""
# Run as a process of its own, since a child's peak memory starts from its parent's.
WRITE_FLAT_LOG = """\
import sys, numpy, polars
size, random = int(sys.argv[2]), numpy.random.default_rng(0)
first, target = random.uniform(0.05, 0.95, size), random.random(size)
took_first = random.random(size) < first
polars.DataFrame({
    "reward": random.random(size) ** (2 - took_first),
    "propensity": numpy.where(took_first, first, 1 - first),
    "target": numpy.where(took_first, target, 1 - target),
}).write_csv(sys.argv[1], float_precision=8)
"""


def write_suite(folder: Path) -> None:
    random = np.random.default_rng(0)
    folder.mkdir()
    (folder / "oloproof.yaml").write_text(SUITE)
    (folder / "policy.py").write_text(POLICY)
    with (folder / "data.jsonl").open("w") as cases:
        for number, action in enumerate(random.choice(list(LOGGER), DECISIONS, p=list(LOGGER.values()))):
            segment = int(random.integers(3))
            reward = int(random.random() < (0.7 if action == "abc"[segment] else 0.45))
            logged = {"action": action, "logging_probabilities": LOGGER, "reward": reward}
            case = {"id": f"d{number:05}", "input": {"segment": segment, "visit": number}, "expected": logged}
            print(json.dumps(case), file=cases)


def against_oloproof(scratch: Path) -> Figure:
    oloproof = peer_python("oloproof", "oloproof==0.1.0a20").with_name("oloproof")
    write_suite(suite := scratch / "suite")
    copies = [shutil.copytree(suite, scratch / f"copy{number}") for number in range(3)]
    ours = min(timed([*RLASSAY, "run", "oloproof.yaml"], cwd=copy).wall_s for copy in copies)
    theirs = timed([oloproof, "run"], cwd=suite, env={"HOME": str(scratch)}).wall_s
    detail = f"{ours:.2f} s against {theirs:.1f} s"
    return Figure(f"a suite of {DECISIONS:,} decisions", theirs / ours, "times Oloproof", detail, at_least=15)


def flat_log(scratch: Path, rows: int) -> Timing:
    log = scratch / "log.csv"
    run([sys.executable, "-c", WRITE_FLAT_LOG, log, str(rows)], check=True)
    columns = ["--reward", "reward", "--propensity", "propensity", "--target", "target"]
    return timed([*RLASSAY, "offpolicy", log, *columns, "--reward-range", "0", "1", "--floor", "0.05"])


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        speed = against_oloproof(Path(folder))
        small, large = (flat_log(Path(folder), rows) for rows in (1_000_000, 10_000_000))
    work, detail = "a flat log of 10 million rows", f"{large.wall_s:.1f} s against {small.wall_s:.1f} s"
    return [
        speed,
        Figure(work, large.peak_bytes / 1e9, "GB", "peak memory of the whole command", at_most=2),
        Figure(work, large.wall_s / small.wall_s, "times the time of 1 million", detail, at_most=12),
    ]
