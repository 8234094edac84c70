"""The system of the stored episodes. Any edit to this file makes them stale."""

from rlassay import current_case


def run(task):
    case = current_case()
    steps = [
        {"index": index, "reward": 1 + case.replicate, "action": "go", "observation": [index, case.replicate]}
        for index in range(1, task["steps"] + 1)
    ]
    case.rl_episode({"steps": steps, "success": task["steps"] == 1})
