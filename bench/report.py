"""Prints results."""

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, with the first row as the header."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for first, *rest in [rows[0], rule, *rows[1:]]:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")
    print(flush=True)
