"""Where a result goes: standard output, standard error and the files that were asked for."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from rlassay.report.terminal.parts import text

if TYPE_CHECKING:
    from rlassay.api.presentable import Presentable

# Piped sentences stay on one line, for grep.
_PIPED_WIDTH = 10_000


def tell(message: str) -> None:
    """Say something on standard error, on one unbroken line."""
    Console(stderr=True).print(text(message), soft_wrap=True)


def show(result: "Presentable", as_json: bool, html: Path | None = None, export: Path | None = None) -> None:
    from rlassay.api.presentable import check_destinations

    check_destinations(html, export)
    for remark in result.remarks():
        tell(f"Note: {remark}")
    if as_json:
        print(result.to_json())
    else:
        Console(width=None if Console().is_terminal else _PIPED_WIDTH).print(result)
    if html:
        tell(f"The report is in {result.save_html(html)}")
    if export:
        tell(f"{len(result.export(export)):,} files of figures and tables are in {export}")
