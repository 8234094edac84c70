"""Building blocks of terminal text. Whatever they are given stays text: no markup, no escape codes."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def text(words: object, style: str = "") -> Text:
    """Words as they are, with control characters spelt out."""
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(words)), style=style)


def heading(words: str) -> Text:
    return text(f"\n{words}", "bold")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> Table:
    """A table whose first `left` columns hold words and the others numbers."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        made.add_column(text(name), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        made.add_row(*map(text, row))
    return made
