"""Prints a Markdown table a row at a time, with columns that also line up in a terminal."""

from collections.abc import Sequence


class Table:
    """The first column holds the titles, and the others are as wide as their headings."""

    def __init__(self, headings: Sequence[str], titles: Sequence[str]) -> None:
        self.widths = [max(map(len, [headings[0], *titles])), *map(len, headings[1:])]
        print()
        self.add(*headings)
        first, *others = self.widths
        print("|" + "-" * (first + 2) + "|" + "".join("-" * (w + 1) + ":|" for w in others))

    def add(self, title: str, *cells: object) -> None:
        """Prints a row. Cells that are left off its end stay empty."""
        first, *others = self.widths
        cells += ("",) * (len(others) - len(cells))
        padded = [f"{cell:>{width}}" for cell, width in zip(cells, others, strict=True)]
        print("|", " | ".join([title.ljust(first), *padded]), "|", flush=True)
