"""What every result can do: print itself, and become JSON, a page or files for a paper."""

import json
import math
from abc import ABC, abstractmethod
from io import StringIO
from typing import Any, Self

from rich.console import Console, RenderableType


class Presentable(ABC):
    """Mixed into a result's dataclass, which sits beneath `report` and can't present itself."""

    @classmethod
    def of(cls, result: object, **more: object) -> Self:
        return cls(**vars(result) | more)

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`."""

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    def remarks(self) -> list[str]:
        """Notes that the command line prints on standard error."""
        return []

    def to_json(self) -> str:
        return json.dumps(_finite(self.to_dict()), indent=2, allow_nan=False)

    def __str__(self) -> str:
        printed = StringIO()
        Console(file=printed, width=120).print(self.__rich__())
        return printed.getvalue()


def _finite(data: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
