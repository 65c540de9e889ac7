"""Runs the commands and the Python of the manual, each page in a folder of its own."""

import re
import shlex
import subprocess
import tomllib
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from doc_pages import blocks, missing_line
from markdown_it import MarkdownIt
from swept_scenarios import ROOT

from nicsim.cli.commands import build_app

# Pages are listed once they are marked, since the Python of some could change the machine.
MANUAL = """
calibrating captures compatibility diagnose drivers embedding emulator extending import io-paths
limits ns3 probe qdiscs reports results scenarios simgrid steering sweeps tcp testbeds traces
transmit tuning
"""
PAGES = [
    ROOT / "README.md",
    *(ROOT / f"docs/{name}.md" for name in MANUAL.split()),
    *sorted(ROOT.glob("docs/tutorials/*.md")),
]

# Whatever else a page shows may need root, or change the machine that the tests run on.
TOOLS = {"cat", "cp", "cut", "grep", "head", "ls", "tail"}
NETWORKED = {"emulate", "probe", "--lab", "--drive", "--scheduler"}


class Reader:
    """Does what a page says, in order."""

    def __init__(self, cli, capsys, monkeypatch):
        self.cli, self.capsys = cli, capsys
        self.names = {"__name__": "__main__", "monkeypatch": monkeypatch}
        self.printed = ""

    def follow(self, text, source):
        for block in blocks(text):
            try:
                self.take(block, source)
            except Exception as error:
                error.add_note(f"in the block at {source}:{block.line}")
                raise

    def take(self, block, source):
        if block.language == "toml":
            tomllib.loads(block.text)
        if "not run" in block.marks:
            for words in block.commands if block.language == "sh" else ():
                check_usage(words)
        elif block.file:
            Path(block.file).write_text(block.text)
        elif block.language == "sh":
            more = shlex.split(block.marks.get("run with", ""))
            self.printed = "".join(self.command(words, more) for words in block.commands)
        elif block.language == "python":
            self.names["printed"] = self.printed
            exec(compile("\n" * block.line + block.text, source, "exec"), self.names)
            self.printed = self.capsys.readouterr().out or self.printed
        elif block.language == "output":
            line = missing_line(block.text, self.printed)
            assert line is None, f"the page shows\n{line}\nbut the output was\n{self.printed}"

    def command(self, words, more):
        target = None
        if words[-2:-1] == [">"]:
            *words, _, target = words
        plain = not {"|", "&&", ";", "&", ">", "<"} & set(words)
        assert plain and words[0] in {"nicsim", *TOOLS} and not NETWORKED & set(words), (
            f"the tests do not run `{shlex.join(words)}`; put <!-- not run: REASON --> above it"
        )
        if words[0] == "nicsim":
            pairs = zip(more[::2], more[1::2], strict=True)
            taken = [word for pair in pairs if pair[0] in options_of(words[1]) for word in pair]
            done = self.cli(*words[1:], *taken)
        else:
            done = subprocess.run(words, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{shlex.join(words)}\n{done.stderr}"
        if target:
            Path(target).write_text(done.stdout)
        return ("" if target else done.stdout) + done.stderr


def options_of(name):
    command = typer.main.get_command(build_app(name)).commands[name]
    return {option for each in command.params for option in each.opts + each.secondary_opts}


def check_usage(words):
    """A command that is not run must at least exist, with every option that it is given."""
    program, *arguments = words[1:] if words[0] == "sudo" else words
    if program == "nicsim" and not arguments[0].startswith("-"):
        given = {word.partition("=")[0] for word in arguments if word.startswith("-")}
        assert given <= options_of(arguments[0]) or arguments[0] == "probe"  # Its kit has them.


@pytest.fixture
def reader(cli, capsys, workdir, monkeypatch):
    """Its folder is like the root of a clone."""
    Path("sink.toml").unlink()
    for name in ("calibration", "docs", "scenarios", "tests"):
        Path(name).symlink_to(ROOT / name)
    monkeypatch.syspath_prepend(workdir)
    return Reader(cli, capsys, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
@pytest.mark.slow
def test_page(page, reader):
    reader.follow(page.read_text(), str(page))


def headings(page):
    """Their anchors, as GitHub makes them."""
    tokens = MarkdownIt().parse(page.read_text())
    found = []
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in inline.children)
            found.append(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return {f"{a}-{n}" if (n := found[:i].count(a)) else a for i, a in enumerate(found)}


def broken_links(page):
    for token in MarkdownIt().enable("table").parse(page.read_text()):
        for child in token.children or ():
            link = child.attrs.get("href") or child.attrs.get("src")
            if link and not urlsplit(link).scheme:
                name, _, anchor = unquote(link).partition("#")
                target = page.parent / name if name else page
                if not target.exists() or (anchor and anchor not in headings(target)):
                    yield link


def test_every_link_resolves():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    assert set(PAGES) <= set(pages)
    assert [f"{page.name}: {link}" for page in pages for link in broken_links(page)] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `x` key\n[a](#the-x-key) [b](a.md#other) ![c](c.svg) [d](https://d/e)")
    assert list(broken_links(page)) == ["a.md#other", "c.svg"]


RUN = """\
```toml
# a.toml
traffic.rate = "100kpps"
```
<!-- run with: --set duration=2ms -->
```sh
nicsim run \\
    a.toml  # a remark
```
"""


def test_a_true_page_passes(reader):
    reader.follow(
        RUN + "```output\n...\noffered 101,000 ...\n```\n"
        "<!-- not run: needs root -->\n```sh\nsudo nicsim run absent.toml --json\n```\n"
        "<!-- test\n```python\nseen = 'offered' in printed\n```\n-->\n",
        "page",
    )
    assert reader.names["seen"]


@pytest.mark.parametrize(
    ("drift", "complaint"),
    [
        ("```output\noffered 120,000 ...\n```", "the page shows"),
        ("```output\ndelivered ...\noffered ...\n```", "the page shows"),
        ("```sh\nnicsim run absent.toml\n```", "absent.toml"),
        ("```sh\ntrue\n```", "do not run `true`"),
        ("<!-- not run: slow -->\n```sh\nnicsim run a.toml --jsno\n```", "jsno"),
        ("<!-- not run -->\n```sh\nls\n```", "says nothing"),
        ("<!-- test\n```python\nassert not printed, 'hidden'\n```\n-->", "hidden"),
    ],
)
def test_a_page_that_has_drifted_fails(reader, drift, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(RUN + drift, "page")
