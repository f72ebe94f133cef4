"""A detector with the structure of YOLO11, narrow enough to fit in 1 MB of float32.

It has the parts that make that family hard to compile: split and concat blocks, pooling chains,
attention, upsampling, and box decoding left attached to the graph.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

IMAGE_SIZE = 160
STRIDES = (8, 16, 32)
# A box side is a distribution over this many distances from the anchor, in units of the stride.
BINS = 16


class ConvBlock(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, silu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.act = nn.SiLU() if silu else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(x)))


class Bottleneck(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = ConvBlock(channels, channels, 3)
        self.second = ConvBlock(channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


class SplitBlock(nn.Module):
    """Sends half of the channels through a bottleneck, then mixes both halves with the result."""

    def __init__(self, inputs: int, outputs: int, branch: int) -> None:
        super().__init__()
        self.branch = branch
        self.enter = ConvBlock(inputs, 2 * branch)
        self.bottleneck = Bottleneck(branch)
        self.leave = ConvBlock(3 * branch, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kept, worked = self.enter(x).split([self.branch, self.branch], dim=1)
        return self.leave(torch.cat([kept, worked, self.bottleneck(worked)], dim=1))


class PyramidPooling(nn.Module):
    """SPPF: three 5x5 max pools in a chain see as far as pools of 5, 9 and 13."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = ConvBlock(channels, channels // 2)
        self.pool = nn.MaxPool2d(5, stride=1, padding=2)
        self.leave = ConvBlock(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.enter(x)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        return self.leave(torch.cat(pyramid, dim=1))


class Attention(nn.Module):
    """Self-attention over a square map. A depthwise convolution of the values supplies position."""

    def __init__(self, channels: int, side: int, heads: int) -> None:
        super().__init__()
        value_size = channels // heads
        key_size = value_size // 2
        # Shapes are constants, so that the export has no Shape and Gather nodes to compute them.
        self.sizes = [key_size, key_size, value_size]
        self.token_shape = (-1, heads, sum(self.sizes), side * side)
        self.map_shape = (-1, channels, side, side)
        self.scale = 1 / math.sqrt(key_size)
        self.qkv = ConvBlock(channels, heads * sum(self.sizes), silu=False)
        self.position = ConvBlock(channels, channels, 3, groups=channels, silu=False)
        self.project = ConvBlock(channels, channels, silu=False)

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = self.qkv(x).reshape(self.token_shape).split(self.sizes, dim=2)
        weights = (queries.transpose(2, 3) @ keys * self.scale).softmax(dim=3)
        attended = (values @ weights.transpose(2, 3)).reshape(self.map_shape)
        return self.project(attended + self.position(values.reshape(self.map_shape)))


class AttentionBlock(nn.Module):
    """Sends half of the channels through one transformer layer."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.branch = branch = channels // 2
        self.enter = ConvBlock(channels, channels)
        self.attention = Attention(branch, side, heads=2)
        self.widen = ConvBlock(branch, 2 * branch)
        self.narrow = ConvBlock(2 * branch, branch, silu=False)
        self.leave = ConvBlock(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        kept, worked = self.enter(x).split([self.branch, self.branch], dim=1)
        worked = worked + self.attention(worked)
        worked = worked + self.narrow(self.widen(worked))
        return self.leave(torch.cat([kept, worked], dim=1))


class Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = ConvBlock(3, 8, 3, stride=2)
        self.down4 = ConvBlock(8, 16, 3, stride=2)
        self.block4 = SplitBlock(16, 16, 8)
        self.down8 = ConvBlock(16, 32, 3, stride=2)
        self.block8 = SplitBlock(32, 32, 16)
        self.down16 = ConvBlock(32, 48, 3, stride=2)
        self.block16 = SplitBlock(48, 48, 24)
        self.down32 = ConvBlock(48, 64, 3, stride=2)
        self.block32 = SplitBlock(64, 64, 16)
        self.sppf = PyramidPooling(64)
        self.psa = AttentionBlock(64, IMAGE_SIZE // 32)

    def forward(self, images: Tensor) -> list[Tensor]:
        x4 = self.block4(self.down4(self.stem(images)))
        x8 = self.block8(self.down8(x4))
        x16 = self.block16(self.down16(x8))
        return [x8, x16, self.psa(self.sppf(self.block32(self.down32(x16))))]


class Neck(nn.Module):
    """Carries context from the coarse maps to the fine (FPN), then detail back again (PAN)."""

    CHANNELS = (32, 32, 48)

    def __init__(self) -> None:
        super().__init__()
        self.merge16 = SplitBlock(64 + 48, 32, 16)
        self.out8 = SplitBlock(32 + 32, 32, 16)
        self.down16 = ConvBlock(32, 16, 3, stride=2)
        self.out16 = SplitBlock(16 + 32, 32, 16)
        self.down32 = ConvBlock(32, 32, 3, stride=2)
        self.out32 = SplitBlock(32 + 64, 48, 16)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x8, x16, x32 = maps
        merged = self.merge16(torch.cat([F.interpolate(x32, scale_factor=2.0), x16], dim=1))
        y8 = self.out8(torch.cat([F.interpolate(merged, scale_factor=2.0), x8], dim=1))
        y16 = self.out16(torch.cat([self.down16(y8), merged], dim=1))
        return [y8, y16, self.out32(torch.cat([self.down32(y16), x32], dim=1))]


class Head(nn.Module):
    """One stride's box and class logits, from separate branches."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.box = nn.Sequential(ConvBlock(channels, 16, 3), ConvBlock(16, 16, 3), nn.Conv2d(16, 4 * BINS, 1))
        logits = nn.Conv2d(32, classes, 1)
        # Start at a score of 1%, or the many empty anchors swamp the first gradients.
        logits.bias = nn.Parameter(torch.full((classes,), math.log(0.01 / 0.99)))
        self.score = nn.Sequential(
            ConvBlock(channels, channels, 3, groups=channels),
            ConvBlock(channels, 32),
            ConvBlock(32, 32, 3, groups=32),
            ConvBlock(32, 32),
            logits,
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.box(x), self.score(x)


def anchor_grid() -> tuple[Tensor, Tensor]:
    """Every cell's centre in units of its stride, [2, anchors], and that stride, [anchors]."""
    centres, strides = [], []
    for stride in STRIDES:
        steps = torch.arange(IMAGE_SIZE // stride) + 0.5
        centres.append(torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1))
        strides.append(torch.full((len(steps) ** 2,), float(stride)))
    return torch.cat(centres, dim=1), torch.cat(strides)


class Decode(nn.Module):
    """The tail that exporters leave attached: logits to cx, cy, w, h in pixels, then scores."""

    def __init__(self) -> None:
        super().__init__()
        centres, strides = anchor_grid()
        self.anchors = len(strides)
        self.centres = nn.Buffer(centres[None])
        self.strides = nn.Buffer(strides[None])
        # A convolution with the fixed weights 0..15 takes each distribution's mean.
        self.dfl = nn.Conv2d(BINS, 1, 1, bias=False)
        self.dfl.weight = nn.Parameter(torch.arange(float(BINS)).reshape(1, BINS, 1, 1), requires_grad=False)

    def forward(self, box_logits: Tensor, class_logits: Tensor) -> Tensor:
        distributions = box_logits.reshape(-1, 4, BINS, self.anchors).transpose(1, 2).softmax(dim=1)
        distances = self.dfl(distributions).reshape(-1, 4, self.anchors)
        low = self.centres - distances[:, :2]
        high = self.centres + distances[:, 2:]
        boxes = torch.cat([(low + high) / 2, high - low], dim=1) * self.strides
        return torch.cat([boxes, class_logits.sigmoid()], dim=1)


class Detector(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.backbone = Backbone()
        self.neck = Neck()
        self.heads = nn.ModuleList(Head(channels, classes) for channels in Neck.CHANNELS)
        self.decode = Decode()

    def logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Box logits, [batch, 4 * BINS, anchors], and class logits, [batch, classes, anchors]."""
        boxes, scores = [], []
        for head, features, stride in zip(self.heads, self.neck(self.backbone(images)), STRIDES, strict=True):
            cells = (IMAGE_SIZE // stride) ** 2
            box, score = head(features)
            boxes.append(box.reshape(-1, 4 * BINS, cells))
            scores.append(score.reshape(-1, self.classes, cells))
        return torch.cat(boxes, dim=2), torch.cat(scores, dim=2)

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(*self.logits(images))
