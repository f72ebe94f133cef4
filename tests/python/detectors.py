"""Detectors with their decoding attached, spelled as each family's exporter spells it."""

import numpy as np

from backbones import WIDTH, Backbone

CLASSES = 3
BINS = 16
STRIDES = (8, 16, 32)


class Detector(Backbone):
    """Each family's method gives the outputs. `ends` are then the tensors where the trained layers end."""

    def __init__(self):
        super().__init__()
        self.ends = []
        self.sides = [self.size // stride for stride in STRIDES]
        # For each anchor, in the order of the flattened maps: its cell's column and row, and its stride.
        self.cells = np.concatenate([np.indices((side, side))[::-1].reshape(2, -1).T for side in self.sides])
        self.cells = self.cells.astype(np.float32)
        self.strides = np.repeat(np.float32(STRIDES), np.square(self.sides))[:, None]
        self.anchors = len(self.cells)

    def end_nodes(self):
        return sorted(end.removesuffix(":0") for end in self.ends)

    def keep(self, ends):
        self.ends += ends
        return ends

    def maps(self):
        x = self.unit(self.unit("images", "stem0", kernel=3, stride=2), "stem1", kernel=3, stride=2)
        return [x := self.unit(x, f"stage{stride}", kernel=3, stride=2) for stride in STRIDES]

    def heads(self, maps, name, outputs):
        return self.keep([self.linear(x, f"{name}{level}", outputs) for level, x in enumerate(maps)])

    def part(self, x, axis, first, end):
        return self.Slice(x, [first], [end], [axis])

    def columns(self, maps, channels):
        """[1, channels, anchors]."""
        return self.Concat(*(self.Reshape(x, [1, channels, -1]) for x in maps), axis=2)

    def rows(self, maps, channels):
        """[1, anchors, channels]."""
        flat = [self.Reshape(self.Transpose(x, perm=[0, 2, 3, 1]), [1, -1, channels]) for x in maps]
        return self.Concat(*flat, axis=1)

    def best(self, scores, *others, count=10):
        """The rows with the best scores, from tensors of [1, anchors, channels]."""
        _, picks = self.TopK(self.ReduceMax(scores, axes=[-1], keepdims=0), [count], outputs=2)
        picks = self.Unsqueeze(picks, [-1])
        return [
            self.GatherElements(x, self.Tile(picks, [1, 1, channels]), axis=1)
            for x, channels in ((scores, CLASSES), *others)
        ]

    def suppressed(self, boxes, scores):
        kept = self.NonMaxSuppression(boxes, self.Transpose(scores, perm=[0, 2, 1]), [5], [0.5], [0.1])
        anchors = self.Gather(kept, 2, axis=1)
        return [self.Gather(boxes, anchors, axis=1), self.Gather(scores, anchors, axis=1)]

    def yolov5_family(self, masks=0, implicit=False):
        """With `implicit`, it is YOLOv7's head, which has a learned shift before it and a scale after it."""
        width = 5 + CLASSES + masks
        maps, levels = self.maps(), []
        for x, side, stride in zip(maps, self.sides, STRIDES, strict=True):
            x = self.sized(self.Add(x, self.random(1, WIDTH, 1, 1)), WIDTH) if implicit else x
            x = self.linear(x, f"head{stride}", 3 * width)
            x = self.Mul(1 + self.random(1, 3 * width, 1, 1, scale=0.1), x) if implicit else x
            self.keep([x])
            x = self.Transpose(self.Reshape(x, [1, 3, width, side, side]), perm=[0, 1, 3, 4, 2])
            if masks:
                *logits, coefficients = self.Split(x, [2, 2, 1 + CLASSES, masks], axis=4, outputs=4)
                centre, size, *rest = *map(self.Sigmoid, logits), coefficients
            else:
                centre, size, *rest = self.Split(self.Sigmoid(x), [2, 2, 1 + CLASSES], axis=4, outputs=3)
            grid = np.indices((side, side))[::-1].transpose(1, 2, 0).astype(np.float32) - 0.5
            centre = self.Mul(self.Add(self.Mul(centre, 2.0), grid), float(stride))
            size = self.Mul(
                self.Pow(self.Mul(size, 2.0), 2.0), np.abs(self.random(1, 3, 1, 1, 2, scale=stride))
            )
            levels.append(self.Reshape(self.Concat(centre, size, *rest, axis=4), [1, -1, width]))
        return [self.Concat(*levels, axis=1), *([self.prototypes(maps[0])] if masks else [])]

    def prototypes(self, x):
        larger = self.ConvTranspose(x, self.random(WIDTH, WIDTH, 2, 2, scale=0.3), strides=[2, 2])
        return self.keep([self.unit(self.sized(larger, WIDTH), "proto", 4)])[0]

    def expectation(self, bins):
        """From [1, BINS, 4, anchors] to [1, 4, anchors]."""
        weights = np.arange(BINS, dtype=np.float32).reshape(1, BINS, 1, 1)
        return self.Reshape(self.Conv(self.Softmax(bins, axis=1), weights), [1, 4, -1])

    def yolov6(self):
        maps = self.maps()
        scores = self.columns(map(self.Sigmoid, self.heads(maps, "cls", CLASSES)), CLASSES)
        bins = [self.Reshape(x, [1, 4, BINS, -1]) for x in self.heads(maps, "reg", 4 * BINS)]
        sides = self.Concat(*(self.expectation(self.Transpose(x, perm=[0, 2, 1, 3])) for x in bins), axis=2)
        boxes = self.Transpose(self.upright(sides), perm=[0, 2, 1])
        ones = np.ones((1, self.anchors, 1), np.float32)
        return [self.Concat(boxes, ones, self.Transpose(scores, perm=[0, 2, 1]), axis=2)]

    def upright(self, sides, corners=False):
        low = self.Sub(self.cells.T[None] + 0.5, self.part(sides, 1, 0, 2))
        high = self.Add(self.cells.T[None] + 0.5, self.part(sides, 1, 2, 4))
        pair = (low, high) if corners else (self.Div(self.Add(low, high), 2.0), self.Sub(high, low))
        return self.Mul(self.Concat(*pair, axis=1), self.strides.T)

    def rotated(self, sides, angle):
        low, high = self.Split(sides, [2, 2], axis=1, outputs=2)
        x, y = self.Split(self.Div(self.Sub(high, low), 2.0), [1, 1], axis=1, outputs=2)
        cos, sin = self.Cos(angle), self.Sin(angle)
        turned = self.Sub(self.Mul(x, cos), self.Mul(y, sin)), self.Add(self.Mul(x, sin), self.Mul(y, cos))
        centre = self.Add(self.Concat(*turned, axis=1), self.cells.T[None] + 0.5)
        return self.Mul(self.Concat(centre, self.Add(low, high), axis=1), self.strides.T)

    def keypoints(self, raw):
        points = self.Reshape(raw, [1, 2, 3, -1])
        place = self.Mul(self.Add(self.Mul(self.part(points, 2, 0, 2), 2.0), self.cells.T), self.strides.T)
        return self.Reshape(self.Concat(place, self.Sigmoid(self.part(points, 2, 2, 3)), axis=2), [1, 6, -1])

    def ultralytics(self, version, task="detect"):
        """Versions 10 and 26 pick their best boxes themselves, and 26 has no distribution over bins."""
        maps, scope = self.yolov8() if version < 10 else self.yolo11()
        box_channels, picks = 4 if version == 26 else 4 * BINS, version in (10, 26)
        sides = self.keep(self.branch(maps, scope, "cv2", box_channels))
        logits = self.keep(self.branch(maps, scope, "cv3", CLASSES, separable=version >= 10))
        if version < 10:
            levels = [self.Concat(*pair, axis=1) for pair in zip(sides, logits, strict=True)]
            both = self.columns(levels, box_channels + CLASSES)
            sides, logits = self.Split(both, [box_channels, CLASSES], axis=1, outputs=2)
        else:
            sides, logits = self.columns(sides, box_channels), self.columns(logits, CLASSES)
        if version != 26:
            sides = self.expectation(self.Transpose(self.Reshape(sides, [1, 4, BINS, -1]), perm=[0, 2, 1, 3]))

        width = {"detect": 0, "segment": 4, "pose": 6, "oriented": 1}[task]
        extras = [self.columns(self.keep(self.branch(maps, scope, "cv4", width)), width)] if width else []
        if task == "pose":
            extras = [self.keypoints(*extras)]
        if task == "oriented" and version != 26:
            extras = [self.Mul(self.Sub(self.Sigmoid(*extras), 0.25), np.float32(np.pi))]
        boxes = self.rotated(sides, *extras) if task == "oriented" else self.upright(sides, corners=picks)
        output = self.Concat(boxes, self.Sigmoid(logits), *extras, axis=1)
        if picks:
            widths = [4, CLASSES, *([width] if width else [])]
            rows = self.Transpose(output, perm=[0, 2, 1])
            boxes, scores, *extras = self.Split(rows, widths, axis=2, outputs=len(widths))
            scores, boxes, *extras = self.best(scores, (boxes, 4), *((x, width) for x in extras))
            output = self.Transpose(self.Concat(boxes, scores, *extras, axis=2), perm=[0, 2, 1])
        return [output, *([self.prototypes(maps[0])] if task == "segment" else [])]

    def ultralytics_with_nms(self, most=20):
        """What is kept is filled up with zeros to a fixed count."""
        rows = self.Transpose(*self.ultralytics(8), perm=[0, 2, 1])
        kept = self.Concat(*self.suppressed(*self.Split(rows, [4, CLASSES], axis=2, outputs=2)), axis=2)
        flat = self.Reshape(kept, [-1])
        missing = self.Sub([most * (4 + CLASSES)], self.Shape(flat))
        return [self.Reshape(self.Pad(flat, self.Concat([0], missing, axis=0)), [1, most, 4 + CLASSES])]

    def raw_heads(self):
        """No decoding, but each scale's boxes and scores share an output."""
        maps = self.maps()
        pairs = zip(self.heads(maps, "reg", 4 * BINS), self.heads(maps, "cls", CLASSES), strict=True)
        return [self.Concat(*pair, axis=1) for pair in pairs]

    def yolox(self):
        maps = self.maps()
        heads = self.heads(maps, "reg", 4), self.heads(maps, "obj", 1), self.heads(maps, "cls", CLASSES)
        levels = [
            self.Concat(box, self.Sigmoid(found), self.Sigmoid(kind), axis=1)
            for box, found, kind in zip(*heads, strict=True)
        ]
        x = self.Transpose(self.columns(levels, 5 + CLASSES), perm=[0, 2, 1])
        centre = self.Mul(self.Add(self.part(x, 2, 0, 2), self.cells), self.strides)
        size = self.Mul(self.Exp(self.part(x, 2, 2, 4)), self.strides)
        return [self.Concat(centre, size, self.part(x, 2, 4, 5 + CLASSES), axis=2)]

    def nanodet(self):
        levels = []
        for x in self.heads(self.maps(), "gfl", CLASSES + 32):
            logits, bins = self.Split(x, [CLASSES, 32], axis=1, outputs=2)
            levels.append(self.Concat(self.Sigmoid(logits), bins, axis=1))
        return [self.Transpose(self.columns(levels, CLASSES + 32), perm=[0, 2, 1])]

    def corners(self, sides):
        """From distances in pixels, as [1, anchors, 4]."""
        points = (self.cells * self.strides).T
        edges = [
            (self.Sub if side < 2 else self.Add)(points[side % 2], self.Gather(sides, side, axis=2))
            for side in range(4)
        ]
        return self.Concat(*(self.Unsqueeze(edge, [-1]) for edge in edges), axis=2)

    def rtmdet(self, exponential=False, nms=False):
        maps = self.maps()
        sides = [self.Exp(x) if exponential else x for x in self.heads(maps, "reg", 4)]
        sides = [self.Mul(x, float(stride)) for x, stride in zip(sides, STRIDES, strict=True)]
        boxes = self.corners(self.rows(sides, 4))
        scores = self.Sigmoid(self.rows(self.heads(maps, "cls", CLASSES), CLASSES))
        return self.suppressed(boxes, scores) if nms else [boxes, scores]

    def damo_yolo(self):
        maps = self.maps()
        scores = self.columns(map(self.Sigmoid, self.heads(maps, "cls", CLASSES)), CLASSES)
        levels = []
        for x, side in zip(self.heads(maps, "reg", 4 * 17), self.sides, strict=True):
            bins = self.Softmax(self.Reshape(self.Mul(x, 1.1), [1, 4, 17, side, side]), axis=2)
            levels.append(self.Transpose(self.Reshape(bins, [1, 4, 17, -1]), perm=[0, 3, 1, 2]))
        sides = self.MatMul(self.Concat(*levels, axis=1), np.arange(17, dtype=np.float32))
        return [self.corners(self.Mul(sides, self.strides)), self.Transpose(scores, perm=[0, 2, 1])]

    def ssd(self, decoded=True):
        maps = self.maps()
        offsets = self.rows(self.heads(maps, "loc", 2 * 4), 4)
        logits = self.rows(self.heads(maps, "conf", 2 * CLASSES), CLASSES)
        if not decoded:
            return [offsets, logits]
        centres, sizes = (np.repeat(x, 2, axis=0) for x in (self.cells * self.strides, self.strides))
        centre = self.Add(self.Mul(self.Mul(self.part(offsets, 2, 0, 2), 0.1), sizes), centres)
        size = self.Mul(self.Exp(self.Mul(self.part(offsets, 2, 2, 4), 0.2)), sizes)
        return [self.Concat(centre, size, axis=2), self.Softmax(logits, axis=2)]

    def dense(self, x, outputs=WIDTH):
        return self.Add(self.random(outputs, scale=0.1), self.MatMul(x, self.weights(outputs, WIDTH).T))

    def detr(self, nms_free=False):
        tokens = self.Transpose(self.Reshape(self.maps()[1], [1, WIDTH, -1]), perm=[0, 2, 1])
        queries = self.random(1, 12, WIDTH)
        keys = self.Transpose(self.dense(self.Add(tokens, self.random(1, 16, WIDTH))), perm=[0, 2, 1])
        mixed = self.MatMul(self.Softmax(self.Mul(self.MatMul(queries, keys), 0.35)), self.dense(tokens))
        x = self.LayerNormalization(self.Add(queries, self.dense(mixed)), np.ones(WIDTH, np.float32))
        logits, boxes = self.keep([self.dense(x, CLASSES), self.dense(self.Relu(self.dense(x)), 4)])
        if not nms_free:
            return [logits, self.Sigmoid(boxes)]
        return self.best(self.Sigmoid(logits), (self.Mul(self.Sigmoid(boxes), float(self.size)), 4))
