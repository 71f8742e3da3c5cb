"""Users' text, kept as text in a spreadsheet, on a terminal and in a message."""

import re
from typing import Any, SupportsInt

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LONGEST = 40  # characters of a cell that a message quotes
_LISTED = 6  # items that a message lists


def spreadsheet_safe(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay numbers."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def printable(text: str) -> str:
    """Spell out line breaks and control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(text: Any) -> str:
    text = str(text)
    return f'"{printable(text[:_LONGEST])}{"..." if len(text) > _LONGEST else ""}"'


def listed(items: Any) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(str, items[:_LISTED])) + more


def counted(count: SupportsInt, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
