"""A table as CSV, Markdown and LaTeX. Whatever it holds stays text."""

import csv
import math
import re
from collections.abc import Iterable
from io import StringIO

from rlassay.report.content.blocks import Cell, Sheet, Summary
from rlassay.report.privacy import shareable

_FORMULA = re.compile(r"['\s]*[=+\-@]")
# An underscore inside a word is no emphasis, and names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # After the \\ that ends a row, a bracket or a star would be read as its argument.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "…": r"\ldots{}",
        "\N{PLUS-MINUS SIGN}": r"$\pm$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
    }
)


def as_csv(sheet: Sheet) -> str:
    """Unrounded values, one in each column."""
    file = StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_csv_value(key) for column in sheet.columns for key in column.keys)
    writer.writerows((_csv_value(value) for cell in row for value in cell.values) for row in sheet.rows)
    return file.getvalue()


def _csv_value(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run a name such as =1+1.
        return "'" * bool(_FORMULA.match(value)) + shareable(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def as_markdown(sheet: Sheet) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def written(cell: Cell) -> str:
        text = _markdown(cell.text)
        return f"{f'**{text}**' if cell.strong else text} {_markdown(cell.aside)}".rstrip()

    rows = [
        line(_markdown(column.title) for column in sheet.columns),
        line("--:" if column.numeric else ":--" for column in sheet.columns),
        *(line(map(written, row)) for row in sheet.rows),
    ]
    parts = [sheet.title and f"**{_markdown(sheet.title)}**", "\n".join(rows), _markdown(sheet.caption)]
    return "\n\n".join(filter(None, parts)) + "\n"


def summary_markdown(summary: Summary) -> str:
    """The first screen, to paste into a pull request."""
    parts = [f"## {_markdown(summary.title)}\n", f"**{_markdown(summary.headline)}**\n"]
    parts += [f"**{_markdown(question)}:** {_markdown(answer)}\n" for question, answer in summary.points]
    parts += [*map(as_markdown, summary.sheets), *(f"Note: {_markdown(note)}\n" for note in summary.cautions)]
    return "\n".join(parts)


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", shareable(text).strip()).translate(_ENTITIES)


def as_latex(sheet: Sheet) -> str:
    """A bare tabular for the booktabs package, to `\\input` inside a table of your own."""

    def written(cell: Cell, numeric: bool) -> str:
        text, aside = (_latex(part, numeric) for part in (cell.text, cell.aside))
        return (rf"\textbf{{{text}}}" if cell.strong else text) + rf" {{\footnotesize {aside}}}" * bool(aside)

    numeric = [column.numeric for column in sheet.columns]
    long = [any(len(row[at].text) > 45 for row in sheet.rows) for at in range(len(numeric))]
    wrapped = rf"p{{{0.6 / max(sum(long), 1):.2f}\linewidth}}"
    aligns = (wrapped if wide else "r" if right else "l" for right, wide in zip(numeric, long, strict=True))
    lines = [
        *(f"% {_latex(text)}" for text in (sheet.title, sheet.caption) if text),
        rf"\begin{{tabular}}{{{''.join(aligns)}}}",
        r"\toprule",
        " & ".join(_latex(column.title) for column in sheet.columns) + r" \\",
        r"\midrule",
        *(" & ".join(map(written, row, numeric)) + r" \\" for row in sheet.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str, numeric: bool = False) -> str:
    escaped = shareable(text).translate(_LATEX)
    # A hyphen is no minus sign, and two would join into a dash.
    return re.sub(r"-(?=\d)", "$-$", escaped) if numeric else re.sub("-(?=-)", "-{}", escaped)
