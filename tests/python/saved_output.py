"""What the tests of `import` share."""

from pathlib import Path

import pytest

import nicsim

SAMPLES = Path(__file__).resolve().parent / "tool_output"


def path(prefix):
    (found,) = SAMPLES.glob(f"{prefix}*")
    return found


def text(prefix):
    return path(prefix).read_text()


def load(*texts, **options):
    """Imports each text as a file of its own, in the working directory."""
    for index, each in enumerate(texts):
        Path(f"{index}.txt").write_bytes(each if isinstance(each, bytes) else each.encode())
    return nicsim.import_files([f"{index}.txt" for index in range(len(texts))], **options)


def assert_holds(found, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected)
