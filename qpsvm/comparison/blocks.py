"""Tables and notes, which show themselves as terminal text and as HTML.

They hold plain text, and only here does it become markup, so users' text stays text.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TypeAlias

from rich.cells import cell_len
from rich.text import Text

from qpsvm.io.cells import printable

WIDTH = 80  # of prose; a table is as wide as its cells


class Bad(str):
    """A cell that tells of a failure. It is emphasised, and its words say so too."""


@dataclass(frozen=True)
class Table:
    title: str
    head: Sequence[Sequence[str]]
    body: Sequence[Sequence[str]]
    key: str = ""  # what the columns mean
    words: tuple[int, ...] = (0,)  # the columns that are not numbers, and align to the left

    def lines(self) -> Iterator[Text]:
        rows = [*self.head, *self.body]
        widths = [max(cell_len(printable(c)) for c in cells) for cells in zip(*rows, strict=True)]
        if self.title:
            yield Text(self.title, "bold")
        for number, row in enumerate(rows):
            cells = [Text(printable(cell), "red" if isinstance(cell, Bad) else "") for cell in row]
            for i, (cell, width) in enumerate(zip(cells, widths, strict=True)):
                cell.align("left" if i in self.words else "right", width)
            line = Text("  ").join(cells)
            line.rstrip()
            yield line
            if number == len(self.head) - 1:
                yield Text("  ".join("-" * width for width in widths), "dim")
        yield from (Text(line, "dim") for line in textwrap.wrap(printable(self.key), WIDTH))

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            parts = []
            for i, cell in enumerate(cells):
                text = (
                    f'<b style="color:#c44e00">{safe(cell)}</b>'
                    if type(cell) is Bad
                    else safe(cell)
                )
                side = "left" if i in self.words else "right"
                parts.append(f'<{tag} style="text-align:{side}">{text}</{tag}>')
            return f"<tr>{''.join(parts)}</tr>\n"

        head = "".join(row(cells, "th") for cells in self.head)
        body = "".join(row(cells, "td") for cells in self.body)
        return (
            f'{_heading(self.title)}<div style="overflow-x:auto"><table><thead>{head}</thead>'
            f"<tbody>{body}</tbody></table></div>"
            + (self.key and f"<p><small>{safe(self.key)}</small></p>")
        )


@dataclass(frozen=True)
class Notes:
    """A list under a title, or paragraphs where there is none."""

    title: str
    items: Sequence[str]

    def lines(self) -> Iterator[Text]:
        if self.title:
            yield Text(self.title, "bold")
        first, later = ("- ", "  ") if self.title else ("", "")
        wrapper = textwrap.TextWrapper(WIDTH, first, later, break_on_hyphens=False)
        for item in self.items:
            yield from map(Text, wrapper.wrap(printable(item)))

    def html(self) -> str:
        if not self.title:
            return "".join(f"<p>{safe(item)}</p>" for item in self.items)
        items = "".join(f"<li>{safe(item)}</li>" for item in self.items)
        return f"{_heading(self.title)}<ul>{items}</ul>"


Block: TypeAlias = Table | Notes


def as_text(blocks: Iterable[Block]) -> Text:
    return Text("\n\n").join(Text("\n").join(block.lines()) for block in blocks)


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(block.html() for block in blocks)


def safe(text: str) -> str:
    return escape(printable(text))


def _heading(title: str) -> str:
    return title and f"<h3>{safe(title)}</h3>"
