"""A study on two cores against one: the whole command, with its compiling, ranking and report.

It is the default study, as `make study` runs it.
"""

import tempfile
from pathlib import Path

from benchmarks.harness import RLASSAY, Figure, timed
from rlassay.epidemic.env import warm_up


def measure() -> list[Figure]:
    warm_up()  # or the first command alone would compile the simulator
    with tempfile.TemporaryDirectory() as scratch:
        one, two = (
            timed([*RLASSAY, "study", f"--jobs={jobs}", "--json", "--out", Path(scratch, str(jobs))])
            for jobs in (1, 2)
        )
    if one.stdout != two.stdout:
        raise RuntimeError("The study's result depends on --jobs")
    detail = f"{two.wall_s:.0f} s against {one.wall_s:.0f} s"
    return [
        Figure(
            "the default study on two cores",
            one.wall_s / two.wall_s,
            "x one core",
            detail,
            at_least=1.7,
        )
    ]
