"""The decorator that describes a system where it is defined."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_ATTRIBUTE = "__rlassay_system__"


def system(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    version: str | None = None,
    config: Mapping[str, Any] | None = None,
    records: Sequence[str] | None = None,
    timeout_s: float | None = None,
    per_step: bool | None = None,
) -> Any:
    """Give a function the fields of a suite's `system`, for `rlassay.evaluate`. A suite file uses its own."""
    fields = {
        "name": name,
        "version": version,
        "config": config,
        "records": records,
        "timeout_s": timeout_s,
        "per_step": per_step,
    }

    def describe(described: Function) -> Function:
        setattr(described, _ATTRIBUTE, {key: value for key, value in fields.items() if value is not None})
        return described

    return describe if function is None else describe(function)


def description_of(function: Callable[..., Any]) -> dict[str, Any]:
    return {"name": getattr(function, "__name__", "system"), **getattr(function, _ATTRIBUTE, {})}
