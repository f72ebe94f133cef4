"""Running `headrace check`."""

import json


def full_check(cli, model, *flags):
    """Its JSON, once the exit status is seen to agree with it."""
    run = cli("check", model, *flags, "--json", status=None)
    assert run.returncode in (0, 1), run.stderr
    result = json.loads(run.stdout)
    assert run.returncode == any(finding["severity"] == "error" for finding in result["findings"])
    return result


def check(cli, model, *flags):
    """Without a note that every `Net` gets."""
    result = full_check(cli, model, *flags)
    result["findings"] = [finding for finding in result["findings"] if finding["code"] != "omitted-attribute"]
    return result


def all_findings(cli, model, target="hailo8l"):
    """By code, with that note."""
    return {finding["code"]: finding for finding in full_check(cli, model, "--target", target)["findings"]}


def findings(cli, model, *flags):
    """By code."""
    return {finding["code"]: finding for finding in check(cli, model, *flags)["findings"]}


def errors(cli, model, *flags):
    return [code for code, finding in findings(cli, model, *flags).items() if finding["severity"] == "error"]
