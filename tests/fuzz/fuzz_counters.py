"""Pasted counters, as far as their findings and commands."""

import json
import re

from nicsim import InputError, diagnose

# All that the templates of commands hold, besides names and numbers.
OWN_SYNTAX = re.compile(r'"\$\{\w+:\?\}"|=\$\(sysctl -n [\w.]+\)|; do | > "\$f"; done|"[\d ]+"| > ')


def check(data, scratch):
    """Only InputError may escape, and no command may have shell syntax from the file."""
    (scratch / "paste.txt").write_bytes(data)
    try:
        found = diagnose(scratch / "paste.txt", twin=False, seconds=len(data) % 2 or None)
    except InputError:
        return
    json.dumps(found.to_dict(), allow_nan=False)
    for finding in found.findings:
        assert not finding.drops or 0 <= (finding.drops.share or 0) <= 1
        for fix in finding.fixes:
            for command in (*fix.commands, *fix.undo):
                assert re.fullmatch(r"[\w ./:,*=#-]*", OWN_SYNTAX.sub("", command), re.ASCII), (
                    command
                )
