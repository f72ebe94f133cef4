// The graph's camera: panning, zooming, and choosing a layer with the pointer.

const MOST_SCALE = 3;
const ZOOM_STEP = 1.5;
const FIT_MARGIN = 16;
const DRAG_THRESHOLD = 4;

class GraphView {
  camera = { x: 0, y: 0, scale: 1 };
  #isFitted = true;
  #isPaintDue = false;

  constructor(profile, choices) {
    this.canvas = byId("graph");
    this.choices = choices;
    this.layout = layOutGraph(profile.layers, this.canvas.clientWidth / this.canvas.clientHeight);
    this.painter = new GraphPainter(this.canvas, this.layout);
    this.#followPointer();
    this.#followKeys();
    byId("zoom-in").onclick = () => this.zoom(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.zoom(1 / ZOOM_STEP);
    byId("zoom-fit").onclick = () => this.fit();
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.#repaint())).observe(this.canvas);
    choices.matches.watch(() => this.#repaint());
    choices.colouring.watch(() => this.#repaint());
    choices.layer.watch((layer) => (layer ? this.#reveal(layer) : this.#repaint()));
    this.fit();
  }

  fit() {
    this.#centre(this.layout.width / 2, this.layout.height / 2, this.#fittingScale());
    this.#isFitted = true;
  }

  // The point (x, y) of the canvas stays where it is.
  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const scale = clamp(this.camera.scale * factor, this.#fittingScale() / 2, MOST_SCALE);
    const growth = scale / this.camera.scale;
    this.#move({ x: x - (x - this.camera.x) * growth, y: y - (y - this.camera.y) * growth, scale });
  }

  pan(right, down) {
    this.#move({ ...this.camera, x: this.camera.x + right, y: this.camera.y + down });
  }

  // Where the middle of a layer's box is on the canvas.
  pointOf(layer) {
    const { x, y, scale } = this.camera;
    const box = this.layout.boxes[layer.index];
    return [x + (box.x + BOX.width / 2) * scale, y + (box.y + BOX.height / 2) * scale];
  }

  #layerAt(event) {
    const { scale } = this.camera;
    const [x, y] = [(event.offsetX - this.camera.x) / scale, (event.offsetY - this.camera.y) / scale];
    const holds = (box) => x >= box.x && x <= box.x + BOX.width && y >= box.y && y <= box.y + BOX.height;
    return this.layout.boxes.find(holds)?.layer ?? null;
  }

  #fittingScale() {
    const across = (this.canvas.clientWidth - 2 * FIT_MARGIN) / this.layout.width;
    const down = (this.canvas.clientHeight - 2 * FIT_MARGIN) / this.layout.height;
    return clamp(Math.min(across, down), 1e-4, 1.25);
  }

  // The camera moves only if the layer is out of sight, or too small to read.
  #reveal(layer) {
    const [x, y] = this.pointOf(layer);
    const inset = (BOX.width / 2) * this.camera.scale;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const isInSight = x >= inset && x <= width - inset && y > 0 && y < height;
    if (isInSight && this.camera.scale >= LEAST_SCALE.name) return this.#move(this.camera);
    const box = this.layout.boxes[layer.index];
    this.#centre(box.x + BOX.width / 2, box.y + BOX.height / 2, Math.max(this.camera.scale, 1));
  }

  #centre(x, y, scale) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.#move({ x: width / 2 - x * scale, y: height / 2 - y * scale, scale });
  }

  #move(camera) {
    this.camera = camera;
    this.#isFitted = false;
    byId("zoom-level").textContent = percentText(camera.scale);
    this.#repaint();
  }

  #repaint() {
    if (this.#isPaintDue) return;
    this.#isPaintDue = true;
    requestAnimationFrame(() => {
      this.#isPaintDue = false;
      this.painter.paint(this.camera, this.choices);
    });
  }

  #followPointer() {
    const { canvas } = this;
    let press = null;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      press = { x: event.clientX, y: event.clientY, isDrag: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!event.isPrimary) return;
      if (!press) return this.#hover(this.#layerAt(event));
      const [right, down] = [event.clientX - press.x, event.clientY - press.y];
      if (!press.isDrag && Math.hypot(right, down) < DRAG_THRESHOLD) return;
      press = { x: event.clientX, y: event.clientY, isDrag: true };
      this.pan(right, down);
    };
    canvas.onpointerup = (event) => {
      if (press && !press.isDrag) this.choices.layer.set(this.#layerAt(event));
      press = null;
    };
    canvas.onpointercancel = () => (press = null);
    // A plain wheel scrolls the page. A pinch on a touchpad arrives with ctrlKey set.
    const zoomByWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), event.offsetX, event.offsetY);
    };
    canvas.addEventListener("wheel", zoomByWheel, { passive: false });
  }

  #hover(layer) {
    this.canvas.style.cursor = layer ? "pointer" : "";
    this.canvas.title = layer ? [layer.name, ...layer.onnx_nodes.slice(0, 5)].join("\n") : "";
  }

  #followKeys() {
    const step = 60;
    const actions = new Map([
      ["+", () => this.zoom(ZOOM_STEP)],
      ["-", () => this.zoom(1 / ZOOM_STEP)],
      ["ArrowLeft", () => this.pan(step, 0)],
      ["ArrowRight", () => this.pan(-step, 0)],
      ["ArrowUp", () => this.pan(0, step)],
      ["ArrowDown", () => this.pan(0, -step)],
      ["Escape", () => this.choices.layer.set(null)],
    ]);
    this.canvas.onkeydown = (event) => {
      if (!actions.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions.get(event.key)();
    };
  }
}
