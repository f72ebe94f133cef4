"""A small use of each ONNX op. Each takes and gives an image of the shape IMAGE, so that they chain."""

import numpy as np
from onnx import TensorProto, helper

IMAGE = (1, 8, 6, 6)
TOKENS = (1, 36, 8)
# The forms are written for opset 23, unless an op is too new or too old for that.
OPSETS = {
    "Scatter": 10,
    "Upsample": 9,
    "RoiAlign": 20,
    "GlobalLpPool": 20,
    "Swish": 24,
    "TensorScatter": 24,
    "CumProd": 26,
}
OPSETS |= dict.fromkeys(["Expm1", "GeGLU", "SwiGLU"], 29)


def to_tokens(n, x):
    return n.Transpose(n.Reshape(x, [1, 8, 36]), perm=[0, 2, 1])


def to_image(n, tokens):
    return n.Reshape(n.Transpose(n.Reshape(tokens, TOKENS), perm=[0, 2, 1]), IMAGE)


def on_tokens(form):
    return lambda n, x: to_image(n, form(n, to_tokens(n, x)))


def other(n, x):
    """A second activation of the same shape."""
    return n.conv(x, 8, 8, kernel=1)


def positive(n, x):
    return n.Add(n.Sigmoid(x), 0.5)


def gains(n, *shape):
    return 1 + n.random(*shape, scale=0.2)


def enlarged(n, x):
    return n.Resize(x, "", "", IMAGE)


def shrunk(n, x, channels=8):
    return enlarged(n, n.conv(x, channels, 8))


def unary(op, prepare=lambda n, x: x, **attributes):
    return lambda n, x: n.node(op, prepare(n, x), **attributes)


def binary(op):
    return lambda n, x: n.node(op, x, positive(n, other(n, x)))


def reduction(op, axes, prepare=lambda n, x: x):
    return lambda n, x: n.Add(x, n.Mul(n.node(op, prepare(n, x), axes), 0.3))


def pool(op, **attributes):
    return lambda n, x: enlarged(n, n.node(op, x, **attributes))


def pad(mode):
    return lambda n, x: shrunk(n, n.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode=mode))


def resize(**attributes):
    return lambda n, x: shrunk(n, n.Resize(x, "", [1, 1, 1.5, 2], **attributes))


def mask(build):
    return lambda n, x: n.Where(build(n, x), x, n.Mul(x, 0.8))


def bits(op, **attributes):
    def form(n, x):
        codes = n.Cast(n.Mul(positive(n, x), 40.0), to=2)
        result = n.node(op, codes, *([] if op == "BitwiseNot" else [np.uint8(1)]), **attributes)
        return n.Add(x, n.Mul(n.Cast(result, to=1), 0.01))

    return form


def heads(n, tokens, count=2, size=4):
    projected = n.MatMul(tokens, n.weights(count * size, 8).T.copy())
    return n.Transpose(n.Reshape(projected, [1, 36, count, size]), perm=[0, 2, 1, 3])


def attend(n, queries, keys, values, masked=lambda scores: scores):
    scores = n.Div(n.MatMul(queries, n.Transpose(keys, perm=[0, 1, 3, 2])), 2.0)
    return n.Transpose(n.MatMul(n.Softmax(masked(scores), axis=-1), values), perm=[0, 2, 1, 3])


def separate_heads(n, tokens):
    return [heads(n, tokens) for _ in range(3)]


def fused_attention(n, tokens):
    both = n.Transpose(
        n.Reshape(n.MatMul(tokens, n.weights(24, 8).T.copy()), [1, 36, 3, 2, 4]), perm=[2, 0, 3, 1, 4]
    )
    return attend(n, *(n.Gather(both, part) for part in range(3)))


def grouped_attention(n, tokens):
    def shared():
        return n.Reshape(n.Expand(n.Unsqueeze(heads(n, tokens, 2, 2), [2]), [1, 2, 2, 36, 2]), [1, 4, 36, 2])

    return attend(n, heads(n, tokens, 4, 2), shared(), shared())


def rotary_attention(n, tokens):
    angles = np.tile(n.random(36, 2), 2)

    def turned(x):
        swapped = n.Concat(n.Neg(n.Slice(x, [2], [4], [3])), n.Slice(x, [0], [2], [3]), axis=-1)
        return n.Add(n.Mul(x, np.cos(angles)), n.Mul(swapped, np.sin(angles)))

    return attend(n, turned(heads(n, tokens)), turned(heads(n, tokens)), heads(n, tokens))


def window_attention(n, tokens):
    def windows(x):
        return n.Reshape(n.Transpose(n.Reshape(x, [2, 2, 3, 2, 3, 4]), perm=[1, 3, 0, 2, 4, 5]), [4, 2, 9, 4])

    bias = n.random(2, 9, 9)
    mixed = attend(n, *map(windows, separate_heads(n, tokens)), lambda scores: n.Add(scores, bias))
    return n.Transpose(n.Reshape(mixed, [2, 2, 3, 3, 8]), perm=[0, 2, 1, 3, 4])


def spelled_softmax(n, x):
    powers = n.Exp(n.Sub(x, n.ReduceMax(x, [1])))
    return n.Div(powers, n.ReduceSum(powers, [1]))


def recurrent(op, gates):
    def form(n, tokens):
        weights = [n.random(1, gates * 8, 8, scale=0.3) for _ in range(2)]
        return n.node(op, n.Transpose(tokens, perm=[1, 0, 2]), *weights, hidden_size=8)

    return on_tokens(form)


def pooled_rows(n, x, rows):
    """Adds the mean of some rows of 8 channels, however many there are."""
    return n.Add(x, n.Reshape(n.ReduceMean(n.Relu(rows), [0]), [1, 8, 1, 1]))


def rows_of(n, x):
    return n.Reshape(to_tokens(n, x), [36, 8])


def is_bright(n, x):
    return n.Greater(n.ReduceMean(rows_of(n, x), [1], keepdims=0), n.ReduceMean(x, keepdims=0))


def suppressed(n, x):
    corners = np.abs(n.random(1, 36, 2))
    scores = n.Reshape(n.ReduceMean(x, [1]), [1, 1, 36])
    kept = n.NonMaxSuppression(np.concatenate([corners, corners + 1], -1), scores, [36], [0.7])
    return pooled_rows(n, x, n.Gather(rows_of(n, x), n.Gather(kept, 2, axis=1)))


def unpooled(n, x):
    maxima, positions = n.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    return n.Add(x, n.Mul(n.MaxUnpool(maxima, positions, kernel_shape=[2, 2], strides=[2, 2]), 0.3))


def scanned(n, x):
    ports = {
        name: helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("a", "b", "c", "d")
    }
    steps = [helper.make_node("Max", ["a", "b"], ["c"]), helper.make_node("Tanh", ["c"], ["d"])]
    body = helper.make_graph(steps, "step", [ports["a"], ports["b"]], [ports["c"], ports["d"]])
    start = n.ReduceMean(x, [0, 1], keepdims=0)
    return n.Unsqueeze(n.Scan(start, n.Squeeze(x, [0]), body=body, num_scan_inputs=1, outputs=2)[1], [0])


def integer_product(op, *shape):
    def form(n, x):
        sums = n.node(
            op, n.QuantizeLinear(x, 0.03, np.uint8(128)), n.rng.integers(0, 9, shape, np.uint8), np.uint8(128)
        )
        return n.Mul(n.Cast(sums, to=1), 0.002)

    return form


def best_channel(op):
    return lambda n, x: n.Add(x, n.Mul(n.Cast(n.node(op, x, axis=1), to=1), 0.05))


CAUSAL = np.tril(np.ones((36, 36), bool))
SIMPLE_ACTIVATIONS = """Abs Celu Cos Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish Neg Relu Selu Sigmoid
    Sin Softplus Softsign Tanh"""

# By a name that begins with the op that it shows.
NPU_FORMS = {
    **{op: unary(op) for op in SIMPLE_ACTIVATIONS.split()},
    **{op: unary(op, positive) for op in ("Cosh", "Exp", "Log", "Reciprocal", "Sinh", "Sqrt")},
    **{op: unary(op, lambda n, x: n.Mul(x, 10.0)) for op in ("Ceil", "Floor", "Round")},
    **{op: binary(op) for op in ("Add", "Div", "Max", "Mean", "Min", "Mul", "Sub", "Sum")},
    **{op: reduction(op, [1]) for op in ("ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare")},
    **{op: reduction(op, [2, 3]) for op in ("ReduceMax", "ReduceMean", "ReduceMin")},
    **{op: reduction(op, [2], positive) for op in ("ReduceLogSum", "ReduceProd", "ReduceSum")},
    **{f"Pad {mode}": pad(mode) for mode in ("constant", "reflect", "edge", "wrap")},
    **{f"Resize {mode}": resize(mode=mode) for mode in ("nearest", "linear", "cubic")},
    "Resize by corners": resize(mode="linear", coordinate_transformation_mode="align_corners"),
    **{op: unary(op) for op in ("Dropout", "Expm1", "Identity", "Swish")},
    **{op: binary(op) for op in ("GeGLU", "SwiGLU")},
    "Flatten": lambda n, x: n.Reshape(n.Softmax(n.Flatten(x, axis=2)), IMAGE),
    "Squeeze": lambda n, x: n.Unsqueeze(n.Softmax(n.Squeeze(x, [0])), [0]),
    "Unsqueeze": lambda n, x: n.ReduceMax(n.Mul(n.Unsqueeze(x, [4]), [1, -0.5]), [4], keepdims=0),
    "Upsample": lambda n, x: n.conv(n.Upsample(x, [1.0, 1, 2, 2]), 8, 8, stride=2),
    "SplitToSequence": lambda n, x: n.ConcatFromSequence(n.SplitToSequence(x, 4, axis=1), axis=1),
    "SequenceAt": lambda n, x: n.SequenceAt(n.SequenceConstruct(x, other(n, x)), 1),
    "SequenceInsert": lambda n, x: n.ConcatFromSequence(n.SequenceInsert(n.SequenceEmpty(), x), axis=0),
    "AffineGrid": lambda n, x: n.Reshape(
        n.AffineGrid(n.Reshape(n.ReduceMean(x, [1]), [6, 2, 3]), [6, 1, 4, 6]), IMAGE
    ),
    "STFT": lambda n, x: n.Reshape(n.STFT(n.Reshape(x, [1, 288, 1]), 16, n.HannWindow(15)), IMAGE),
    "Scan": scanned,
    "Tan": unary("Tan", lambda n, x: n.Tanh(x)),
    "Sign": lambda n, x: n.Add(x, n.Mul(n.Sign(x), 0.2)),
    "Shrink": unary("Shrink", bias=0.4),
    "ThresholdedRelu": unary("ThresholdedRelu", alpha=0.1),
    "Clip": lambda n, x: n.Clip(x, -0.5, 1.0),
    "Pow": lambda n, x: n.Pow(positive(n, x), 2.5),
    "PRelu": lambda n, x: n.PRelu(x, n.random(8, 1, 1)),
    "Add of a constant image": lambda n, x: n.Add(x, n.random(1, 1, 6, 6)),
    "Mul by channel": lambda n, x: n.Mul(x, n.Sigmoid(other(n, n.GlobalAveragePool(x)))),
    "Mul by position": lambda n, x: n.Mul(n.Sigmoid(n.conv(x, 8, 1)), x),
    "Add of a row and a column": lambda n, x: n.Add(n.ReduceMax(x, [2]), n.ReduceMean(x, [3])),
    "Conv 1-D": lambda n, x: n.Reshape(
        n.Conv(n.Reshape(x, [1, 8, 36]), n.weights(8, 8, 5), pads=[1, 3]), IMAGE
    ),
    "Conv 3-D": lambda n, x: n.Reshape(
        n.Conv(n.Reshape(x, [1, 2, 4, 6, 6]), n.weights(2, 2, 3, 3, 3), pads=[1] * 6), IMAGE
    ),
    "Conv grouped": lambda n, x: n.conv(x, 8, 8, groups=2),
    "Conv depthwise": lambda n, x: n.conv(x, 8, 8, kernel=5, groups=8),
    "Conv with a depth multiplier": lambda n, x: shrunk(n, n.conv(x, 8, 24, groups=8), 24),
    "Conv dilated": lambda n, x: n.Conv(x, n.weights(8, 8, 3, 3), dilations=[2, 3], pads=[2, 3, 2, 3]),
    "ConvTranspose": lambda n, x: shrunk(
        n, n.ConvTranspose(x, n.weights(8, 8, 4, 4), strides=[2, 2], pads=[1] * 4)
    ),
    "ConvTranspose grouped": lambda n, x: shrunk(
        n, n.ConvTranspose(x, n.weights(8, 2, 3, 3), strides=[2, 3], group=4, output_padding=[1, 0])
    ),
    "Gemm": lambda n, x: n.Reshape(n.Gemm(n.Flatten(x), n.weights(288, 288), n.random(288), transB=1), IMAGE),
    "MatMul by weights": on_tokens(lambda n, t: n.MatMul(t, n.weights(8, 8))),
    "MatMul of weights": on_tokens(lambda n, t: n.MatMul(n.weights(36, 36), t)),
    "MatMul of activations": lambda n, x: n.MatMul(x, n.Mul(other(n, x), 0.4)),
    "Einsum": lambda n, x: n.Einsum(x, n.Mul(other(n, x), 0.4), equation="bcij,bckj->bcik"),
    "MaxPool": pool("MaxPool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "MaxPool padded with the lowest float": lambda n, x: n.MaxPool(
        n.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], np.finfo(np.float32).min), kernel_shape=[3, 3]
    ),
    "AveragePool": pool("AveragePool", kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
    "LpPool": pool("LpPool", kernel_shape=[2, 2]),
    **{op: pool(op) for op in ("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool")},
    "Concat of channels": lambda n, x: shrunk(n, n.Concat(x, n.Mul(other(n, x), 3.0), axis=1), 16),
    "Concat of rows": lambda n, x: shrunk(n, n.Concat(x, other(n, x), axis=2)),
    "Split": lambda n, x: n.Concat(*n.Split(x, [3, 5], axis=1, outputs=2)[::-1], axis=1),
    "Slice": lambda n, x: shrunk(n, n.Slice(x, [1, 5], [6, 0], [2, 3], [2, -1])),
    "Gather": lambda n, x: n.Gather(x, n.rng.integers(0, 8, 8), axis=1),
    "Tile": lambda n, x: shrunk(n, n.Tile(x, [1, 2, 1, 2]), 16),
    "Expand": lambda n, x: n.Expand(n.conv(x, 8, 1), IMAGE),
    "Transpose": lambda n, x: n.Transpose(x, perm=[0, 1, 3, 2]),
    "Reshape to shuffle channels": lambda n, x: n.Reshape(
        n.Transpose(n.Reshape(x, [1, 2, 4, 6, 6]), perm=[0, 2, 1, 3, 4]), IMAGE
    ),
    **{
        f"DepthToSpace {mode}": lambda n, x, mode=mode: shrunk(
            n, n.DepthToSpace(x, blocksize=2, mode=mode), 2
        )
        for mode in ("DCR", "CRD")
    },
    "SpaceToDepth": lambda n, x: shrunk(n, n.SpaceToDepth(x, blocksize=2), 32),
    "CenterCropPad": lambda n, x: shrunk(n, n.CenterCropPad(x, [4, 9], axes=[2, 3])),
    "BatchNormalization": lambda n, x: n.BatchNormalization(
        n.Relu(x), gains(n, 8), n.random(8), n.random(8), gains(n, 8) ** 2
    ),
    "LayerNormalization": on_tokens(lambda n, t: n.LayerNormalization(t, gains(n, 8), n.random(8))),
    "LayerNormalization of a whole image": lambda n, x: n.LayerNormalization(x, gains(n, 8, 6, 6), axis=1),
    "RMSNormalization": on_tokens(lambda n, t: n.RMSNormalization(t, gains(n, 8))),
    "GroupNormalization": lambda n, x: n.GroupNormalization(x, gains(n, 8), n.random(8), num_groups=2),
    "InstanceNormalization": lambda n, x: n.InstanceNormalization(x, gains(n, 8), n.random(8)),
    "LpNormalization": unary("LpNormalization", axis=1),
    "LRN": unary("LRN", size=3, alpha=0.5),
    "MeanVarianceNormalization": unary("MeanVarianceNormalization"),
    "Softmax": unary("Softmax", axis=-1),
    "Softmax of channels": unary("Softmax", axis=1),
    "LogSoftmax": unary("LogSoftmax", axis=2),
    "Exp in a softmax": spelled_softmax,
    "Softmax in attention": on_tokens(lambda n, t: attend(n, *separate_heads(n, t))),
    "Softmax in attention with one projection": on_tokens(fused_attention),
    "Softmax with an added mask": on_tokens(
        lambda n, t: attend(
            n, *separate_heads(n, t), lambda s: n.Add(s, np.float32(np.where(CAUSAL, 0, -3e38)))
        )
    ),
    "Softmax with a chosen mask": on_tokens(
        lambda n, t: attend(n, *separate_heads(n, t), lambda s: n.Where(CAUSAL, s, -np.inf))
    ),
    "Softmax with grouped queries": on_tokens(grouped_attention),
    "Softmax with rotary positions": on_tokens(rotary_attention),
    "Softmax in windows": on_tokens(window_attention),
    "Attention": on_tokens(
        lambda n, t: n.Attention(
            t, *(n.MatMul(t, n.weights(8, 4)) for _ in "kv"), q_num_heads=2, kv_num_heads=1, is_causal=1
        )
    ),
    "RotaryEmbedding": on_tokens(
        lambda n, t: n.RotaryEmbedding(t, n.random(1, 36, 2), n.random(1, 36, 2), num_heads=2, interleaved=1)
    ),
}

HOST_FORMS = {
    **{
        op: unary(op, lambda n, x: n.Mul(n.Tanh(x), 0.9)) for op in ("Acos", "Asin", "Asinh", "Atan", "Atanh")
    },
    **{op: mask(binary(op)) for op in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")},
    **{
        op: mask(lambda n, x, op=op: n.node(op, n.Less(x, 1.0), n.Less(0.0, x)))
        for op in ("And", "Or", "Xor")
    },
    **{op: mask(unary(op)) for op in ("IsInf", "IsNaN")},
    **{op: bits(op) for op in ("BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor")},
    **{op: best_channel(op) for op in ("ArgMax", "ArgMin")},
    "BitShift": bits("BitShift", direction="RIGHT"),
    "Acosh": unary("Acosh", lambda n, x: n.Add(positive(n, x), 1.0)),
    "Not": mask(lambda n, x: n.Not(n.Less(x, 0.0))),
    "Where": lambda n, x: n.Where(n.Less(x, 0.0), n.Mul(x, other(n, x)), x),
    "Cast": lambda n, x: n.Mul(n.Cast(n.Cast(n.Mul(x, 20.0), to=6), to=1), 0.05),
    "Mod": lambda n, x: n.Mod(x, 8.0, fmod=1),
    "Pow of activations": lambda n, x: n.Pow(positive(n, x), n.Tanh(other(n, x))),
    "Trilu": unary("Trilu"),
    "Hardmax": lambda n, x: n.Add(x, n.Mul(n.Hardmax(x), 0.3)),
    "OneHot": lambda n, x: n.Add(x, n.OneHot(n.ArgMax(x, axis=1, keepdims=0), 8, [0, 0.3], axis=1)),
    "CumSum": lambda n, x: n.CumSum(x, 2),
    "CumProd": lambda n, x: n.CumProd(positive(n, x), 2),
    "CastLike": lambda n, x: n.CastLike(n.CastLike(n.Mul(x, 20.0), 0), x),
    "TensorScatter": lambda n, x: n.TensorScatter(x, n.ReduceMax(x, [2]), [3], axis=2),
    "Scatter": lambda n, x: n.Scatter(x, n.rng.integers(0, 8, (1, 1, 6, 6)), n.conv(x, 8, 1), axis=1),
    "DynamicQuantizeLinear": lambda n, x: n.DequantizeLinear(*n.DynamicQuantizeLinear(x, outputs=3)),
    "ConvInteger": integer_product("ConvInteger", 8, 8, 1, 1),
    "MatMulInteger": integer_product("MatMulInteger", 6, 6),
    "TopK": lambda n, x: shrunk(n, n.TopK(x, [4], outputs=2)[0]),
    "GridSample": lambda n, x: n.GridSample(x, n.Transpose(n.Mul(n.conv(x, 8, 2), 0.2), perm=[0, 2, 3, 1])),
    "RoiAlign": lambda n, x: n.RoiAlign(x, [[0.5, 1, 5, 4.5]], [0], output_height=6, output_width=6),
    "GatherElements": lambda n, x: n.GatherElements(x, n.rng.integers(0, 6, IMAGE), axis=2),
    "GatherND": lambda n, x: n.GatherND(x, n.rng.integers(0, 8, (1, 8, 1)), batch_dims=1),
    "ScatterElements": lambda n, x: n.ScatterElements(
        x, n.rng.integers(0, 6, IMAGE), other(n, x), axis=3, reduction="add"
    ),
    "ScatterND": lambda n, x: n.ScatterND(x, [[[0, 3]]], n.conv(x, 8, 1)),
    "ReverseSequence": lambda n, x: n.ReverseSequence(x, [5], batch_axis=0, time_axis=1),
    "LSTM": recurrent("LSTM", 4),
    "GRU": recurrent("GRU", 3),
    "RNN": recurrent("RNN", 1),
    "NonZero": lambda n, x: pooled_rows(
        n, x, n.GatherND(rows_of(n, x), n.Transpose(n.NonZero(is_bright(n, x))))
    ),
    "Compress": lambda n, x: pooled_rows(n, x, n.Compress(rows_of(n, x), is_bright(n, x), axis=0)),
    "NonMaxSuppression": suppressed,
    "MaxUnpool": unpooled,
    "Col2Im": lambda n, x: shrunk(n, n.Col2Im(n.Reshape(x, [1, 8, 36]), [7, 7], [2, 2]), 2),
    "DeformConv": lambda n, x: n.DeformConv(
        x, n.weights(8, 8, 3, 3), n.Mul(n.conv(x, 8, 18), 0.5), "", n.Sigmoid(n.conv(x, 8, 9)), pads=[1] * 4
    ),
}
