"""Which reinforcement-learning algorithm or policy should I trust?"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `--help` and a suite's workers import only what they need.
_HOMES = {
    "EpisodeStep": "records.episodes",
    "InputError": "inputs.errors",
    "RLEpisode": "records.episodes",
    "Recorder": "rollout.recorder",
    "compare": "api.compare",
    "convert": "api.convert",
    "current_case": "suites.case",
    "evaluate": "api.run",
    "evaluate_log": "api.offpolicy",
    "explain": "api.explain",
    "init": "api.init",
    "load_policy": "rollout.policy",
    "preview": "api.convert",
    "rank": "api.rank",
    "register_metric": "ranking.metrics",
    "run_study": "api.study",
    "run_suite": "api.run",
    "simulate": "api.simulate",
    "stored_episodes": "api.compare",
    "system": "suites.system",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlassay' has no attribute {name!r}")
    return getattr(import_module(f"rlassay.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
