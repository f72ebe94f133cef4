"""Reading and checking model scripts, which needs no model."""

import re

import pytest

import headrace
from headrace import _core
from headrace._convert import script_source
from support import ROOT


class Messages(list):
    def report(self, is_note, message):
        self.append(message)


def check(script):
    messages = Messages()
    _core.check_scripts({"scripts": [script_source(script)]}, messages)
    return messages


def refusal(script):
    with pytest.raises(headrace.Error) as caught:
        check(script)
    return caught.value.code, str(caught.value)


def test_a_mistake_is_shown_in_place(tmp_path):
    path = tmp_path / "yolo.alls"
    path.write_bytes("# é\r\n\r\n\tquantization_param(é,\u00a0precison_mode=a16_w16)\r\n".encode())
    assert refusal(path)[1].splitlines() == [
        "error[script-argument]: `quantization_param` has no setting `precison_mode`",
        f"  {path}:3:24",
        "  |  quantization_param(é, precison_mode=a16_w16)",
        "  |                        ^^^^^^^^^^^^^",
        "  help: did you mean `precision_mode`?",
    ]


@pytest.mark.parametrize(
    ("text", "kind", "position", "says"),
    [
        ("normalization([0], [1]\nset_seed(1)", "syntax", "1:14", "this `(` is never closed"),
        ("normalization([0, [1])", "syntax", "1:15", "this `[` is never closed"),
        ("normalization([0 0], [1])", "syntax", "1:18", "expected `,` or `]`, but found `0`"),
        ('nms_postprocess("a.json, yolov8)', "syntax", "1:17", 'this `"` is never closed'),
        ("context({conv*)", "syntax", "1:9", "this `{` is never closed"),
        ("set_seed(1)\nand then compile", "syntax", "2:1", "a comment starts with `#`"),
        ("set_seed(a=)", "syntax", "1:12", "expected a value"),
        ("set_seed(" + "[" * 100_000, "syntax", "1:26", "nested too deeply"),
        ("n = normalisation([0], [1])", "command", "1:5", "did you mean `normalization`?"),
        ("post_quantization_optimization(fine_tune)", "command", "1:32", "did you mean `finetune`?"),
        ("pre_quantization_optimization(adaround)", "command", "1:31", "`post_quantization_optimization("),
        ("model_optimization_config(calibset_size=1)", "command", "1:1", "one of calibration"),
        ("normalization([0, 0, 0])", "argument", "1:1", "needs `std`"),
        ("normalization([255], [0])", "argument", "1:23", "the means come first"),
        ("normalization([0, 0], [1, 1, 1])", "argument", "1:23", "2 numbers, like `mean`"),
        ("normalization([nan], [1])", "argument", "1:16", "`mean` must be a number, not `nan`"),
        ("change_output_activation(c, sigmod)", "argument", "1:29", "did you mean `sigmoid`?"),
        ("quantization_param(a, b, precision_mode=a8_w8)", "argument", "1:23", "go in [brackets]"),
        ("quantization_param(a, force_range_in=[2, 1])", "argument", "1:38", "low below high"),
        ("model_optimization_flavor(optimization_level=7)", "argument", "1:46", "from 0 to 4"),
        ("performance_param(fps=1, fps=2)", "argument", "1:26", "`fps` is given twice"),
        ("post_quantization_optimization(finetune)", "argument", "1:1", "needs `policy`"),
    ],
    ids=lambda value: value[:40],
)
def test_mistakes(text, kind, position, says):
    code, message = refusal(text)
    assert code == f"script-{kind}"
    assert f"  script:{position}\n" in message
    assert says in message
    assert max(map(len, message.splitlines())) < 200


def test_what_is_like_nothing_known_only_warns():
    command, setting = check("frobnicate(conv1)\nperformance_param(colour=red)")
    assert "warning[script-unknown]: headrace knows no command `frobnicate`" in command
    assert "no setting `colour` of `performance_param`" in setting


def test_an_empty_script_is_pointed_out():
    assert check("# set_seed(1)\n") == ["note[script-empty]: `script` has no commands"]


def test_what_has_no_effect_is_listed_once():
    (note,) = check("""
        allocator_param(timeout=25m)
        a-1, net/b = defuse(conv1, 2); {} = defuse_block([a], defuse_count=4)
        allocator_param(automatic_ddr=False,)
        context_0.place(0, [a-1,   # a comment
                            b])
        model_optimization_config(calibration, batch_size=8, calibset_size=16)
    """)
    assert note.startswith("note[script-ignored]")
    assert [line.strip() for line in note.splitlines()[1:]] == [
        "allocator_param",
        "defuse",
        "defuse_block",
        "model_optimization_config(calibration): batch_size",
        "place",
    ]


def test_a_mistake_in_the_nms_file_is_shown_there(tmp_path):
    (tmp_path / "a.alls").write_text('nms_postprocess("nms.json", yolov8)')
    for content, code, position, says in [
        ('{\n "classes": 3\n "nms_iou_th": 1}', "script-syntax", "3:2", "put a comma"),
        ('{"nms_score_th": 0.1}', "script-argument", "1:2", "did you mean `nms_scores_th`?"),
        ('{"nms_iou_th": 70}', "script-argument", "1:16", "from 0 to 1"),
        ('{"bbox_decoders": [{"w": [1]}]}', "script-argument", "1:20", "needs `h`"),
    ]:
        (tmp_path / "nms.json").write_text(content)
        got, message = refusal(tmp_path / "a.alls")
        assert (got, f"nms.json:{position}\n" in message, says in message) == (code, True, True), message


def test_the_nms_file_is_found_after_a_move(tmp_path):
    (tmp_path / "a.alls").write_text(r'nms_postprocess("..\..\postprocess_config\nms.json", yolov8)')
    code, message = refusal(tmp_path / "a.alls")
    assert code == "file-read"
    assert "a.alls:1:17" in message
    (tmp_path / "nms.json").write_text("{}")
    assert "note[script-file-moved]" in check(tmp_path / "a.alls")[0]


def test_every_script_of_the_zoo_and_the_samples_loads(vendor):
    scripts = [*vendor.glob("zoo/*/cfg/alls/**/*.alls"), *vendor.glob("samples/alls/*/*.alls")]
    assert len(scripts) > 352
    assert [message for path in scripts for message in check(path) if not message.startswith("note")] == []


def test_every_nms_file_of_the_zoo_loads(vendor):
    files = list(vendor.glob("zoo/*/cfg/postprocess_config/**/*.json"))
    assert len(files) > 95
    messages = [message for path in files for message in check(f'nms_postprocess("{path}", yolov8)')]
    assert [message for message in messages if not message.startswith("note")] == []


def test_the_manual_lists_what_the_code_does():
    source = re.sub(r'"\s+"', "", (ROOT / "src/dfc/script/command_table.cpp").read_text())
    entries = re.findall(r'\{"([\w()]+)"(?:,\s+read_\w+,\s+"([^"]*)"(?:,\s+"([^"]*)")?)?\}', source)
    assert len(entries) == source.count('{"')

    def rows(heading):
        section = (ROOT / "docs/migration.md").read_text().split(f"### {heading}\n")[1].split("\n#")[0]
        cells = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
        return [[cell.replace("`", "").strip() for cell in row] for row in cells]

    documented = [(row[0], row[2], row[4]) for row in rows("What takes effect")]
    documented += [(name, "", "") for row in rows("What is ignored") for name in row[0].split(", ")]
    assert sorted(documented) == sorted(entries)
