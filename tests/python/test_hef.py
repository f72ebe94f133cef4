"""Inspecting the vendor's compiled files: real ones, and made-up ones for what those do not show."""

import csv
import hashlib
import struct
import zlib

import numpy as np
import pytest

from support import EXAMPLE, Net


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, *parts):
    """A protobuf field: an integer, a float, or a message of the parts."""
    if isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    if isinstance(parts[0], float):
        return varint(number << 3 | 5) + struct.pack("<f", parts[0])
    return varint(number << 3 | 2) + varint(sum(map(len, parts))) + b"".join(parts)


def stream(name, numbers):
    return (
        field(1, name) + field(2, field(1, 20), field(3, 30), field(5, 2), field(12, 2)) + field(3, numbers)
    )


def detector(mapping=b""):
    """A core op in a partial variant, with two outputs in one multiplexer, and then NMS."""
    boxes = stream(b"net/conv1", field(1, 7.0) + field(2, 0.5))
    scores = stream(b"net/conv2", field(6, struct.pack("<2d", 0.25, 4)))
    edge = field(2, field(1, 1), field(4, field(5, field(1, boxes)), field(5, field(1, scores))))
    core = field(4, field(7, field(1, field(3, field(3, edge)))))
    group = field(2, field(10, b"net"), field(8, core), field(8, field(1, b"nms"), field(5, b"")))
    return field(1, field(1, 3), field(3, b"3.30.0")) + group + field(3, mapping)


def hef(message, version=0):
    start = b"\x01HEF" + struct.pack(">II", version, len(message))
    if version == 1:
        return start + struct.pack(">IQI", zlib.crc32(message), 0, 0) + message
    return start + bytes(4) + hashlib.md5(message).digest() + message


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.hef"


def test_bundled_streams_and_host_ops(cli, path):
    path.write_bytes(hef(detector(), 1))
    shown = cli.json("inspect", path)["hef"]
    assert (shown["chip"], shown["compiler_version"], shown["checksum_matches"]) == (
        "HAILO8L",
        "3.30.0",
        True,
    )
    (network,) = shown["networks"]
    assert network["host_ops"] == ["nms"]
    keys = ("name", "direction", "shape", "bits", "scales", "zero_points")
    assert [[stream[key] for key in keys] for stream in network["streams"]] == [
        ["net/conv1", "output", [20, 30, 2], 16, [0.5], [7]],
        ["net/conv2", "output", [20, 30, 2], 16, [0.25, 4], [0]],
    ]
    text = cli("inspect", path).stdout
    assert all(part in text for part in ("HAILO8L", "CRC-32, correct", "[20,30,2]", "0.25 to 4", "1 context"))


def test_md5_at_every_length_of_the_last_block(cli, path):
    for size in range(64):
        path.write_bytes(hef(detector(bytes(size))))
        assert cli.json("inspect", path)["hef"]["checksum_matches"]


def test_damage_is_reported(cli, path):
    path.write_bytes(hef(detector(b"a"))[:-1] + b"b")
    assert "warning[hef-checksum]: the HEF fails its MD5 checksum" in cli("inspect", path).stderr
    for content, says in [
        (b"\x01HEF", "truncated"),
        (hef(detector())[:-1], "truncated"),
        (hef(detector(), 4), "version 4"),
        (hef(b"\x12\x7f"), "runs past the end"),
    ]:
        path.write_bytes(content)
        cli.fails("inspect", path, code="hef-read", says=says)


def test_a_hef_does_not_run(cli, path):
    path.write_bytes(hef(detector()))
    cli.fails("run", path, EXAMPLE, code="file-kind", says="only a Hailo chip runs")


def test_a_program_named_hef_is_no_hef(cli, path, tmp_path):
    net = Net()
    net.save(tmp_path / "net.onnx", net.conv(net.input("x", [1, 4, 8, 8]), 4, 4))
    np.save(tmp_path / "calib.npy", net.random(8, 4, 8, 8))
    cli("compile", "net.onnx", "--calib", "calib.npy", "-o", "net.hrp")
    assert "not-a-hef" not in cli("inspect", "net.hrp").stderr
    (tmp_path / "net.hrp").rename(path)
    assert "warning[not-a-hef]: `net.hef` is no HEF" in cli("inspect", "net.hef").stderr


def test_real_files_hold_what_is_expected(cli, vendor):
    with (vendor / "samples/hef_expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert {row["header_version"] for row in rows} == set("0123")
    for row in rows:
        shown = cli.json("inspect", vendor / "samples" / row["file"])["hef"]
        assert shown["checksum_matches"]
        (network,) = shown["networks"]
        contexts = network["contexts"]
        found = {
            "bytes": shown["bytes"],
            "header_version": shown["header_version"],
            "arch": shown["chip"],
            "sdk": shown["compiler_version"],
            "contexts": len(contexts),
            "clusters": max(context["clusters"] for context in contexts),
            "lcus_enabled_first_context": contexts[0]["lcus"],
            "ccw_bytes": sum(context["configuration_bytes"] for context in contexts),
            "mapping_bytes": shown["mapping_bytes"],
            "edges": " ".join(
                f"{stream['name'].split('/')[1]}<-{','.join(stream['original_names'])}"
                for stream in network["streams"]
            ),
        }
        assert {key: str(value) for key, value in found.items()} == {key: row[key] for key in found}
