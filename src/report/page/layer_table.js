// The sortable table of layers. Only the rows in sight exist, so its length costs nothing.

const ROW_HEIGHT = 28; // as in the style sheet
const ROWS_AT_ONCE = 40;
const SPARE_ROWS_ABOVE = 10;

// `value` is what a column sorts by, or null for none. `show` makes the cell from the value and the layer.
function layerColumns(profile) {
  const figures = (title, width, value, show = String) => ({ title, width, value, show, isNumber: true });
  const used = (kind) => (layer) => (layer.nodes.length > 0 ? layer.used[kind] : null);
  const elements = (layer) => sum(layer.output_shapes, (shape) => shape.reduce((a, b) => a * (b ?? 1), 1));
  const more = (names) => (names.length > 1 ? ` +${names.length - 1}` : "");
  const columns = [
    { title: "#", width: 62, value: (layer) => layer.index, show: String },
    { title: "Layer", width: 150, value: (layer) => layer.name, show: String },
    {
      title: "ONNX nodes",
      value: (layer) => layer.onnx_nodes[0] ?? null,
      show: (first, layer) => first + more(layer.onnx_nodes),
    },
    {
      title: "Runs on",
      width: 106,
      value: (layer) => layer.context ?? profile.contexts,
      show: (index, layer) =>
        layer.context === null ? layer.device : [swatch(paletteColour(index)), `context ${index}`],
    },
    { title: "Precision", width: 86, value: (layer) => layer.precision, show: String },
    { title: "Output", width: 126, value: elements, show: (_, layer) => shapesText(layer.output_shapes) },
    figures("MACs", 76, (layer) => layer.macs || null, (macs) => metricText(macs)),
    figures("Nodes", 70, (layer) => layer.nodes.length || null),
    figures("Subclusters", 104, used("subclusters")),
    figures("Banks", 70, used("banks")),
    figures("Busy (est.)", 106, (layer) => layer.busyMs, millisecondsText),
  ];
  if (!profile.hasNoise) return columns;
  return [
    ...columns,
    figures("SNR", 74, (layer) => layer.noise?.accumulated_db ?? null, decibelsText),
    figures("SNR alone", 106, (layer) => layer.noise?.alone_db ?? null, decibelsText),
  ];
}

// Layers without a value come last, whichever the direction.
function sortedLayers(layers, column, direction) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...layers].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "string" ? compare(a, b) : a - b);
  });
}

function layerRow(layer, columns, choices) {
  const cells = columns.map((column) => {
    const value = column.value(layer);
    return element(column.isNumber ? "td.number" : "td", value === null ? "" : column.show(value, layer));
  });
  const onclick = () => {
    choices.layer.set(layer);
    byId("graph-section").scrollIntoView({ block: "nearest" });
  };
  const title = [layer.name, ...layer.onnx_nodes].join("\n");
  return element(layer === choices.layer.value ? "tr.row.chosen" : "tr.row", { onclick, title }, cells);
}

function showLayerTable(profile, choices) {
  const columns = layerColumns(profile);
  const [scroller, body] = [byId("layer-scroller"), element("tbody")];
  let order = { column: columns[0], direction: 1 };
  let listed = [];

  const drawRows = () => {
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS_ABOVE);
    const rows = listed.slice(first, first + ROWS_AT_ONCE).map((layer) => layerRow(layer, columns, choices));
    const spacer = (count) => element("tr", { style: { height: `${count * ROW_HEIGHT}px` } });
    body.replaceChildren(spacer(first), ...rows, spacer(listed.length - first - rows.length));
  };

  const list = () => {
    const matches = choices.matches.value;
    listed = sortedLayers(matches ?? profile.layers, order.column, order.direction);
    const all = countText(profile.layers.length, "layer");
    byId("layer-count").textContent = matches ? `${listed.length} of ${all} match the search` : all;
    headings.forEach((heading, index) => {
      const direction = order.direction > 0 ? "ascending" : "descending";
      heading.ariaSort = columns[index] === order.column ? direction : null;
    });
    scroller.scrollTop = 0;
    drawRows();
  };

  const headings = columns.map((column) => {
    const onclick = () => {
      order = { column, direction: column === order.column ? -order.direction : column.isNumber ? -1 : 1 };
      list();
    };
    const style = column.width ? { width: `${column.width}px` } : {};
    return element(column.isNumber ? "th.number" : "th", { style, onclick }, element("button", column.title));
  });

  byId("layers").append(element("thead", element("tr", headings)), body);
  byId("layers").style.minWidth = `${sum(columns, (column) => column.width ?? 160)}px`;
  scroller.onscroll = drawRows;
  choices.matches.watch(list);
  choices.layer.watch(drawRows);
}
