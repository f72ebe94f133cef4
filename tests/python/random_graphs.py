"""Random ONNX graphs: any op on any earlier value, with random shapes and attributes."""

import itertools

import numpy as np

from support import Net, reference


class RandomGraph:
    """Each `add_` method tries to extend the graph from a value `x` of the given shape."""

    MOST_ELEMENTS = 6000

    def __init__(self, seed, steps=10):
        self.net = Net(seed, opset=22)
        self.rng = self.net.rng
        self.shape = [self.pick(1, 1, 2), *self.rng.integers(2, 10, self.pick(1, 2, 3, 3, 3, 3, 4)).tolist()]
        self.values = [(self.net.input("x", self.shape), self.shape)]
        self.sample = self.net.random(*self.shape)
        moves = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        moves += [self.add_convolution] * 3 + [self.add_transpose, self.add_pair]
        while len(self.values) <= steps:
            self.attempt(self.pick(*moves), *self.pick(*self.values[-2:], self.values[-1]))
        self.outputs = list(dict.fromkeys([self.values[-1][0], self.pick(*self.values[1:])[0]]))
        self.model = self.net.model(*self.outputs)

    def attempt(self, move, x, shape):
        """Keeps the step if it leaves a tensor that varies, of a moderate size and magnitude."""
        nodes = len(self.net.nodes)
        if result := move(x, shape):
            (values,) = reference(self.net.model(result), {"x": self.sample}).values()
            if 8 <= values.size <= self.MOST_ELEMENTS and 0.1 < values.std() <= np.abs(values).max() < 30:
                self.values.append((result, list(values.shape)))
                return
        del self.net.nodes[nodes:]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def sizes(self, low, high, count):
        return self.rng.integers(low, high + 1, count).tolist()

    def axis(self, shape):
        return int(self.rng.integers(-len(shape), len(shape)))

    def divisor(self, size):
        return self.pick(*(d for d in range(1, size + 1) if size % d == 0))

    def add_convolution(self, x, shape):
        axes = len(shape) - 2
        if not 1 <= axes <= 3:
            return None
        groups = self.pick(1, self.divisor(shape[1]))
        kernel, dilations = self.sizes(1, 3, axes), self.sizes(1, self.pick(1, 2), axes)
        if any((k - 1) * d >= size for k, d, size in zip(kernel, dilations, shape[2:], strict=True)):
            return None
        outputs = groups * self.pick(1, 2, 5)
        weights = self.net.weights(outputs, shape[1] // groups, *kernel)
        padding = {"pads": self.sizes(0, 1, 2 * axes), "dilations": dilations}
        padding = self.pick(padding, padding, {"auto_pad": self.pick("VALID", "SAME_UPPER", "SAME_LOWER")})
        strides = self.sizes(1, self.pick(1, 2), axes)
        return self.net.Conv(
            x, weights, self.net.random(outputs, scale=0.3), group=groups, strides=strides, **padding
        )

    def add_transposed_convolution(self, x, shape):
        axes = len(shape) - 2
        if not 1 <= axes <= 2:
            return None
        groups, strides = self.divisor(shape[1]), self.sizes(1, 3, axes)
        return self.net.ConvTranspose(
            x,
            self.net.weights(shape[1], self.pick(1, 3), *self.sizes(3, 4, axes)),
            group=groups,
            strides=strides,
            dilations=self.sizes(1, 2, axes),
            pads=self.sizes(0, 1, 2 * axes),
            output_padding=[int(self.rng.integers(stride)) for stride in strides],
        )

    def add_dense(self, x, shape):
        if len(shape) > 1 and self.pick(True, False, False):
            return self.net.MatMul(self.net.weights(self.pick(3, 8), shape[-2]), x)
        weights = self.net.weights(self.pick(3, 8, 17), shape[-1])
        return self.net.Add(self.net.MatMul(x, weights.T.copy()), self.net.random(len(weights)))

    def add_product(self, x, shape):
        if len(shape) < 2:
            return None
        turned = self.net.Transpose(
            self.net.Tanh(x), perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        )
        return self.net.Mul(self.net.MatMul(*self.pick((x, turned), (turned, x))), 0.3)

    def add_pool(self, x, shape):
        axes = len(shape) - 2
        if not 1 <= axes <= 3 or min(shape[2:]) < 3:
            return None
        window = {
            "kernel_shape": self.sizes(2, 3, axes),
            "strides": self.sizes(1, 2, axes),
            "pads": self.sizes(0, 1, 2 * axes),
            "ceil_mode": self.pick(0, 1),
        }
        if self.pick(True, False):
            return self.net.MaxPool(x, **window)
        return self.net.AveragePool(x, count_include_pad=self.pick(0, 1), **window)

    def add_resize(self, x, shape):
        if len(shape) != 4 or min(shape[2:]) < 3:
            return None
        return self.net.Resize(
            x,
            "",
            [1, 1, self.pick(0.75, 1.5, 2.0, 3.0), self.pick(0.75, 1.5, 2.0)],
            mode=self.pick("nearest", "linear", "cubic"),
            coordinate_transformation_mode=self.pick(
                "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"
            ),
            nearest_mode=self.pick("floor", "round_prefer_floor"),
        )

    def add_activation(self, x, shape):
        op = self.pick(
            "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Abs", "Neg", "Elu", "Softplus", "Erf"
        )
        return self.pick(self.net.node, lambda op, x: self.net.Mul(x, self.net.node(op, x)))(op, x)

    def add_constant(self, x, shape):
        sizes = [self.pick(1, size) for size in shape][self.rng.integers(len(shape) + 1) :]
        operands = [x, self.net.random(*sizes)]
        return self.net.node(self.pick("Add", "Sub", "Mul", "Max", "Min"), *operands[:: self.pick(1, -1)])

    def add_pair(self, x, shape):
        def broadcasts(other):
            return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False))

        others = [value for value, other in self.values if value != x and broadcasts(other)]
        op = self.pick("Add", "Add", "Sub", "Mul", "Max")
        return others and self.net.node(op, x, self.pick(*others))

    def add_reduction(self, x, shape):
        axes = sorted({self.axis(shape) % len(shape) for _ in range(2)})
        op = self.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2")
        return self.net.node(op, x, axes, keepdims=self.pick(0, 1, 1))

    def add_softmax(self, x, shape):
        return self.net.node(self.pick("Softmax", "LogSoftmax"), x, axis=self.axis(shape))

    def add_norm(self, x, shape):
        axis = self.axis(shape)
        if len(shape) > 2 and self.pick(True, False):
            operands = [1 + np.abs(self.net.random(shape[1], scale=0.3)) for _ in range(4)]
            if np.prod(shape[2:]) < 8 or self.pick(True, False):
                return self.net.BatchNormalization(x, *operands)
            return self.net.InstanceNormalization(x, *operands[:2], epsilon=0.05)
        if np.prod(shape[axis:]) < 6:
            return None
        return self.net.LayerNormalization(x, self.net.random(*shape[axis:]), axis=axis, epsilon=0.05)

    def add_transpose(self, x, shape):
        return self.net.Transpose(x, perm=self.rng.permutation(len(shape)).tolist())

    def add_reshape(self, x, shape):
        axis = self.axis(shape) % len(shape)
        if len(shape) > 4 or (axis > 0 and self.pick(True, False)):
            return self.net.Reshape(x, [*shape[: max(axis - 1, 0)], -1, *shape[max(axis, 1) + 1 :]])
        return self.net.Reshape(x, [*shape[:axis], self.divisor(shape[axis]), -1, *shape[axis + 1 :]])

    def add_slice(self, x, shape):
        axis, step = self.axis(shape), self.pick(1, 1, 2, -1)
        start, end = (self.pick(0, 1), self.pick(-1, 99)) if step > 0 else (-1, -99)
        return shape[axis] > 2 and self.net.Slice(x, [start], [end], [axis], [step])

    def add_gather(self, x, shape):
        axis = self.axis(shape)
        return self.net.Gather(
            x, self.rng.integers(-shape[axis], shape[axis], self.pick((), 3, 5)), axis=axis
        )

    def add_concat(self, x, shape):
        axis = self.axis(shape) % len(shape)
        others = [
            value
            for value, other in self.values
            if len(other) == len(shape) and np.array_equal(np.delete(other, axis), np.delete(shape, axis))
        ]
        return self.net.Concat(
            *itertools.chain([x], (self.pick(*others) for _ in range(self.pick(1, 2)))), axis=axis
        )

    def add_pad(self, x, shape):
        pads = [self.pick(0, 0, min(size - 1, 2)) for size in shape * 2]
        mode = self.pick("constant", "reflect", "edge", "wrap")
        return self.net.Pad(x, pads, self.pick(0.0, 0.0, -1.5), mode=mode)

    def add_host_op(self, x, shape):
        return self.pick(
            lambda: self.net.CumSum(x, self.axis(shape)),
            lambda: self.net.Where(self.net.Less(x, 0.0), self.net.Mul(x, 0.5), x),
            lambda: self.net.Atan(x),
        )()
