"""Small detectors with each family's head, spelt as its exporter spells it, and their boxes by NumPy."""

import cv2
import numpy as np

from support import Net, reference

WIDTH, HEIGHT, CLASSES = 96, 64, 3
STRIDES = (8, 16, 32)
PRIORS = np.array([[10, 13], [16, 30]], np.float32)  # at stride 8


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def corners(centres, sizes):
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def cells(stride):
    """[cells, 2]: each cell's column and row."""
    return np.stack(np.meshgrid(range(WIDTH // stride), range(HEIGHT // stride)), -1).reshape(-1, 2)


def floats(values):
    return np.ascontiguousarray(values, np.float32)


class Detector:
    """`widths` are those of each level's last layers. Subclasses add a tail, and decode one level."""

    widths = ()
    strides = STRIDES

    def __init__(self):
        net = self.net = Net(seed=1)
        image = net.input("image", [1, 3, HEIGHT, WIDTH])
        self.levels = []
        for stride in self.strides:
            patches = net.Conv(image, net.weights(8, 3, stride, stride), strides=[stride] * 2)
            features = net.Tanh(patches)
            self.levels.append([net.conv(features, 8, width, kernel=1) for width in self.widths])
        self.ends = [tensor for level in self.levels for tensor in level]
        self.outputs = self.tail()

    def joined(self, tensors):
        """[1, channels, anchors]."""
        return self.net.Concat(*(self.net.Reshape(tensor, [0, 0, -1]) for tensor in tensors), axis=2)

    def rows(self, tensors):
        return self.net.Transpose(self.joined(tensors), perm=[0, 2, 1])

    def branch(self, index):
        return [level[index] for level in self.levels]

    def points(self):
        """Every cell, [anchors, 2], and its stride, [anchors, 1]."""
        strides = [np.full((len(cells(stride)), 1), stride) for stride in self.strides]
        return floats(np.concatenate([cells(stride) for stride in self.strides])), floats(
            np.concatenate(strides)
        )

    def candidates(self, pixels):
        """Boxes [anchors, 4] and scores [anchors, classes], from ONNX Runtime's last layers."""
        x = floats((pixels.transpose(2, 0, 1)[None] - 128.0) / 64)
        maps = reference(self.net.model(*self.ends), {"image": x})
        decoded = [
            self.decode(stride, *(maps[name][0].reshape(len(maps[name][0]), -1).T for name in level))
            for stride, level in zip(self.strides, self.levels, strict=True)
        ]
        return [np.concatenate(part) for part in zip(*decoded, strict=True)]

    def detections(self, pixels, least_score, iou):
        """Rows of class, score and corners, best first, suppressed by OpenCV."""
        boxes, scores = self.candidates(pixels)
        anchors, classes = np.nonzero(scores > least_score)
        boxes, scores = boxes[anchors], scores[anchors, classes]
        sized = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], 1)
        kept = np.array(cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.tolist(), classes.tolist(), 0, iou))
        kept = kept[np.argsort(-scores[kept], kind="stable")][:300]
        return np.column_stack([classes[kept], scores[kept], boxes[kept].clip(0, [WIDTH, HEIGHT] * 2)])


def from_distances(stride, distances, centre):
    points = (cells(stride) + centre) * stride
    return np.concatenate([points - distances[:, :2], points + distances[:, 2:]], 1)


def expectation(logits):
    chances = softmax(logits.reshape(len(logits), 4, -1))
    return chances @ np.arange(chances.shape[-1])


class Yolov8(Detector):
    family, widths = "yolov8", (64, CLASSES)

    def edges(self):
        net, (points, _) = self.net, self.points()
        bins = net.Transpose(net.Reshape(self.joined(self.branch(0)), [1, 4, 16, -1]), perm=[0, 2, 1, 3])
        means = net.Conv(net.Softmax(bins, axis=1), floats(np.arange(16).reshape(1, 16, 1, 1)))
        before, after = net.Split(net.Reshape(means, [1, 4, -1]), axis=1, outputs=2)
        return net.Sub(floats(points.T + 0.5), before), net.Add(floats(points.T + 0.5), after)

    def tail(self):
        net, (low, high) = self.net, self.edges()
        boxes = net.Concat(net.Div(net.Add(low, high), 2.0), net.Sub(high, low), axis=1)
        parts = [net.Mul(boxes, floats(self.points()[1].T)), net.Sigmoid(self.joined(self.branch(1)))]
        extras = [self.joined(self.branch(2))] if len(self.widths) > 2 else []
        return [net.Concat(*parts, *extras, axis=1)]

    def decode(self, stride, box, scores, *_):
        return from_distances(stride, expectation(box) * stride, 0.5), sigmoid(scores)


class Yolov8Segment(Yolov8):
    widths = (64, CLASSES, 32)

    def tail(self):
        prototypes = self.net.Conv("image", self.net.weights(32, 3, 4, 4), strides=[4, 4])
        self.ends.append(self.net.Relu(prototypes))
        return [*super().tail(), self.ends[-1]]


class Yolov8Transposed(Yolov8):
    def tail(self):
        return [self.net.Transpose(super().tail()[0], perm=[0, 2, 1])]


class Yolov10(Yolov8):
    family = "yolov10"

    def tail(self):
        net = self.net
        boxes = net.Mul(net.Concat(*self.edges(), axis=1), floats(self.points()[1].T))
        scores = net.Reshape(net.Sigmoid(self.rows(self.branch(1))), [1, -1])
        best, places = net.TopK(scores, [300], outputs=2)
        anchors = net.Expand(net.Unsqueeze(net.Div(places, CLASSES), [2]), [1, 300, 4])
        chosen = net.GatherElements(net.Transpose(boxes, perm=[0, 2, 1]), anchors, axis=1)
        classes = net.Cast(net.Unsqueeze(net.Mod(places, CLASSES), [2]), to=1)
        return [net.Concat(chosen, net.Unsqueeze(best, [2]), classes, axis=2)]

    def detections(self, pixels, least_score, iou):
        return super().detections(pixels, least_score, 1.0)


class Yolov5(Detector):
    family, widths = "yolov5", (2 * (5 + CLASSES),)

    def tail(self):
        net, parts = self.net, []
        for stride, (level,) in zip(self.strides, self.levels, strict=True):
            grid = (HEIGHT // stride, WIDTH // stride)
            table = net.Transpose(net.Reshape(level, [1, 2, 5 + CLASSES, *grid]), perm=[0, 1, 3, 4, 2])
            xy, wh, rest = net.Split(net.Sigmoid(table), [2, 2, 1 + CLASSES], axis=4, outputs=3)
            xy = net.Mul(
                net.Add(net.Mul(xy, 2.0), floats(cells(stride).reshape(*grid, 2) - 0.5)), float(stride)
            )
            wh = net.Mul(net.Pow(net.Mul(wh, 2.0), 2.0), floats(PRIORS.reshape(2, 1, 1, 2) * stride / 8))
            parts.append(net.Reshape(net.Concat(xy, wh, rest, axis=4), [1, -1, 5 + CLASSES]))
        return [net.Concat(*parts, axis=1)]

    def decode(self, stride, table):
        table = sigmoid(table).reshape(-1, 2, 5 + CLASSES)
        centres = (table[..., :2] * 2 - 0.5 + cells(stride)[:, None]) * stride
        boxes = corners(centres, (table[..., 2:4] * 2) ** 2 * PRIORS * stride / 8)
        return boxes.reshape(-1, 4), (table[..., 4:5] * table[..., 5:]).reshape(-1, CLASSES)


class Yolox(Detector):
    family, widths = "yolox", (4, 1, CLASSES)

    def tail(self):
        net = self.net
        levels = [
            net.Concat(box, net.Sigmoid(obj), net.Sigmoid(cls), axis=1) for box, obj, cls in self.levels
        ]
        return [self.rows(levels)]

    def decode(self, stride, box, objectness, scores):
        boxes = corners((box[:, :2] + cells(stride)) * stride, np.exp(box[:, 2:]) * stride)
        return boxes, sigmoid(objectness) * sigmoid(scores)


class YoloxDecoded(Yolox):
    def tail(self):
        net, (points, strides) = self.net, self.points()
        xy, wh, rest = net.Split(super().tail()[0], [2, 2, 1 + CLASSES], axis=2, outputs=3)
        return [
            net.Concat(net.Mul(net.Add(xy, points), strides), net.Mul(net.Exp(wh), strides), rest, axis=2)
        ]


class NanoDet(Detector):
    family, widths, centre = "nanodet", (CLASSES + 32,), 0.5

    def tail(self):
        halves = [self.net.Split(level, [CLASSES, 32], axis=1, outputs=2) for level in self.branch(0)]
        return [self.rows([self.net.Sigmoid(scores)]) for scores, _ in halves] + [
            self.rows([box]) for _, box in halves
        ]

    def decode(self, stride, table):
        distances = expectation(table[:, CLASSES:]) * stride
        return from_distances(stride, distances, self.centre), sigmoid(table[:, :CLASSES])


class NanoDetPlus(NanoDet):
    strides, centre = (4, *STRIDES), 0

    def tail(self):
        net = self.net
        halves = [net.Split(level, [CLASSES, 32], axis=1, outputs=2) for level in self.branch(0)]
        return [self.rows([net.Concat(net.Sigmoid(scores), box, axis=1) for scores, box in halves])]


class RtmDet(Detector):
    family, widths = "rtmdet", (4, CLASSES)

    def distances(self):
        net = self.net
        scaled = [
            net.Mul(net.Exp(box), float(s)) for box, s in zip(self.branch(0), self.strides, strict=True)
        ]
        self.cut = scaled + self.branch(1)
        return self.rows(scaled)

    def tail(self):
        net, (points, strides) = self.net, self.points()
        before, after = net.Split(self.distances(), axis=2, outputs=2)
        boxes = net.Concat(net.Sub(points * strides, before), net.Add(points * strides, after), axis=2)
        return [net.Sigmoid(self.rows(self.branch(1))), boxes]

    def decode(self, stride, box, scores):
        return from_distances(stride, np.exp(box) * stride, 0), sigmoid(scores)


class Damo(RtmDet):
    family, widths = "damo", (68, CLASSES)

    def distances(self):
        net = self.net
        chances = net.Softmax(net.Reshape(self.rows(self.branch(0)), [1, -1, 4, 17]), axis=3)
        return net.Mul(net.MatMul(chances, floats(np.arange(17))), self.points()[1])

    def decode(self, stride, box, scores):
        return from_distances(stride, expectation(box) * stride, 0), sigmoid(scores)


class Ssd(Detector):
    family, widths = "ssd", (2 * 4, 2 * (1 + CLASSES))

    @staticmethod
    def priors(stride):
        """[cells * 2, 4], in pixels."""
        centres = np.repeat((cells(stride) + 0.5) * stride, 2, axis=0)
        return np.concatenate([centres, np.tile(PRIORS * stride / 8, (len(cells(stride)), 1))], 1)

    def tail(self):
        net = self.net
        priors = floats(np.concatenate([self.priors(s) for s in self.strides]) / ([WIDTH, HEIGHT] * 2))
        xy, wh = net.Split(net.Reshape(self.rows(self.branch(0)), [1, -1, 4]), axis=2, outputs=2)
        xy = net.Add(net.Mul(net.Mul(xy, 0.1), floats(priors[:, 2:])), floats(priors[:, :2]))
        half = net.Div(net.Mul(net.Exp(net.Mul(wh, 0.2)), floats(priors[:, 2:])), 2.0)
        scores = net.Softmax(net.Reshape(self.rows(self.branch(1)), [1, -1, 1 + CLASSES]), axis=2)
        return [scores, net.Concat(net.Sub(xy, half), net.Add(xy, half), axis=2)]

    def decode(self, stride, box, scores):
        box, priors = box.reshape(-1, 4), self.priors(stride)
        boxes = corners(
            priors[:, :2] + box[:, :2] * 0.1 * priors[:, 2:], np.exp(box[:, 2:] * 0.2) * priors[:, 2:]
        )
        return boxes, softmax(scores.reshape(-1, 1 + CLASSES))[:, 1:]


FAMILIES = [Yolov8, Yolov8Segment, Yolov8Transposed, Yolov10, Yolov5, Yolox, YoloxDecoded]
FAMILIES += [NanoDet, NanoDetPlus, RtmDet, Damo, Ssd]
