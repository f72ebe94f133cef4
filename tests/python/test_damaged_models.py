"""Whatever has happened to an ONNX file, headrace either takes it or says what is wrong."""

import numpy as np
import pytest
from onnx import numpy_helper

import headrace
from forms import HOST_FORMS, IMAGE, NPU_FORMS
from support import Net

FORMS = list((NPU_FORMS | HOST_FORMS).values())
ODD_INTEGERS = [0, 1, -1, 2, -2, 3, 5, -7, 100, 2**40, 2**63 - 1, -(2**63)]


def change_structure(model, rng):
    """One change that leaves the file readable."""

    def pick(items):
        return items[rng.integers(len(items))]

    graph = model.graph
    node = pick(graph.node)
    kind = rng.integers(8)
    if kind == 0 and node.attribute:
        attribute = pick(node.attribute)
        attribute.i = pick(ODD_INTEGERS)
        if attribute.ints:
            attribute.ints[rng.integers(len(attribute.ints))] = attribute.i
    elif kind == 1:
        items = pick([node.input, node.output, node.attribute, *(a.ints for a in node.attribute)])
        del items[-1:]
    elif kind == 2 and node.input:
        node.input[rng.integers(len(node.input))] = pick(["", "x", *(t.name for t in graph.initializer)])
    elif kind == 3:
        node.op_type = pick(graph.node).op_type
    elif kind == 4:
        pick(graph.input[0].type.tensor_type.shape.dim).dim_value = pick([0, 1, 2, 7])
    else:
        tensor = pick(graph.initializer)
        values = numpy_helper.to_array(tensor).copy()
        if kind == 5:
            values = pick(
                [values.ravel(), values[None], values.ravel()[:0], values.T, values.astype(np.int8)]
            )
        elif values.size:
            odd = ODD_INTEGERS if values.dtype == np.int64 else [0, -1, np.nan, np.inf, 1e30]
            values.flat[rng.integers(values.size)] = np.array(pick(odd)).astype(values.dtype)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def damaged_model(seed):
    net = Net(seed, opset=23)
    rng = net.rng
    model = net.model(FORMS[seed % len(FORMS)](net, net.input("x", IMAGE)))
    net.constant(0)
    model.graph.initializer.append(net.initializers[-1])
    if rng.random() < 0.75:
        with np.errstate(invalid="ignore"):
            for _ in range(rng.integers(1, 3)):
                change_structure(model, rng)
        return model.SerializeToString()
    content = bytearray(model.SerializeToString())
    content[rng.integers(min(len(content), 400))] = rng.integers(256)
    return bytes(content)


def use(content):
    """Raises `headrace.Error` at worst."""
    program = headrace.load(content, threads=1, quiet=True)
    inputs = {port.name: np.ones(port.shape, port.dtype) for port in program.inputs}
    program.run(inputs)
    headrace.compile(content, {name: values[None] for name, values in inputs.items()}, threads=1, quiet=True)


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(500, 10000, 500))]
)
def test_a_damaged_model_is_taken_or_refused(first):
    codes = {}
    for seed in range(first, first + 500):
        try:
            use(damaged_model(seed))
        except headrace.Error as error:
            codes.setdefault(error.code, (seed, str(error)))
    assert "internal" not in codes, codes["internal"]
    assert {"unsupported", "onnx-read"} <= set(codes)


def test_an_output_of_a_node_whose_first_output_is_empty():
    net = Net(opset=22)
    x, weights, recurrence = net.input("x", [0, 1, 2]), net.random(2, 4, 2), net.random(2, 4, 4)
    _, last = net.RNN(x, weights, recurrence, direction="bidirectional", hidden_size=4, outputs=2)
    program = headrace.load(net.model(last).SerializeToString(), quiet=True)
    np.testing.assert_array_equal(
        program.run({x: np.zeros((0, 1, 2), np.float32)})[last], np.zeros((2, 1, 4))
    )
