import json
from pathlib import Path

import rlassay

EXAMPLE = Path(rlassay.__file__).parent / "examples" / "off-policy"
VALUE, IMPROVEMENT = "off_policy_value", "off_policy_improvement"


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def decision(number, action="a", reward=1, chances=None, seen=None, **more):
    expected = {"action": action, "logging_probabilities": chances or {"a": 0.5, "b": 0.5}, "reward": reward}
    return {"id": f"d{number:03}", "input": {"x": 0} if seen is None else seen, "expected": expected | more}


def evaluate(folder, cases, answer, evaluators, per_step=False, **more):
    """A suite whose system runs in this process."""
    system = rlassay.system(name="new", per_step=per_step)(lambda given: answer(given))
    dataset = write_lines(folder / "log.jsonl", cases)
    return rlassay.evaluate(system=system, evaluators=evaluators, dataset=dataset, **more)


def always(action):
    return lambda _: {"probabilities": {action: 1.0}}


def ends(metric):
    return metric.lower, metric.upper
