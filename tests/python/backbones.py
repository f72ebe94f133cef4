"""Well-known networks with random weights and few channels, under the node names that PyTorch exports."""

from support import Net

WIDTH = 8


class Backbone(Net):
    def __init__(self, size=64):
        super().__init__()
        self.size = size
        self.channels = {self.input("images", [1, 3, size, size]): 3}

    def sized(self, x, channels):
        self.channels[x] = channels
        return x

    def linear(self, x, scope, outputs=WIDTH, kernel=1, stride=1, groups=1):
        y = self.conv(x, self.channels[x], outputs, kernel, stride, groups, name=f"{scope}/Conv")
        return self.sized(y, outputs)

    def unit(self, x, scope, outputs=WIDTH, kernel=1, stride=1, groups=1):
        """A convolution and a SiLU."""
        y = self.linear(x, f"{scope}/conv", outputs, kernel, stride, groups)
        return self.sized(
            self.Mul(y, self.Sigmoid(y, name=f"{scope}/act/Sigmoid"), name=f"{scope}/act/Mul"), outputs
        )

    def add(self, x, y, name):
        return self.sized(self.Add(x, y, name=name), self.channels[x])

    def join(self, parts, scope):
        return self.sized(
            self.Concat(*parts, axis=1, name=f"{scope}/Concat"), sum(map(self.channels.get, parts))
        )

    def halves(self, x, scope):
        both = self.unit(x, f"{scope}/cv1", 2 * WIDTH)
        parts = self.Split(both, [WIDTH, WIDTH], axis=1, outputs=2, name=f"{scope}/Split")
        return [self.sized(part, WIDTH) for part in parts]

    def bottleneck(self, x, scope, residual=True):
        y = self.unit(self.unit(x, f"{scope}/cv1"), f"{scope}/cv2", kernel=3)
        return self.add(x, y, f"{scope}/Add") if residual else y

    def c3(self, x, scope, depth=2, residual=True):
        y = self.unit(x, f"{scope}/cv1")
        for index in range(depth):
            y = self.bottleneck(y, f"{scope}/m/m.{index}", residual)
        return self.unit(self.join([y, self.unit(x, f"{scope}/cv2")], scope), f"{scope}/cv3")

    def c2f(self, x, scope, depth, inner):
        parts = self.halves(x, scope)
        for index in range(depth):
            parts.append(inner(parts[-1], f"{scope}/m.{index}"))
        return self.unit(self.join(parts, scope), f"{scope}/cv2")

    def pyramid_pool(self, x, scope):
        parts = [self.unit(x, f"{scope}/cv1")]
        for step in ("m", "m_1", "m_2"):
            pooled = self.MaxPool(
                parts[-1], kernel_shape=[5, 5], pads=[2] * 4, name=f"{scope}/{step}/MaxPool"
            )
            parts.append(self.sized(pooled, WIDTH))
        return self.unit(self.join(parts, scope), f"{scope}/cv2")

    def attention(self, x, scope):
        """Two heads, with the channels first and the positions last."""
        side = self.size // 32

        def step(name, *inputs, **attributes):
            return self.node(name.split("_")[0], *inputs, name=f"{scope}/{name}", **attributes)

        fused = step("Reshape", self.linear(x, f"{scope}/qkv/conv", 2 * WIDTH), [1, 2, WIDTH, side * side])
        q, k, v = step("Split", fused, [WIDTH // 4, WIDTH // 4, WIDTH // 2], axis=2, outputs=3)
        scores = step("Mul", step("MatMul", step("Transpose", q, perm=[0, 1, 3, 2]), k), 0.7)
        weights = step("Transpose_1", step("Softmax", scores, axis=-1), perm=[0, 1, 3, 2])
        mixed = step("Reshape_1", step("MatMul_1", v, weights), [1, WIDTH, side, side])
        values = self.sized(step("Reshape_2", v, [1, WIDTH, side, side]), WIDTH)
        positions = self.linear(values, f"{scope}/pe/conv", kernel=3, groups=WIDTH)
        return self.linear(self.sized(step("Add", mixed, positions), WIDTH), f"{scope}/proj/conv")

    def c2psa(self, x, scope, depth):
        kept, y = self.halves(x, scope)
        for block in (f"{scope}/m/m.{index}" for index in range(depth)):
            y = self.add(y, self.attention(y, f"{block}/attn"), f"{block}/Add")
            hidden = self.unit(y, f"{block}/ffn/ffn.0")
            y = self.add(y, self.linear(hidden, f"{block}/ffn/ffn.1/conv"), f"{block}/Add_1")
        return self.unit(self.join([kept, y], scope), f"{scope}/cv2")

    def yolo(self, stage, *, attention=0, reduces=False):
        """The three feature maps, and the head's scope. `stage(x, scope, n)` builds the nth of 8 stages."""
        scopes = (f"/model.{index}" for index in range(25))
        x = self.unit("images", next(scopes), kernel=3, stride=2)
        down = []
        for index in range(4):
            x = stage(self.unit(x, next(scopes), kernel=3, stride=2), next(scopes), index)
            down.append(x)
        x = self.pyramid_pool(x, next(scopes))
        x = self.c2psa(x, next(scopes), attention) if attention else x
        up = []
        for index, lateral in ((4, down[2]), (5, down[1])):
            up.append(self.unit(x, next(scopes)) if reduces else x)
            larger = self.Resize(up[-1], "", [1.0, 1.0, 2.0, 2.0], name=f"{next(scopes)}/Resize")
            x = stage(self.join([self.sized(larger, WIDTH), lateral], next(scopes)), next(scopes), index)
        maps = [x]
        for index in (6, 7):
            smaller = self.unit(maps[-1], next(scopes), kernel=3, stride=2)
            maps.append(stage(self.join([smaller, up.pop()], next(scopes)), next(scopes), index))
        return maps, next(scopes)

    def yolov5(self, depths=(1, 2, 3, 1, 1, 1, 1, 1)):
        return self.yolo(lambda x, scope, n: self.c3(x, scope, depths[n], residual=n < 4), reduces=True)

    def yolov8(self, depths=(1, 2, 2, 1, 1, 1, 1, 1)):
        def stage(x, scope, n):
            return self.c2f(x, scope, depths[n], lambda y, inner: self.bottleneck(y, inner, residual=n < 4))

        return self.yolo(stage)

    def yolo11(self, depth=1, nested=(2, 3, 7)):
        def stage(x, scope, n):
            return self.c2f(x, scope, depth, self.c3 if n in nested else self.bottleneck)

        return self.yolo(stage, attention=depth)

    def branch(self, maps, scope, name, outputs, separable=False):
        """One of the branches of an Ultralytics head, at each scale."""
        ends = []
        for level, x in enumerate(maps):
            stem = f"{scope}/{name}.{level}/{name}.{level}"
            for index in range(2):
                if separable:
                    pair = f"{stem}.{index}/{name}.{level}.{index}"
                    x = self.unit(self.unit(x, f"{pair}.0", kernel=3, groups=WIDTH), f"{pair}.1")
                else:
                    x = self.unit(x, f"{stem}.{index}", kernel=3)
            ends.append(self.linear(x, f"{stem}.2", outputs))
        return ends

    def resnet18(self):
        def relu(x, name):
            return self.sized(self.Relu(x, name=name), WIDTH)

        x = relu(self.linear("images", "/model/conv1", kernel=7, stride=2), "/model/relu/Relu")
        x = self.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2], name="/model/maxpool/MaxPool")
        self.sized(x, WIDTH)
        for stage in range(1, 5):
            for block in range(2):
                scope = f"/model/layer{stage}/layer{stage}.{block}"
                stride = 2 if stage > 1 and block == 0 else 1
                y = relu(self.linear(x, f"{scope}/conv1", kernel=3, stride=stride), f"{scope}/relu/Relu")
                y = self.linear(y, f"{scope}/conv2", kernel=3)
                x = self.linear(x, f"{scope}/downsample/downsample.0", stride=2) if stride == 2 else x
                x = relu(self.add(y, x, f"{scope}/Add"), f"{scope}/relu_1/Relu")
        return self.Gemm(self.Flatten(self.GlobalAveragePool(x)), self.weights(4, WIDTH), transB=1)
