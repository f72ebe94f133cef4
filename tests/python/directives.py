"""Giving directives to a model with no script: they are written into its archive."""

import io
import json
import tarfile


def read_index(path):
    with tarfile.open(path) as archive:
        return json.load(archive.extractfile("headrace.json"))


def directed(cli, model, *flags, **directives):
    """Parses the model to `m.hra`, and returns that path."""
    path = cli.folder / "m.hra"
    cli("parse", model, *flags, "-o", path)
    index = read_index(path)
    index["archive"]["directives"] = directives
    with tarfile.open(path) as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}
    with tarfile.open(path, "w") as archive:
        for name, content in {**members, "headrace.json": json.dumps(index).encode()}.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def between(low, high):
    return {"low": low, "high": high}
