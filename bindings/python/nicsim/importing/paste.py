"""Takes off what terminals, mail, Markdown, logs and editors put around a tool's output."""

import html
import re
from collections import Counter

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[(=>]B?)")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b-\u200f\ufeff]")
_TYPOGRAPHY = str.maketrans("\u2010\u2011\u2013\u2212\u201c\u201d\u2018\u2019", "----\"\"''")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_LEADING = re.compile(
    r"(?:\s*(?:"
    r"[A-Z]{0,3}>|\|(?= |$)|[-*\u2022](?= +[^\s*-])|[\w.-]{1,40} +\|(?= )"  # Mail, lists, Compose.
    rf"|\w{{3}} +\d+ {_CLOCK} \S+ [\w.@-]+(?:\[\d+\])?:(?= |$)"  # syslog and the journal.
    rf"|\w{{3}} (?:\w{{3}} +\d+ {_CLOCK} \d{{4}}|\d+ \w{{3}} \d{{4}} {_CLOCK}(?: [A-Z]+)*)(?= |$)"
    rf"|\[?(?:\d{{4}}-\d\d-\d\d[T ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?\]?(?= |$)"
    r"))++"
)
_MARKUP = re.compile(
    r"</?(?:pre|code|tt|br|p|details|summary|blockquote)\b[^<>]{0,200}>|\[/?(?:code|quote)\]"
    r"|\{(?:code|noformat|quote)(?::\w+)?\}|\{\{\{|^\s*(?:```+|~~~+)[\w-]*\s*$|`+|\*\*"
    r"|\\(?=[][_*#<>])|\s\|\s*$",
    re.IGNORECASE,
)
_ORIGIN = re.compile(
    r"(?:/proc/interrupts|[\w./-]+\.(?:txt|log|out)):|(?!iperf)[a-z-]+\d[a-z\d.-]*: "
    r"(?!flags=| *\d+(?: +\d+){15})"
)
_ENTITY = re.compile(r"&(?:[a-z]{2,4}|#\d{2,4});")
_NUMBERED = re.compile(r"\s*(\d{1,7})(?:([:-])|[.)]?(?: *[|\u2502])?(?=\s|$))(.*)")
_NUMBERS = re.compile(r"\s*(\d+([.,]\d\d)?(\s|$)|[0-9A-F]{8,32}:[0-9A-F]{4} |$)")
_LONE_MATCH = re.compile(r"\s*(?:\d+: |\[|[A-Za-z/][\w/.-]{2})")


def unmarked(text: str) -> list[str]:
    """A line for each line of the text, so that notes can give its number. Columns are kept."""
    lines = (_INVISIBLE.sub("", _ESCAPES.sub("", line)) for line in text.split("\n"))
    return _without_numbers(_without_origin([_plain(line) for line in lines]))


def _plain(line: str) -> str:
    line = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", line))
    line = line.translate(_TYPOGRAPHY)
    marks = _LEADING.match(line)
    return line[marks.end() :] if marks else line


def _without_origin(lines: list[str]) -> list[str]:
    """grep and pdsh put a file's or a host's name before each line. Several must not be mixed."""
    origins = Counter(match[0] for line in lines if (match := _ORIGIN.match(line)))
    repeated = [origin for origin, count in origins.items() if count > 1]
    return [line.removeprefix(repeated[0]) for line in lines] if len(repeated) == 1 else lines


def _without_numbers(lines: list[str]) -> list[str]:
    """Line numbers of `cat -n` and editors rise by one, and those of `grep -n` by any step."""
    blocks: list[dict[int, re.Match[str]]] = []
    last = None
    for index, line in enumerate(lines):
        if line.strip() in ("", "--"):
            continue
        if match := _NUMBERED.match(line):
            step = int(match[1]) - int(last[1]) if last and bool(last[2]) == bool(match[2]) else 0
            if step != 1 and not (step > 0 and match[2]):
                blocks.append({})
            blocks[-1][index] = match
        last = match
    for block in blocks:
        first, *others = block.values()
        # In /proc/interrupts and other tables, the rising number is followed by more numbers.
        worded = any(not _NUMBERS.match(each[3]) for each in block.values())
        if worded and (others or (first[2] == ":" and _LONE_MATCH.match(first[3]))):
            for index, match in block.items():
                lines[index] = match[3]
    return lines
