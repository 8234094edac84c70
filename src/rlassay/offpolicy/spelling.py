"""Actions are matched by their exact names, so names that nearly match are worth a warning."""

import unicodedata
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from rlassay.inputs.errors import listed

_MOST_NAMED = 5


def spelling_warnings(offered: Collection[str], logged: Collection[str]) -> Iterator[str]:
    """On the actions that the new policy may take, and those that the logger did."""
    spellings: dict[str, list[str]] = {}
    for name in sorted(logged):
        spellings.setdefault(_plain(name), []).append(name)
    unknown = sorted(set(offered) - set(logged))
    for action in unknown[:_MOST_NAMED]:
        close = get_close_matches(_plain(action), spellings, n=1)
        hint = f" The log has {spellings[close[0]][0]!r}: if that is meant, spell it so." if close else ""
        yield f"The new policy may take {action!r}, which the logger never took.{hint}"
    if len(unknown) > _MOST_NAMED:
        yield f"It may take {len(unknown) - _MOST_NAMED:,} more such actions."
    for names in [names for names in spellings.values() if len(names) > 1][:_MOST_NAMED]:
        yield f"The log's {listed(map(repr, names))} count as different actions. If they are one, unify them."


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
