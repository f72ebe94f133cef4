"""Interruptions, full disks and unlucky paths damage neither inputs nor earlier outputs."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

import headrace
from headrace.dfc import ClientRunner
from scenery import conv_chain, fractions, pictures, write_pictures, write_scenes
from support import CLI, EXAMPLE, obey_permissions
from tiny_llm import write_model

DATA = ("net.onnx", "--calib", "x.npy")
DFC = ("--to", "dfc", "--hw-arch", "hailo8")
PYTHON_ENVIRONMENT = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
# Each is followed by the path that it writes.
WRITERS = {
    "parse": ("parse", "net.onnx", "-o"),
    "optimize": ("optimize", *DATA, "-o"),
    "compile": ("compile", *DATA, "-o"),
    "qdq": ("export", *DATA, "--to", "qdq", "-o"),
    "dfc": ("export", *DATA, *DFC, "-o"),
    "profile": ("profile", "net.onnx", "-o"),
    "run": ("run", "net.onnx", "one.npy", "-o"),
    "zoo": ("zoo", "compile", "--yaml", "recipe.yaml", "--ckpt", *DATA, "-o"),
    "dump": ("compile", *DATA, "-o", "/dev/null", "--dump-dir"),
    "draw": ("run", EXAMPLE, "scenes", "--draw"),
}


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    conv_chain(tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", fractions(4))
    np.save(tmp_path / "one.npy", fractions(1))
    write_scenes(tmp_path / "scenes", 1)
    (tmp_path / "recipe.yaml").write_text("network: {network_name: net}\n")


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def run_with(cli, prepare, *words):
    """`prepare` runs in the new process."""
    return subprocess.run(
        [CLI, *map(str, words)], cwd=cli.folder, preexec_fn=prepare, capture_output=True, text=True
    )


def assert_failed_early(result):
    assert result.returncode == 2
    assert "error[file-write]" in result.stderr or "error[export-folder]" in result.stderr
    assert "samples" not in result.stderr and not result.stdout


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_leaves_the_earlier_output_and_no_litter(cli, writer):
    cli(*WRITERS[writer], "out")
    before = snapshot(cli.folder)
    for name in ("out", "new")[: 1 if writer in ("dump", "draw") else 2]:
        result = run_with(
            cli, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)), *WRITERS[writer], name
        )
        assert result.returncode == 2
        assert "error[file-write]" in result.stderr and "make room" in result.stderr
        assert snapshot(cli.folder) == before


def test_a_full_disk_is_reported_for_results_and_in_python(cli):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [CLI, "inspect", "net.onnx"], cwd=cli.folder, stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 2 and b"No space left" in result.stderr
    with pytest.raises(headrace.Error, match="No space left") as caught:
        headrace.load(cli.folder / "net.onnx").save("/dev/full")
    assert caught.value.code == "file-write"


@pytest.mark.parametrize("writer", WRITERS)
def test_a_read_only_folder_is_found_first(cli, writer):
    (locked := cli.folder / "locked").mkdir()
    cli(*WRITERS[writer], "locked/out")
    before = snapshot(cli.folder)
    for folder in filter(os.path.isdir, (locked, locked / "out")):
        folder.chmod(0o555)
    if subprocess.run(["test", "-w", locked], preexec_fn=obey_permissions).returncode == 0:
        pytest.skip("this user can write anywhere")
    for name in ("locked/out", "locked/new"):
        assert_failed_early(run_with(cli, obey_permissions, *WRITERS[writer], name))
    assert snapshot(cli.folder) == before


@pytest.mark.parametrize("writer", WRITERS)
def test_so_is_a_path_that_cannot_exist(cli, writer):
    assert_failed_early(cli(*WRITERS[writer], "x.npy/out", status=2))


def heed_ctrl_c():
    """A job in the background inherits its being ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def stopped_midway(cli, stop, command, cue=("reading samples", "comparing")):
    """Sends `stop` at a line that starts with `cue`. Gives the status and later lines."""
    with subprocess.Popen(
        list(map(str, command)),
        cwd=cli.folder,
        env=PYTHON_ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    ) as process:
        assert any(line.startswith(cue) for line in process.stderr)
        process.send_signal(stop)
        rest = process.stderr.read()
    return process.returncode, rest


@pytest.fixture
def long_data(tmp_path):
    """Minutes of work, from a few bytes."""
    conv_chain(tmp_path / "large.onnx", layers=40, side=256)
    (tmp_path / "many.txt").write_text("scenes/000.png\n" * 100)
    return "large.onnx", "--calib", "many.txt", "--calib-size", 100, "--preprocess", "raw", "--threads", 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
@pytest.mark.parametrize("command", [("compile",), ("export", *DFC)], ids=["compile", "export"])
def test_a_signal_leaves_the_earlier_output_and_no_litter(cli, long_data, command, stop):
    cli(*command, *DATA, "-o", "out")
    before = snapshot(cli.folder)
    assert stopped_midway(cli, stop, [CLI, *command, *long_data, "-o", "out"])[0] == -stop
    if stop == signal.SIGKILL and "export" in command:
        assert before.items() < snapshot(cli.folder).items()
        cli(*command, *DATA, "-o", "out")  # clears up after it
    assert snapshot(cli.folder) == before


def test_an_interrupted_export_leaves_no_new_folder(cli, long_data):
    before = snapshot(cli.folder)
    assert (
        stopped_midway(cli, signal.SIGINT, [CLI, "export", *DFC, *long_data, "-o", "out"])[0]
        == -signal.SIGINT
    )
    assert snapshot(cli.folder) == before


def test_a_kill_while_a_file_is_being_written_leaves_no_part_of_it(cli, long_data):
    try:
        os.close(os.open(cli.folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    # The calibration set is written sample by sample.
    stopped_midway(cli, signal.SIGKILL, [CLI, "export", *DFC, *long_data, "-o", "out"], "comparing")
    assert list(cli.folder.rglob("npu1.onnx"))
    assert not list(cli.folder.rglob("*.tmp"))


def test_ctrl_c_stops_python_in_the_midst_of_compiling(cli, long_data):
    script = """
import sys, headrace
from headrace._convert import Listener

def progress(self, task, done, total):
    if task == "reading samples" and done == 1:
        print("working", file=sys.stderr)
Listener.progress = progress
try:
    headrace.compile("large.onnx", "many.txt", calib_size=100, preprocess="raw", threads=1).save("out")
except KeyboardInterrupt:
    print("stopped", file=sys.stderr)
    headrace.compile("net.onnx", "x.npy", quiet=True).save("after")
"""
    status, rest = stopped_midway(cli, signal.SIGINT, [sys.executable, "-c", script], "working")
    assert status == 0 and "stopped" in rest
    assert not (cli.folder / "out").exists()
    assert headrace.load(cli.folder / "after").snr > 20


def test_and_between_the_steps_of_parsing(cli):
    # Writing a dump to a pipe waits for its reader, so the second step cannot end before the interruption.
    script = """
import _thread, os, threading, headrace

def interrupt():
    open("01-import.txt").read()
    _thread.interrupt_main()
    open("02-formulas.txt").read()
os.mkfifo("01-import.txt")
os.mkfifo("02-formulas.txt")
threading.Thread(target=interrupt, daemon=True).start()
headrace.compile("net.onnx", "x.npy", dump_dir=".")
"""
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=cli.folder,
        env=PYTHON_ENVIRONMENT,
        capture_output=True,
        text=True,
        preexec_fn=heed_ctrl_c,
        timeout=60,
    )
    assert "KeyboardInterrupt" in result.stderr
    assert not list(cli.folder.glob("03-*"))


def assert_refused(cli, *words):
    before = snapshot(cli.folder)
    assert "samples:" not in cli.fails(*words, code="usage", says="would overwrite an input")
    assert before.items() <= snapshot(cli.folder).items()


@pytest.mark.parametrize("writer", ["parse", "optimize", "compile", "qdq", "profile", "run", "zoo"])
def test_no_output_replaces_the_model_its_weights_or_a_link_to_them(cli, writer):
    model = cli.folder / "net.onnx"
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="net.data")
    (cli.folder / "soft").symlink_to("net.onnx")
    (cli.folder / "hard").hardlink_to(cli.folder / "net.data")
    for name in ("net.onnx", "net.data", "soft", "hard", "scenes/../net.onnx"):
        assert_refused(cli, *WRITERS[writer], name)


def test_nor_anything_else_that_is_read(cli):
    write_pictures(cli.folder / "images", pictures(3))
    for name, text in {
        "list.txt": "images/000.png\nimages/001.png\n",
        "names.txt": "cat\n",
        "own.yaml": "base: hailo8\n",
        "s.alls": 'nms_postprocess("nms.json", meta_arch=yolov8)\n',
        "nms.json": json.dumps({"nms_scores_th": 0.5}),
    }.items():
        (cli.folder / name).write_text(text)
    for command in (("compile",), ("export", "--to", "qdq")):
        start = (*command, "net.onnx", "--preprocess", "raw", "--calib-size", 1)
        assert_refused(cli, *start, "--calib", "images", "-o", "images/000.png")
        assert_refused(cli, *start, "--calib", "list.txt", "-o", "images/000.png")
        assert_refused(cli, *start, "--calib", "images", "--labels", "names.txt", "-o", "names.txt")
        for name in ("s.alls", "nms.json"):
            assert_refused(cli, *start, "--calib", "images", "--script", "s.alls", "-o", name)
    assert_refused(cli, "compile", *DATA, "--target", "own.yaml", "-o", "own.yaml")
    assert_refused(cli, *WRITERS["zoo"], "recipe.yaml")
    assert_refused(cli, *WRITERS["run"], "one.npy")


def test_nor_do_pictures_or_dumps(cli):
    assert_refused(cli, *WRITERS["draw"], "scenes/000.png")
    (cli.folder / "scenes/000.png").rename(cli.folder / "scenes/000.jpg")
    assert_refused(cli, *WRITERS["draw"], "scenes")
    (cli.folder / "01-import.txt").write_text("x.npy\n")
    assert_refused(cli, "compile", "net.onnx", "--calib", "01-import.txt", "-o", "out", "--dump-dir", ".")
    assert_refused(cli, "eval", *DATA, "--data", "01-import.txt", "--dump-dir", ".")


def test_nor_an_export(cli):
    cli(*WRITERS["dfc"], "out")
    (samples,) = (cli.folder / "out").glob("*.npy")
    (cli.folder / "list.txt").write_text(str(samples))
    assert_refused(cli, "export", "net.onnx", "--calib", "list.txt", *DFC, "-o", "out")


def test_a_models_folder_takes_new_files_but_keeps_its_own(cli):
    folder = write_model(cli.folder / "llm", num_hidden_layers=1).folder
    (folder / "merges.txt").write_text("headrace does not read this")
    for path in folder.iterdir():
        assert_refused(cli, "compile", "llm", "-o", path)
    write_pictures(cli.folder / "images", pictures(2))
    for _ in range(2):
        cli("compile", "llm", "--target", "cpu", "-o", "llm/model.hrp")
        cli("compile", "net.onnx", "--calib", "images", "--preprocess", "raw", "-o", "images/net.hrp")


def test_python_saves_over_no_input(tmp_path):
    model, before = tmp_path / "net.onnx", snapshot(tmp_path)
    program = headrace.compile(model, tmp_path / "x.npy")
    runner = ClientRunner()
    runner.translate_onnx_model(model)
    for write in (
        program.save,
        runner.save_har,
        lambda _: program.save(tmp_path / "x.npy"),
        lambda path: headrace.profile(program, output=path),
        lambda path: headrace.profile(model, output=path),
    ):
        with pytest.raises(headrace.Error, match="would overwrite an input"):
            write(model)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("ends", [("--end-node-names", "Conv_2"), ("--end-node-names=Conv_0", "Conv_2")])
def test_a_list_of_nodes_ends_before_the_model(cli, ends):
    (cli.folder / "model").symlink_to("net.onnx")
    wanted = cli.json("run", "net.onnx", "one.npy", "one.npy", *ends)
    assert len(wanted["results"][0]["outputs"]) == len(" ".join(ends).split("Conv")) - 1
    for model in ("net.onnx", "model"):
        assert cli.json("run", *ends, model, "one.npy", "one.npy") == wanted
        assert "Conv_2" in cli.json("parse", *ends, model, "-o", "net.hra")["end_nodes"]
    cli.fails("parse", *ends, "absent.onnx", "-o", "net.hra", code="file-read", says="absent.onnx")


OVERWRITES = {
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "emptied": lambda path: path.write_bytes(b""),
    "moved and emptied": lambda path: path.rename(path.with_name("old")).write_bytes(b""),
}


def compile_and_load(folder, **settings):
    made = headrace.compile(folder / "net.onnx", fractions(4), quiet=True)
    made.save(folder / "first.hrp")
    return made, headrace.load(shutil.copy(folder / "first.hrp", folder / "live.hrp"), **settings)


@pytest.mark.parametrize("runs_first", [False, True])
@pytest.mark.parametrize("overwrite", OVERWRITES)
def test_python_keeps_a_program_whose_file_is_overwritten(tmp_path, runs_first, overwrite):
    made, loaded = compile_and_load(tmp_path)
    if runs_first:
        loaded.run(fractions(1))
    OVERWRITES[overwrite](tmp_path / "live.hrp")
    np.testing.assert_equal(loaded.run(fractions(1)), made.run(fractions(1)))
    assert loaded.summary() == made.summary()
    assert headrace.profile(loaded) == headrace.profile(made)
    with pytest.raises(headrace.Error, match=r"live\.hrp` was overwritten after") as caught:
        loaded.save(tmp_path / "again.hrp")
    assert caught.value.code == "file-changed"
    assert not (tmp_path / "again.hrp").exists()


def test_the_emulator_keeps_a_program_whose_file_is_overwritten(tmp_path):
    made, loaded = compile_and_load(tmp_path, engine="dataflow")
    (tmp_path / "live.hrp").write_bytes(b"")
    np.testing.assert_equal(loaded.run(fractions(1)), made.run(fractions(1)))
    loaded.save(tmp_path / "again.hrp")
    assert (tmp_path / "again.hrp").read_bytes() == (tmp_path / "first.hrp").read_bytes()


def test_python_keeps_a_large_table_whose_file_is_overwritten(tmp_path):
    table = np.random.default_rng(0).normal(size=(80_000, 64)).astype(np.float32)
    lookup = onnx.helper.make_graph(
        [onnx.helper.make_node("Gather", ["table", "rows"], ["found"])],
        "lookup",
        [onnx.helper.make_tensor_value_info("rows", onnx.TensorProto.INT64, [1, 2])],
        [onnx.helper.make_tensor_value_info("found", onnx.TensorProto.FLOAT, [1, 2, 64])],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    onnx.save(
        onnx.helper.make_model(lookup, opset_imports=[onnx.helper.make_opsetid("", 17)]),
        tmp_path / "lookup.onnx",
    )
    headrace.load(tmp_path / "lookup.onnx").save(tmp_path / "live.hrp")
    loaded = headrace.load(tmp_path / "live.hrp")
    (tmp_path / "live.hrp").write_bytes(b"")
    rows = np.array([[7, 79_999]])
    np.testing.assert_equal(loaded.run(rows)["found"], table[rows])


@pytest.mark.parametrize("is_replaced", [False, True])
def test_python_saves_a_program_whose_file_has_gone(tmp_path, is_replaced):
    _, loaded = compile_and_load(tmp_path)
    (tmp_path / "live.hrp").unlink()
    if is_replaced:
        (tmp_path / "live.hrp").write_text("another file")
    loaded.save(tmp_path / "again.hrp")
    assert (tmp_path / "again.hrp").read_bytes() == (tmp_path / "first.hrp").read_bytes()


def test_python_saves_a_whole_program_while_its_file_is_emptied(tmp_path):
    headrace.load(EXAMPLE).save(tmp_path / "first.hrp")
    loaded = headrace.load(shutil.copy(tmp_path / "first.hrp", tmp_path / "live.hrp"))
    # A program larger than a pipe holds cannot be saved until it is read, so this empties the file midway.
    assert (tmp_path / "first.hrp").stat().st_size > 2 * 65536
    os.mkfifo(tmp_path / "pipe")
    reader = "exec <pipe; dd bs=1 count=1 status=none >again.hrp; : >live.hrp; cat >>again.hrp"
    with subprocess.Popen(["timeout", "60", "sh", "-c", reader], cwd=tmp_path):
        loaded.save(tmp_path / "pipe")
    assert (tmp_path / "again.hrp").read_bytes() == (tmp_path / "first.hrp").read_bytes()


def test_an_input_of_python_is_named_by_a_string(tmp_path):
    with pytest.raises(headrace.Error, match="named by a string, not by 0") as caught:
        headrace.load(tmp_path / "net.onnx").run({0: fractions(1)})
    assert caught.value.code == "input-name"
