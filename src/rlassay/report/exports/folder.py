"""Writing a report's figures and tables into a folder."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path

from rlassay.inputs.files import atomic_write
from rlassay.report.content.blocks import Chart, Section, Sheet, Summary, flattened
from rlassay.report.exports.tables import as_csv, as_latex, as_markdown, summary_markdown
from rlassay.report.figures.drawing import drawn
from rlassay.report.privacy import shareable

_LONGEST_NAME = 120


def write_exports(summary: Summary, sections: Sequence[Section], folder: Path) -> list[Path]:
    written = []
    for name, content in _files(summary, sections):
        with atomic_write(folder / name) as partial:
            partial.write_bytes(content)
        written.append(folder / name)
    return written


def _files(summary: Summary, sections: Sequence[Section]) -> Iterator[tuple[str, bytes]]:
    yield "summary.md", summary_markdown(summary).encode()
    taken: set[str] = set()
    for block in flattened(block for section in sections for block in section.blocks):
        if isinstance(block, Sheet):
            stem = _unused(f"tables/{_file_name(block.name)}", taken)
            for suffix, write in (("csv", as_csv), ("md", as_markdown), ("tex", as_latex)):
                yield f"{stem}.{suffix}", write(block).encode()
        elif isinstance(block, Chart):
            stem = _unused(f"figures/{_file_name(block.name)}", taken)
            yield from (
                (f"{stem}.{kind}", content) for kind, content in drawn(block, ["pdf", "svg", "png"]).items()
            )


def _file_name(name: str) -> str:
    """Lower-case letters, digits and hyphens, which every file system and LaTeX accept."""
    return "-".join(re.findall(r"[a-z0-9]+", shareable(name).lower()))[:_LONGEST_NAME]


def _unused(stem: str, taken: set[str]) -> str:
    """Names such as C++ and C# would otherwise share a file."""
    free = next(name for name in chain([stem], (f"{stem}-{at}" for at in count(2))) if name not in taken)
    taken.add(free)
    return free
