"""TD3's steps a second on the epidemic, end to end, against Stable-Baselines3's and SBX's.

All three step the same simulator on one thread, with the same networks, batches of 64 and updates per step,
and are timed in CPU seconds after their first steps, so that no compilation counts. Ours also computes
5-step returns and standardises what it learns from.
"""

import sys
from pathlib import Path

from benchmarks.harness import Figure, peer_python, timed

LOOPS = Path(__file__).with_name("training_loops.py")
ONE_THREAD = {
    "PYTHONPATH": str(Path(__file__).parents[1] / "src"),
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
    **dict.fromkeys(("MKL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"), "1"),
}
# Two hidden layers of this width, and this many updates for each ten steps.
SETTINGS = ((32, 4), (32, 20), (64, 20))
PEERS = (("Stable-Baselines3", "stable_baselines3", 750, 25), ("SBX", "sbx", 1500, 1))


def measure() -> list[Figure]:
    peer = peer_python("sb3", "torch==2.13.0", "stable-baselines3", "sbx-rl", "numba", "pydantic")
    figures = []
    for width, updates in SETTINGS:
        ours = _seconds_a_step(sys.executable, "rlassay", width, updates, 9000)
        for name, library, steps, target in PEERS:
            theirs = _seconds_a_step(peer, library, width, updates, steps)
            work = f"TD3 on the epidemic, {width} x {width}, {updates / 10:g} updates a step"
            detail = f"{1 / ours:,.0f} steps a second against {1 / theirs:,.0f}"
            figures.append(Figure(work, theirs / ours, f"x {name}", detail, at_least=target))
    return figures


def _seconds_a_step(python: str | Path, *arguments: str | int) -> float:
    return float(timed([python, LOOPS, *map(str, arguments)], env=ONE_THREAD).stdout)
