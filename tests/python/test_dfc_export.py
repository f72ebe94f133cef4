"""`export --to dfc`: the parts, the script, the arrays and the folder."""

import json
import re
import shlex
import subprocess

import numpy as np
import onnx
import pytest

import detectors
from checks import findings
from dfc_exports import assert_exports, export, run_parts, small_cnn, with_attention
from scenery import pictures
from sequences import Transformer
from support import Net, reference, snr

PIXELS = pictures(8, 64)


@pytest.fixture
def cnn(tmp_path):
    np.save(tmp_path / "calib.npy", PIXELS)
    return small_cnn(tmp_path / "m.onnx")


def script_of(folder, part="npu1"):
    return (folder / f"{part}.alls").read_text().splitlines()[1:]


def test_the_chip_takes_pixels_and_normalizes_them(cli, cnn):
    folder = export(cli, "--preprocess", "imagenet")
    assert script_of(folder)[:4] == [
        "normalization1 = normalization([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])",
        "model_optimization_flavor(optimization_level=2, compression_level=0)",
        "model_optimization_config(calibration, calibset_size=8)",
        "post_quantization_optimization(finetune, policy=enabled, dataset_size=8)",
    ]
    frames = np.load(folder / "npu1_calib.npy")
    assert frames.dtype == np.uint8 and np.array_equal(frames, PIXELS.transpose(0, 2, 3, 1))

    arrays = np.load(folder / "npu1_reference.npz")
    scaled = (arrays["input_0"][:1] - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]
    (wanted,) = reference(cnn, {"x": np.float32(scaled.transpose(0, 3, 1, 2))}).values()
    assert snr(wanted.transpose(0, 2, 3, 1), arrays["output_0"][:1]) > 80


def test_a_model_of_nhwc_is_normalized_on_the_chip_too(cli, tmp_path):
    net = Net()
    x = net.Transpose(net.input("x", [1, 48, 64, 3]), perm=[0, 3, 1, 2])
    net.save(tmp_path / "m.onnx", net.conv(net.Relu(net.conv(x, 3, 8)), 8, 4))
    np.save(tmp_path / "calib.npy", frames := PIXELS[:, :, :48].transpose(0, 2, 3, 1))
    folder = export(cli, "--mean=1,2,3", "--std=255")
    assert script_of(folder)[0] == "normalization1 = normalization([1.0, 2.0, 3.0], [255.0, 255.0, 255.0])"
    assert np.array_equal(np.load(folder / "npu1_calib.npy"), frames)


def test_token_ids_and_masks_become_floats_on_the_host(cli, tmp_path):
    net = Transformer(tokens=16)
    x = net.Gather(net.random(50, net.width), net.input("ids", [1, 16], np.int64), name="lookup")
    keep = net.Cast(net.Unsqueeze(net.input("mask", [1, 16], np.int64), [2]), to=1)
    y = net.dense(net.Mul(net.dense(x), keep))
    net.save(tmp_path / "m.onnx", y, net.Greater(y, 0.0))
    found = cli.json("check", "m.onnx")["findings"]
    assert any(each["code"] == "integer-edge" and "lookup" in each["onnx_nodes"] for each in found)
    manifest = assert_exports(cli, "m.onnx")
    assert [part["device"] for part in manifest["parts"]] == ["host", "npu", "host"]
    graph = onnx.load(manifest["folder"] / "npu1.onnx").graph
    assert {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]} == {
        onnx.TensorProto.FLOAT
    }


def test_split_parts_are_calibrated_on_what_they_receive(cli, cnn):
    folder = export(cli, "--preprocess", "ultralytics", "--split-at", "relu1", "--opt-level", 1)
    manifest = json.loads((folder / "export.json").read_text())
    assert [part["file"] for part in manifest["parts"]] == ["npu1.onnx", "npu2.onnx"]
    between = run_parts(folder, manifest, {"x": PIXELS[3:4] / np.float32(255)})["relu1:0"]
    assert snr(between.transpose(0, 2, 3, 1), np.load(folder / "npu2_calib.npy")[3:4]) > 80
    assert script_of(folder)[0].startswith("normalization1")
    assert (
        script_of(folder, "npu2")[0] == "model_optimization_flavor(optimization_level=1, compression_level=0)"
    )


def test_an_op_that_dfc_lacks_runs_on_the_host_between_two_parts(cli, tmp_path):
    net = Net()
    x = net.Relu(net.conv(net.input("x", [1, 8, 16, 16]), 8, 8))
    for _ in range(2):
        x = net.Relu(net.conv(x, 8, 8))
    y = net.CumSum(x, np.int64(3), name="sum")
    for _ in range(3):
        y = net.Relu(net.conv(y, 8, 8))
    net.save(tmp_path / "m.onnx", net.conv(net.Add(x, y), 8, 8))
    manifest = assert_exports(cli, "m.onnx", flags=["--split-at", "sum"])
    assert [part["device"] for part in manifest["parts"]] == ["npu", "host", "npu"]
    assert [node.name for node in onnx.load(manifest["folder"] / "host1.onnx").graph.node] == ["sum"]

    np.save(tmp_path / "calib.npy", net.random(2, 8, 16, 16))
    result = cli("export", "m.onnx", "--to=dfc", "--target=hailo8", "--calib=calib.npy", "-o", "whole")
    assert "warning[export-remaining]: DFC is expected to fail" in result.stderr and "`sum`" in result.stderr
    assert "Problems that remain" in (tmp_path / "whole/README.md").read_text()


def test_a_split_also_hosts_an_op_that_dfc_may_lack(cli, tmp_path):
    net = Net()
    x = net.Asinh(net.conv(net.input("x", [1, 8, 16, 16]), 8, 8), name="rare")
    net.save(tmp_path / "m.onnx", net.conv(x, 8, 8))
    manifest = assert_exports(cli, "m.onnx", flags=["--split-at", "rare"])
    assert [part["device"] for part in manifest["parts"]] == ["npu", "host", "npu"]
    assert manifest["remaining"] == []


def test_a_split_that_does_nothing_says_so(cli, cnn):
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "--split-at=Conv_4", "-o", "out"]
    said = cli("export", "m.onnx", *flags).stderr
    assert "warning[export-split]: --split-at `Conv_4` has no effect: a part ends there already" in said


@pytest.mark.parametrize("seed", range(4))
def test_any_split_of_a_branching_graph_keeps_its_function(cli, tmp_path, seed):
    net = Net(seed)
    values = [net.conv(net.input("x", [1, 4, 8, 8]), 4, 4)]
    for index in range(8):
        other = values[net.rng.integers(len(values))]
        values.append(net.Add(net.conv(values[-1], 4, 4), other, name=f"sum{index}"))
    net.save(tmp_path / "m.onnx", values[-1], values[3])
    names = [f"sum{index}" for index in net.rng.choice(7, 2, replace=False)]
    assert len(assert_exports(cli, "m.onnx", flags=["--split-at", *names])["parts"]) == 3


HEADS = {
    "yolov8": lambda net: net.ultralytics(8),
    "yolov5": lambda net: net.yolov5_family(),
    "yolox": lambda net: net.yolox(),
}


def save_detector(folder, build):
    net = detectors.Detector()
    outputs = build(net)
    net.save(folder / "m.onnx", *([outputs] if isinstance(outputs, str) else outputs))
    np.save(folder / "calib.npy", PIXELS)


@pytest.mark.parametrize("family", HEADS)
def test_the_nms_file_decodes_what_the_model_does(cli, tmp_path, family):
    save_detector(tmp_path, HEADS[family])
    folder = export(cli, "--preprocess", "ultralytics")
    assert script_of(folder)[-1] == f'nms_postprocess("npu1_nms.json", meta_arch={family}, engine=cpu)'
    config = json.loads((folder / "npu1_nms.json").read_text())
    assert (config["classes"], config["image_dims"]) == (detectors.CLASSES, [64, 64])
    assert [decoder["stride"] for decoder in config["bbox_decoders"]] == [8, 16, 32]
    assert cli.json("check", folder / "npu1.onnx", "--script", folder / "npu1.alls")["findings"] == []


@pytest.mark.parametrize(
    ("build", "flags"),
    [(lambda net: net.ultralytics(8, "segment"), []), (HEADS["yolov8"], ["--postprocess", "none"])],
)
def test_no_nms_where_it_would_lose_outputs_or_is_not_wanted(cli, tmp_path, build, flags):
    save_detector(tmp_path, build)
    folder = export(cli, "--preprocess", "ultralytics", *flags)
    assert not (folder / "npu1_nms.json").exists() and "nms" not in "".join(script_of(folder))


@pytest.mark.parametrize(
    "misfit", [{"classes": 80}, {"bbox_decoders": [{"stride": 8, "reg_layer": "conv99"}]}]
)
def test_nms_settings_for_another_model_are_written_again(cli, tmp_path, misfit):
    save_detector(tmp_path, HEADS["yolov8"])
    own = json.loads((export(cli, "--preprocess=ultralytics") / "npu1_nms.json").read_text())
    (tmp_path / "stock.json").write_text(json.dumps(own | {"nms_scores_th": 0.001} | misfit))
    (tmp_path / "stock.alls").write_text("""
        normalization1 = normalization([0, 0, 0], [255, 255, 255])
        nms_postprocess("stock.json",
                        meta_arch=yolov8, engine=cpu)
        allocator_param(timeout=25m)
    """)
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "--script=stock.alls", "-o", "out"]
    assert (
        "warning[export-nms]: the script's NMS is for another model" in cli("export", "m.onnx", *flags).stderr
    )
    assert json.loads((tmp_path / "out/npu1_nms.json").read_text()) == own | {"nms_scores_th": 0.001}
    assert "allocator_param(timeout=25m)" in script_of(tmp_path / "out")


@pytest.mark.parametrize("family", [*HEADS, "segmenter"])
def test_check_knows_which_nms_files_are_written_again(cli, tmp_path, family):
    save_detector(tmp_path, HEADS.get(family, lambda net: net.ultralytics(8, "segment")))
    (tmp_path / "stock.json").write_text(json.dumps({"image_dims": [640, 640]}))
    meta_arch = family if family in HEADS else "yolov8"
    (tmp_path / "stock.alls").write_text(f'nms_postprocess("moved/stock.json", meta_arch={meta_arch})')
    found = findings(cli, "m.onnx", "--script=stock.alls")
    assert found["nms-config"]["export_repairs"] == (family in HEADS)
    assert found["script-file-moved"]["export_repairs"]
    if family in HEADS:
        folder = export(cli, "--preprocess=ultralytics", "--script=stock.alls")
        assert json.loads((folder / "npu1_nms.json").read_text())["image_dims"] == [64, 64]
        assert findings(cli, folder / "npu1.onnx", "--script", folder / "npu1.alls") == {}

    (tmp_path / "stock.alls").write_text(f"nms_postprocess(meta_arch={meta_arch})")
    found = findings(cli, "m.onnx", "--script=stock.alls")
    assert found["nms-inferred"]["export_repairs"] == (family in HEADS)


def test_what_is_still_wrong_with_a_script_is_listed(cli, cnn, tmp_path):
    (tmp_path / "mine.alls").write_text("quantization_param(absent, bias_mode=double_scale_initialization)")
    folder = export(cli, "--preprocess=raw", "--script=mine.alls")
    (remaining,) = json.loads((folder / "export.json").read_text())["remaining"]
    assert remaining["code"] == "script-layer-doubtful" and "`absent`" in remaining["details"][0]


def test_a_users_script_is_kept_and_repaired(cli, tmp_path):
    with_attention(tmp_path)
    (tmp_path / "mine.alls").write_text("""
        quantization_param({old/matmul*, conv1}, precision_mode=a16_w16)
        quantization_param([old/matmul2], force_range_in=[0.003, 0.019], force_range_index=0)
        quantization_param([old/matmul2], force_range_in=[-7.904, 6.357], force_range_index=1)
        quantization_param(conv99, bias_mode=double_scale_initialization)
        post_quantization_optimization(finetune, policy=enabled, dataset_size=4000)
        allocator_param(timeout=25m)
    """)
    lines = script_of(export(cli, "--script", "mine.alls"))
    settings = [line for line in lines if line.startswith("quantization_param")]
    assert settings == [
        "quantization_param([conv1], precision_mode=a16_w16)",
        "quantization_param([matmul2], force_range_in=[0.0, 0.019], force_range_index=0)",
    ]
    assert "post_quantization_optimization(finetune, policy=enabled, dataset_size=8)" in lines
    assert "allocator_param(timeout=25m)" in lines
    assert "model_optimization_flavor(optimization_level=2, compression_level=0)" in lines


@pytest.mark.parametrize(
    "script", ["", "[0.003, 0.019], force_range_index=0;[-7.9, 6.4], force_range_index=1"]
)
def test_a_uniform_attention_gets_one_wider_range(cli, tmp_path, script):
    with_attention(tmp_path, scale=0.01)
    lines = [f"quantization_param(matmul2, force_range_in={end})" for end in script.split(";") if end]
    (tmp_path / "mine.alls").write_text("\n".join(lines))
    (forced,) = (line for line in script_of(export(cli, "--script=mine.alls")) if "force_range" in line)
    high = re.fullmatch(
        r"quantization_param\(\[matmul2\], force_range_in=\[0.0, (.*)\], force_range_index=0\)", forced
    )
    assert float(high[1]) > 2 / 32


def test_a_script_follows_its_layers_into_their_part_and_through_an_archive(cli, cnn, tmp_path):
    (tmp_path / "mine.alls").write_text("""
        scaled = normalization([1, 2, 3], [255, 255, 255])
        resized = resize(resize_shapes=[32, 48])
        quantization_param([net/conv1, conv3], precision_mode=a8_w4)
    """)
    cli("parse", "m.onnx", "--script", "mine.alls", "-o", "m.hra")
    np.save(tmp_path / "calib.npy", PIXELS[:, :, :32, :48])
    folder = export(cli, "--split-at", "relu1", model="m.hra")
    assert script_of(folder)[:3] == [
        "scaled = normalization([1, 2, 3], [255, 255, 255])",
        "resized = resize(resize_shapes=[32, 48])",
        "quantization_param([conv1], precision_mode=a8_w4)",
    ]
    assert script_of(folder, "npu2")[0] == "quantization_param([conv2], precision_mode=a8_w4)"
    assert np.load(folder / "npu1_calib.npy").shape == (8, 32, 48, 3)


def test_noise_gives_inner_layers_16_bits(cli, cnn):
    lines = script_of(export(cli, "--preprocess", "ultralytics", "--min-snr", 90))
    assert "quantization_param([conv2, conv3], precision_mode=a16_w16)" in lines


def test_a_transformer_gets_the_zoos_lines_unless_a_script_tunes_it(cli, tmp_path):
    net = Transformer(tokens=16)
    net.save(tmp_path / "m.onnx", net.norm(net.rope_block(net.dense(net.sequence()))))
    np.save(tmp_path / "calib.npy", net.random(4, 16, net.width))
    folder = export(cli)
    lines = script_of(folder)
    assert lines[0] == "model_optimization_flavor(optimization_level=0, compression_level=0)"
    assert "pre_quantization_optimization(ew_add_fusing, policy=disabled)" in lines
    assert any(
        re.fullmatch(r"quantization_param\(\[(ew_add\d+(, )?){2}\], .*a16_w16\)", line) for line in lines
    )
    found = cli.json("check", folder / "npu1.onnx", "--script", folder / "npu1.alls")["findings"]
    assert [each for each in found if each["code"].startswith("script")] == []

    (tmp_path / "mine.alls").write_text("pre_quantization_optimization(equalization, policy=disabled)")
    assert "matmul_correction" not in "".join(script_of(export(cli, "--script=mine.alls")))


def test_a_zoo_recipe(cli, tmp_path, vendor):
    save_detector(tmp_path, lambda net: net.ultralytics(11))
    flags = ["yolov11n", "--ckpt=m.onnx", "--zoo-dir", vendor / "zoo/v2.18", "--calib-path=calib.npy"]
    flags += ["--classes", detectors.CLASSES]
    cli.fails("zoo", "export", *flags, code="usage", says="the chip must be named")
    printed = cli("zoo", "compile", *flags).stdout.splitlines()[-1]
    cli(*shlex.split(printed)[1:])
    lines = script_of(tmp_path / "yolov11n_dfc")
    assert (
        sum("normalization(" in line for line in lines)
        == sum("nms_postprocess" in line for line in lines)
        == 1
    )
    assert json.loads((tmp_path / "yolov11n_dfc/npu1_nms.json").read_text())["classes"] == detectors.CLASSES


@pytest.mark.parametrize("name", ["it's a $(model)", "red\x1b[31m"])
def test_compile_prints_the_matching_command(cli, cnn, tmp_path, name):
    cnn.rename(tmp_path / f"{name}.onnx")
    flags = ["--calib", "calib.npy", "--std", "255", "--bgr", "--end-node-names", "relu1", "--batch", 2]
    printed = cli("compile", f"{name}.onnx", *flags, "-o", "m.hrp").stdout.splitlines()[-1]
    assert "\x1b" not in printed
    words = subprocess.run(["bash", "-c", f"printf '%s\\0' {printed}"], capture_output=True, text=True).stdout
    cli(*words.split("\0")[1:-1])
    manifest = json.loads((tmp_path / "m_dfc/export.json").read_text())
    assert (manifest["name"], manifest["target"], manifest["outputs"]) == (name, "hailo8", ["relu1:0"])
    assert cli.json("compile", f"{name}.onnx", *flags, "-o", "m.hrp")["export_command"] == printed.strip()
    assert "export" not in cli("compile", f"{name}.onnx", *flags[:4], "--target=cpu", "-o", "m.hrp").stdout


def test_an_approximation_is_opt_in_labelled_and_refused_if_it_is_coarse(cli, tmp_path):
    def save(step):
        net = Net()
        x = net.conv(net.conv(net.input("x", [1, 4, 8, 8]), 4, 4), 4, 4)
        x = net.DequantizeLinear(net.QuantizeLinear(x, step, np.int8(0)), step, np.int8(0))
        net.save(tmp_path / "m.onnx", net.conv(net.conv(x, 4, 4), 4, 4))
        np.save(tmp_path / "calib.npy", net.random(4, 4, 8, 8))

    save(2.0)
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "-o", "out"]
    cli.fails("export", "m.onnx", *flags, "--approximate", code="export-differs", says="nothing is written")
    assert not (tmp_path / "out").exists()
    save(0.04)
    exact = cli("export", "m.onnx", *flags, "--json")
    assert "--approximate repairs it" in exact.stderr
    assert not any(repair["approximate"] for repair in json.loads(exact.stdout)["repairs"])
    assert 20 < cli.json("export", "m.onnx", *flags, "--approximate")["snr"] < 60
    assert "(approximate" in (tmp_path / "out/README.md").read_text()


def test_a_tie_that_flips_on_one_sample_is_no_difference(cli, tmp_path):
    """Without its quantization, the model breaks a tie the other way."""
    net = Net()
    step, zero, same = np.float32(0.01), np.int8(0), np.eye(4, dtype=np.float32)
    x = net.DequantizeLinear(
        net.QuantizeLinear(net.Gemm(net.input("x", [1, 4]), same), step, zero), step, zero
    )
    net.save(tmp_path / "m.onnx", net.ArgMax(net.Gemm(x, same), axis=1))
    clear, tied = [0, 0.5, 0.2, 0], [0, 0.5, 0.501, 0]
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "--approximate", "-o", "out"]
    np.save(tmp_path / "calib.npy", np.float32([clear, tied, tied]))
    cli.fails("export", "m.onnx", *flags, code="export-differs", says="nothing is written")
    np.save(tmp_path / "calib.npy", np.float32([tied, clear, clear]))
    assert cli.json("export", "m.onnx", *flags)["snr"] is None


def test_names_stay_text(cli, tmp_path):
    name = "a`\n# <b>[x](y)\"')"
    net = Net()
    net.save(tmp_path / "m.onnx", net.Relu(net.conv(net.input(name, [1, 4, 8, 8]), 4, 4), name=name + "2"))
    folder = assert_exports(cli, "m.onnx", flags=["--net-name", name])["folder"]
    assert "<b>" not in re.sub(r"``.*?``", "", (folder / "README.md").read_text())
    for path in [*folder.glob("*.py"), folder / "npu1.alls"]:
        assert "<b>" not in path.read_text()


def test_only_an_earlier_exports_files_are_replaced(cli, cnn, tmp_path):
    folder = export(cli, "--preprocess=raw", "--split-at", "relu1")
    (folder / "notes.txt").write_text("mine")
    export(cli, "--preprocess=raw")
    listed = json.loads((folder / "export.json").read_text())["files"]
    assert sorted(path.name for path in folder.iterdir()) == sorted([*listed, "export.json", "notes.txt"])
    assert "npu2.onnx" not in listed

    (folder / "npu2.onnx").write_text("mine")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "-o", folder]
    cli.fails(
        "export", "m.onnx", *flags, "--split-at=relu1", code="export-folder", says="not from an earlier"
    )
    cli.fails("export", folder / "npu1.onnx", *flags, code="export-folder", says="would replace the input")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before

    (folder / "npu1.alls").write_text("# mine")
    before[folder / "npu1.alls"] = b"# mine"
    cli.fails("export", "m.onnx", *flags, code="export-folder", says="npu1.alls` has been edited")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_any_folder_is_no_language_model(cli, cnn, tmp_path):
    (tmp_path / "photos").mkdir()
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "-o", "out"]
    cli.fails("export", "photos", *flags, code="file-read", says="Is a directory")


def test_the_folder_is_no_hef(cli, cnn):
    flags = ["--to=dfc", "--target=hailo8", "--calib=calib.npy", "-o", "m.hef"]
    cli.fails("export", "m.onnx", *flags, code="no-hef", says="writes a folder")


@pytest.mark.parametrize(
    ("flags", "code", "says"),
    [
        ("--to=dfc --calib=calib.npy", "usage", "the chip must be named"),
        ("--to=dfc --calib=calib.npy --target=cpu", "usage", "has no target `cpu`"),
        ("--to=dfc --target=hailo8", "calib-needed", "needs samples"),
        ("--to=dfc --target=hailo8 --calib=absent.npy", "file-read", "absent.npy"),
        ("--to=dfc --target=hailo8 --calib=calib.npy --split-at=relu", "node-name", "did you mean `relu"),
        ("--to=qdq --calib=calib.npy --approximate", "usage", "no effect on a qdq file"),
    ],
)
def test_a_refusal_leaves_nothing(cli, cnn, tmp_path, flags, code, says):
    cli.fails("export", "m.onnx", *flags.split(), "-o", "out", code=code, says=says)
    assert not (tmp_path / "out").exists()
