"""The files that describe the package agree with each other."""

import re
import tomllib

from swept_scenarios import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
NOTICE = (ROOT / "NOTICE.md").read_text()


def test_every_file_names_the_same_release():
    version = PROJECT["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version
    assert f"nicsim-{version}-" in (ROOT / "docs/install.md").read_text()


def test_what_a_user_installs_has_a_lower_bound():
    lists = PYPROJECT["build-system"]["requires"], PROJECT["dependencies"]
    wanted = [
        each for names in (*lists, PROJECT["optional-dependencies"]["dask"]) for each in names
    ]
    assert [each for each in wanted if ">=" not in each] == []


def test_every_copied_table_has_a_notice():
    copied = {table.parent.name for table in ROOT.glob("calibration/testbeds/*/*.csv")}
    assert copied == set(re.findall(r"^\| `([\w-]+)` \|", NOTICE, re.M))


def test_the_licences_that_the_notice_links_are_those_that_ship():
    linked = {
        ROOT / path for path in re.findall(r"\]\((.*?)\)", NOTICE) if not path.endswith(".md")
    }
    shipped = {path for pattern in PROJECT["license-files"] for path in ROOT.glob(pattern)}
    assert shipped == linked | {ROOT / "NOTICE.md"}
