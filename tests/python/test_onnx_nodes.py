"""The `onnx` package's own tests of each operator, through `headrace.backend`."""

import io
import re
import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import TensorProto, helper
from onnx.backend.test.loader import load_model_tests

import headrace
from headrace import _core, backend
from support import ROOT

PAGE = _core.operators_page()
LISTED_OPS = set(re.findall(r"^\| (\S+) \| (?:npu|host) \|", PAGE, re.MULTILINE))
LISTED_TYPES = set(re.findall(r"`(\w+)`", re.search(r"^Types: .*", PAGE, re.MULTILINE)[0]))


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = load_model_tests(kind="node")
        if found[0].model is None:
            # Older releases ship the cases as files, which these functions made.
            from onnx.backend.test.case.node import collect_testcases

            found = collect_testcases(None)
    return found


def as_array(values):
    return onnx.numpy_helper.to_array(values) if isinstance(values, TensorProto) else np.asarray(values)


def check(case):
    prepared = backend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        for got, wanted in zip(prepared.run(inputs), map(as_array, outputs), strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.name == "bfloat16":
                # Two units in the last place, as ONNX's own runner allows.
                np.testing.assert_allclose(got.astype("f"), wanted.astype("f"), 2**-6, case.atol)
            else:
                np.testing.assert_allclose(got, wanted, case.rtol, case.atol)


def is_listed_type(code):
    return code != TensorProto.STRING and helper.tensor_dtype_to_np_dtype(code).name in LISTED_TYPES


def is_listed(graph):
    """Whether the page promises every op and type of the graph."""
    for port in (*graph.input, *graph.output):
        kind = port.type.WhichOneof("value")
        if kind is not None and (
            kind != "tensor_type" or not is_listed_type(port.type.tensor_type.elem_type)
        ):
            return False
    return all(
        f"{node.domain}.{node.op_type}".lstrip(".") in LISTED_OPS
        and all(is_listed(attribute.g) for attribute in node.attribute)
        for node in graph.node
    )


def test_each_case_passes_or_is_refused_by_name(cases):
    passed, faults = 0, []
    for case in cases:
        try:
            check(case)
            passed += 1
        except headrace.Error as refusal:
            promised = is_listed(case.model.graph) and "training" not in case.name
            if promised or refusal.code != "unsupported" or not re.search("`.+`", str(refusal)):
                faults.append(f"{case.name}: {refusal}")
        except AssertionError as mismatch:
            faults.append(f"{case.name}: {mismatch}")
    assert not faults, "\n".join(faults)
    print(f"{passed} of {len(cases)} pass")
    assert passed >= 1100


def test_the_stock_runner_takes_the_backend(cases):
    runner = onnx.backend.test.BackendTest(backend, __name__)
    runner.include(r"^test_(basic_conv_with_padding|reshape_negative_dim|top_k|if|lstm_defaults)_cpu$")
    tests = unittest.defaultTestLoader.loadTestsFromTestCase(runner.test_cases["OnnxBackendNodeModelTest"])
    chosen = unittest.TestSuite(test for test in tests if test.id().endswith("_cpu"))
    result = unittest.TextTestRunner(io.StringIO()).run(chosen)
    assert result.wasSuccessful(), result.errors + result.failures
    assert result.testsRun - len(result.skipped) == 5


def test_run_node():
    x = np.float32([[1, 5], [7, 2]])
    values, indices = backend.run_node(helper.make_node("TopK", ["x", "k"], ["v", "i"]), [x, np.int64([1])])
    assert (values.tolist(), indices.tolist()) == ([[5], [7]], [[1], [0]])


def test_a_shape_operand_may_change_between_calls():
    ports = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 3]),
        helper.make_tensor_value_info("axes", TensorProto.INT64, [1]),
    ]
    node = helper.make_node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)
    graph = helper.make_graph([node], "sum", ports, [helper.make_empty_tensor_value_info("y")])
    prepared = backend.prepare(helper.make_model(graph))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for axis in (0, 1, 0):
        assert prepared.run([x, np.int64([axis])]).y.tolist() == x.sum(axis).tolist()


def test_the_operators_page_is_current():
    assert (ROOT / "docs/operators.md").read_text() == PAGE, "run `./dev docs`"
