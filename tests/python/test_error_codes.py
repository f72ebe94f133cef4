"""docs/errors.md has a row for each code that the sources can report, and for no other."""

import re

from support import ROOT

CODE = r'"([a-z][a-z0-9-]*)"'
REPORTS = re.compile(rf"\b(Error|error|warn|note)[({{]\s*{CODE},|Severity::(\w+),\s*{CODE}")
# A function that returns an Error may build it from braces alone.
BUILDERS = re.compile(r"^( *)Error \w+\([^;]*?\{$.*?^\1\}", re.MULTILINE | re.DOTALL)
ROW = re.compile(r"^\| `([a-z0-9-]+)` \| ([a-z, ]+) \| \S.* \| \S.* \|$", re.MULTILINE)


def reported():
    found = set()
    for folder in ("src", "python"):
        for path in (ROOT / folder).rglob("*"):
            if path.suffix not in (".h", ".cpp", ".py"):
                continue
            text = BUILDERS.sub(lambda body: body[0].replace("return {", "Error{"), path.read_text())
            for call, code, severity, other_code in REPORTS.findall(text):
                kind = severity or {"warn": "warning"}.get(call, call.lower())
                found.add((code or other_code, kind))
    return found


def rows():
    return ROW.findall((ROOT / "docs/errors.md").read_text())


def test_the_page_and_the_sources_agree():
    documented = {(code, kind) for code, kinds in rows() for kind in kinds.split(", ")}
    assert documented == reported()


def test_each_code_has_one_row():
    codes = [code for code, _ in rows()]
    assert sorted(codes) == sorted(set(codes))
