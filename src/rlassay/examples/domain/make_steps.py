"""Writes steps.csv: two made-up controllers of a heater, one of which explores while it trains."""

import csv
import random
from itertools import product
from pathlib import Path

HEAT = {"idle": 0.0, "low": 1.5, "high": 4.0}
PHASES = ["train"] * 5 + ["test"] * 2
STEPS = 8


def choose(algorithm: str, phase: str, temperature: float, rng: random.Random) -> str:
    if algorithm == "on_off":
        return "high" if temperature < 22 else "idle"
    if phase == "train" and rng.random() < 0.25:
        return rng.choice(list(HEAT))
    return "high" if temperature < 18 else "low" if temperature < 21 else "idle"


def episode(algorithm: str, phase: str, rng: random.Random) -> list[list[object]]:
    rows: list[list[object]] = []
    temperature, window = round(rng.uniform(13, 27), 1), "shut"
    for step in range(STEPS):
        heater = choose(algorithm, phase, temperature, rng)
        after = round(temperature + HEAT[heater] - (2.5 if window == "open" else 1) + rng.gauss(0, 0.3), 1)
        rows.append([step, temperature, window, heater, round(-abs(after - 20.5), 1)])
        temperature, window = after, "open" if rng.random() < 0.2 else "shut"
    return [*rows, [STEPS, temperature, window, "", ""]]


if __name__ == "__main__":
    with Path(__file__).with_name("steps.csv").open("w", newline="") as stream:
        table = csv.writer(stream, lineterminator="\n")
        table.writerow(
            ["algorithm", "run", "phase", "episode", "step", "temperature", "window", "heater", "reward"]
        )
        for algorithm, run in product(["on_off", "gentle"], range(5)):
            rng = random.Random(f"{algorithm} {run}")
            for number, phase in enumerate(PHASES):
                table.writerows(
                    [algorithm, run, phase, number, *row] for row in episode(algorithm, phase, rng)
                )
