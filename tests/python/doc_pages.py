"""Reads a Markdown page as steps to run. docs/developing.md describes the marks."""

import math
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

_COMMENT = re.compile(r"<!--\s*(not run|file|run with|test)\b:?(.*?)-->\s*", re.DOTALL)
_NAMED = re.compile(r"# ([\w-]+\.(?:toml|csv|py))\n")
_NUMBER = re.compile(r"(?<![\w.])[+-]?\d(?:,?\d)*(?:\.\d+)?")

# A small change to the model should not mean rewriting a page, but a changed conclusion should.
TOLERANCE = 0.05


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    marks: dict[str, str]

    @property
    def file(self) -> str | None:
        """The name to save it under."""
        named = _NAMED.match(self.text)
        return self.marks.get("file") or (named[1] if named else None)

    @property
    def commands(self) -> list[list[str]]:
        lines = self.text.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def blocks(page: str, first_line: int = 1) -> Iterator[Block]:
    """The fenced blocks, with those inside `<!-- test -->`, each under the marks just above it."""
    marks = {}
    for token in MarkdownIt().parse(page):
        comment = _COMMENT.fullmatch(token.content) if token.type == "html_block" else None
        if comment and comment[1] == "test":
            yield from blocks(comment[2], first_line + token.map[0])
        elif comment:
            marks[comment[1]] = comment[2].strip()
            assert marks[comment[1]], f"line {first_line + token.map[0]}: the mark says nothing"
            continue
        elif token.type == "fence":
            yield Block(first_line + token.map[0], token.info.strip(), token.content, marks)
        marks = {}


def missing_line(shown: str, printed: str) -> str | None:
    """The first line of an excerpt that the output lacks. `...` stands for any text."""
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "...") and not any(_agree(line, real) for real in remaining):
            return line
    return None


def _agree(shown: str, real: str) -> bool:
    def tidy(line: str) -> str:
        # Columns and bars grow and shrink with the numbers.
        return " ".join(re.sub(r" #+$", "", line).split())

    def pattern(words: str) -> str:
        return ".*".join(map(re.escape, words.split("...")))

    shown = tidy(shown)
    found = re.fullmatch(
        f"({_NUMBER.pattern})".join(map(pattern, _NUMBER.split(shown))), tidy(real)
    )
    return bool(found) and all(map(_close, _NUMBER.findall(shown), found.groups()))


def _close(shown: str, real: str) -> bool:
    values = [float(text.replace(",", "")) for text in (shown, real)]
    last_digit = 10.0 ** -len(shown.partition(".")[2]) if "." in shown else 0
    return math.isclose(*values, rel_tol=TOLERANCE, abs_tol=1.01 * last_digit)
