"""Actions that the new policy may take and the logger never did, which are often only spelt differently."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

_MOST_NAMED = 5


def unknown_actions(offered: Collection[str], logged: Collection[str]) -> Iterator[str]:
    unknown = sorted(set(offered) - set(logged))
    spellings = {name.strip().casefold(): name for name in sorted(logged)}
    for action in unknown[:_MOST_NAMED]:
        close = get_close_matches(action.strip().casefold(), spellings, n=1)
        hint = f" The log has {spellings[close[0]]!r}: if they are one action, spell it so." if close else ""
        yield f"The new policy may take {action!r}, which the logger never took.{hint}"
    if len(unknown) > _MOST_NAMED:
        yield f"It may take {len(unknown) - _MOST_NAMED:,} more such actions."
