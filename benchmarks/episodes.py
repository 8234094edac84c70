"""2,000 trivial episodes, whole command against whole command, beside Oloproof.

Both tools get the same suite: 400 tasks of 5 episodes, each of 3 steps, with a return, a success and a cost
evaluator. Only the import line differs. Every repeat starts from an empty store, and the best of three
wall times counts. The two must agree on the estimates.
"""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import RLASSAY, Figure, Timing, peer_python, timed

TASKS, REPLICATES, REPEATS = 400, 5, 3
SYSTEM = """
from {package} import current_case

def run(task):
    case = current_case()
    won = (task["n"] + case.replicate) % 4 > 0
    steps = [{{"index": index, "reward": float(won), "cost": 0.0}} for index in (1, 2, 3)]
    case.rl_episode({{"steps": steps, "success": won}})
    return {{}}
"""
SUITE = f"""
version: 1
project: trivial
dataset: tasks.jsonl
replicates: {REPLICATES}
system: {{name: agent, version: v1, callable: "agent:run", records: [rl_episode/v1]}}
evaluators:
  - {{type: episode_return, return_range: [0, 3]}}
  - {{type: episode_success}}
  - {{type: episode_cost_within, budget: 0, criterion: safe}}
"""


def best_run(package: str, command: Sequence[str | Path], scratch: Path) -> Timing:
    timings = []
    for _ in range(REPEATS):
        folder = scratch / package
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "agent.py").write_text(SYSTEM.format(package=package))
        (folder / "suite.yaml").write_text(SUITE)
        rows = (json.dumps({"id": f"t{n}", "input": {"n": n}}) for n in range(TASKS))
        (folder / "tasks.jsonl").write_text("\n".join(rows))
        # Oloproof writes a key into the home folder.
        env = {"HOME": str(scratch), "CI": "", "COLUMNS": "200"}
        timings.append(timed(command, cwd=folder, env=env))
    return min(timings, key=lambda timing: timing.wall_s)


def measure() -> list[Figure]:
    oloproof = peer_python("oloproof", "oloproof==0.1.0a20").with_name("oloproof")
    with tempfile.TemporaryDirectory() as scratch:
        ours = best_run("rlassay", [*RLASSAY, "run", "suite.yaml"], Path(scratch))
        theirs = best_run("oloproof", [oloproof, "run", "--config", "suite.yaml"], Path(scratch))
    for timing in (ours, theirs):
        if "2.25" not in timing.stdout:
            raise RuntimeError(f"The mean return should be 2.25:\n{timing.stdout}")
    work = f"{TASKS * REPLICATES:,} trivial episodes, against Oloproof"
    detail = f"{ours.wall_s:.2f} s against {theirs.wall_s:.2f} s"
    detail += f" (CPU {ours.cpu_s:.2f} s against {theirs.cpu_s:.2f} s)"
    return [Figure(work, theirs.wall_s / ours.wall_s, "times as fast", detail, at_least=5)]
