// Draws a laid-out graph on a canvas: only what is in sight, and only text that is large enough to read.

const INK = { text: "#1c2733", note: "#465464", wire: "#a5b1bf", host: "#7c8a99", chosen: "#1f62b8" };
const LEAST_SCALE = { name: 0.42, note: 0.8, outline: 0.2 };

function wirePath(wires, bends) {
  const path = new Path2D();
  for (const points of wires) {
    path.moveTo(...points[0]);
    for (let index = 1; index + 1 < points.length; ++index)
      path.arcTo(...points[index], ...points[index + 1], 4);
    path.lineTo(...points.at(-1));
  }
  for (const { x0, y0, x1, y1 } of bends) {
    path.moveTo(x0, y0);
    path.bezierCurveTo((x0 + x1) / 2, y0, (x0 + x1) / 2, y1, x1, y1);
  }
  return path;
}

class GraphPainter {
  constructor(canvas, layout) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.font = getComputedStyle(canvas).fontFamily;
    this.boxes = layout.boxes;
    this.wires = layout.boxes.map((box) => {
      const heights = [...box.wires.flat().map(([, y]) => y), ...box.bends.map((bend) => bend.y1)];
      const path = wirePath(box.wires, box.bends);
      return { path, top: least(heights, Number), bottom: most(heights, Number) };
    });
  }

  // `camera` maps the layout to the canvas: screen = layout * scale + (x, y).
  paint({ x, y, scale }, choices) {
    const { canvas, pen } = this;
    const density = window.devicePixelRatio;
    canvas.width = canvas.clientWidth * density;
    canvas.height = canvas.clientHeight * density;
    pen.setTransform(scale * density, 0, 0, scale * density, x * density, y * density);
    const [left, right] = [-x / scale, (canvas.clientWidth - x) / scale];
    const [top, bottom] = [-y / scale, (canvas.clientHeight - y) / scale];

    pen.strokeStyle = INK.wire;
    pen.lineWidth = Math.max(1.2, Math.min(0.9 / scale, 4));
    for (const wire of this.wires) {
      if (wire.bottom >= top && wire.top <= bottom) pen.stroke(wire.path);
    }
    const chosen = this.boxes[choices.layer.value?.index];
    if (chosen) this.#paintWiresOf(chosen, scale);
    for (const box of this.boxes) {
      const isInSight =
        box.x < right && box.x + BOX.width > left && box.y < bottom && box.y + BOX.height > top;
      if (isInSight) this.#paintBox(box, scale, choices);
    }
    if (chosen) this.#outline(chosen, INK.chosen, Math.max(2, 2 / scale));
  }

  #paintWiresOf(box, scale) {
    this.pen.strokeStyle = INK.chosen;
    this.pen.lineWidth = Math.max(1.6, 1.2 / scale);
    this.pen.stroke(this.wires[box.layer.index].path);
    for (const input of box.layer.inputs) {
      const { wires, bends } = this.boxes[input.index];
      const last = bends.find((bend) => bend.user === box.layer);
      // Of the lane, only as much as leads here.
      const [stub, lane] = wires;
      const end = lane?.findIndex(([, y]) => y === last.y0) ?? -1;
      const route = end < 0 ? [stub] : [stub, [...lane.slice(0, end + 1), [last.x0, last.y0]]];
      this.pen.stroke(wirePath(route, end < 0 ? [last] : [bends.at(-1), last]));
    }
  }

  #paintBox(box, scale, choices) {
    const { pen } = this;
    const { layer } = box;
    const isMatch = choices.matches.value?.has(layer);
    pen.globalAlpha = isMatch === false ? 0.35 : 1;
    pen.fillStyle = layer.isOnHost ? "white" : choices.colouring.value.colourOf(layer);
    if (scale < LEAST_SCALE.outline) pen.fillRect(box.x, box.y, BOX.width, BOX.height);
    else pen.fill(this.#shape(box));
    if (layer.isOnHost) this.#outline(box, INK.host, Math.max(1, 0.7 / scale), [4, 3]);
    else if (scale >= LEAST_SCALE.outline) this.#outline(box, "#1c273322", 1);
    if (isMatch) this.#outline(box, INK.text, Math.max(1.2, 1 / scale));

    if (scale >= LEAST_SCALE.note) {
      this.#write(box, layer.name, 11, 10, INK.text);
      this.#write(box, shapesText(layer.output_shapes.slice(0, 1)), 8.5, 22, INK.note);
    } else if (scale >= LEAST_SCALE.name) {
      this.#write(box, layer.name, 14, BOX.height / 2 + 1, INK.text);
    }
    pen.globalAlpha = 1;
  }

  #shape(box) {
    const path = new Path2D();
    path.roundRect(box.x, box.y, BOX.width, BOX.height, 5);
    return path;
  }

  #outline(box, colour, width, dashes = []) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width });
    this.pen.setLineDash(dashes);
    this.pen.stroke(this.#shape(box));
    this.pen.setLineDash([]);
  }

  // A long text loses its middle, since names differ in the number at their end.
  #write(box, text, size, y, colour) {
    const room = BOX.width - 8;
    const letters = Math.floor(room / (0.5 * size));
    const shown = text.length <= letters ? text : `${text.slice(0, letters - 5)}…${text.slice(-4)}`;
    const font = `${size}px ${this.font}`;
    Object.assign(this.pen, { font, fillStyle: colour, textAlign: "center", textBaseline: "middle" });
    this.pen.fillText(shown, box.x + BOX.width / 2, box.y + y, room);
  }
}
