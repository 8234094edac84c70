"""What every result can do: print itself, and become JSON, a page or files for a paper."""

import json
import math
from abc import ABC, abstractmethod
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any, Self

from rich.console import Console, RenderableType

from rlassay.inputs.errors import InputError
from rlassay.inputs.files import atomic_write


class Presentable(ABC):
    """Mixed into a result's dataclass, which sits beneath `report` and can't present itself."""

    def __init_subclass__(cls) -> None:
        # The dataclass comes first among the bases, and its repr would print every curve.
        cls.__repr__ = Presentable.__repr__  # type: ignore[method-assign]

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

    def save_html(self, path: str | PathLike[str]) -> Path:
        """Write the report as one self-contained file, whole or not at all."""
        from rlassay.report.content.sections import report_of
        from rlassay.report.html.page import page

        check_destinations(html=Path(path))
        content = page(*report_of(self))
        with atomic_write(Path(path)) as partial:
            partial.write_bytes(content.encode())
        return Path(path)

    def export(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the figures (PDF, SVG, PNG), the tables (CSV, Markdown, LaTeX) and `summary.md`."""
        from rlassay.report.content.sections import report_of
        from rlassay.report.exports.folder import write_exports

        check_destinations(export=Path(folder))
        return write_exports(*report_of(self), Path(folder))

    def _repr_html_(self) -> str | None:
        from rlassay.report.content.summary import summary_of
        from rlassay.report.html.page import fragment

        summary = summary_of(self)
        return fragment(summary) if summary else None

    def __repr__(self) -> str:
        from rlassay.report.content.summary import summary_of

        summary = summary_of(self)
        return f"<{type(self).__name__}{f' {summary.headline!r}' if summary else ''}>"

    def __str__(self) -> str:
        printed = StringIO()
        Console(file=printed, width=120).print(self.__rich__())
        return printed.getvalue()


def check_destinations(html: Path | None = None, export: Path | None = None) -> None:
    """`--html logs/*.csv`, with the report's name forgotten, must not replace the first log."""
    if html and html.is_dir():
        raise InputError("This is a folder", file=html, remedy=f"Name a file, such as {html / 'report.html'}")
    if html and html.exists() and html.suffix.lower() not in (".html", ".htm") and not _is_page(html):
        remedy = "Give the report a name that ends in .html"
        raise InputError("The report would replace this file, which is not a page", file=html, remedy=remedy)
    if export and export.exists() and not export.is_dir():
        raise InputError("This is a file", file=export, remedy="Name a folder for the figures and tables")


def _is_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(15) in (b"", b"<!doctype html>")


def _finite(data: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
