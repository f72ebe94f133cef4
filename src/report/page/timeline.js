// Two charts of time: the contexts in a batch, and the chosen context's nodes in a frame.

// Ticks at 1, 2 or 5 times a power of ten.
function timeAxis(spanMs) {
  const decade = 10 ** Math.floor(Math.log10(spanMs / 6));
  const step = decade * [1, 2, 5, 10].find((factor) => spanMs / (factor * decade) <= 6);
  const ticks = [];
  for (let time = 0; time < 0.92 * spanMs; time += step) {
    const style = { left: `${(100 * time) / spanMs}%` };
    ticks.push(element("span", { style }, `${Number(time.toPrecision(3))} ms`));
  }
  return element("div.axis", ticks);
}

function timeBar(startMs, lengthMs, spanMs, { label, className = "", background = "" }) {
  const style = { left: `${(100 * startMs) / spanMs}%`, width: `${(100 * lengthMs) / spanMs}%`, background };
  return element("i", { className, style, title: `${label}: ${millisecondsText(lengthMs)}, estimated` });
}

// `columns` has a title, a width in pixels, and whether it holds numbers. The time axis takes the rest.
function chartHead(columns, spanMs) {
  const cells = columns.map(([title, width, isNumber]) =>
    element(isNumber ? "th.number" : "th", { style: { width: `${width}px` } }, title));
  return element("thead", element("tr", cells, element("th", timeAxis(spanMs))));
}

function contextBars(context, startMs, spanMs) {
  const phases = [
    [context.load_ms, "load", "Loading weights"],
    [context.latency_ms, "fill", "The first frame"],
    [context.restOfBatchMs, "batch", "The rest of the batch"],
  ];
  let time = startMs;
  return phases.filter(([length]) => length > 0).map(([length, className, label]) => {
    time += length;
    return timeBar(time - length, length, spanMs, { label, className });
  });
}

function showContextTimeline(profile, choices) {
  const { hardware, context_details: contexts } = profile;
  const spanMs = sum(contexts, (context) => context.totalMs);
  const share = (context, kind) => context.used[kind] / (hardware.clusters * hardware.per_cluster[kind]);
  let startMs = 0;
  const rows = contexts.map((context) => {
    const bars = contextBars(context, startMs, spanMs);
    startMs += context.totalMs;
    const figures = [
      context.nodes.length,
      ...RESOURCES.map((kind) => percentText(share(context, kind))),
      metricText(context.weight_bytes, "B"),
      millisecondsText(context.totalMs),
    ];
    return element(
      "tr.row",
      { onclick: () => choices.context.set(context) },
      element("td", swatch(paletteColour(context.index)), context.index),
      figures.map((text) => element("td.number", text)),
      element("td", element("div.track", bars)),
    );
  });
  const columns = [
    ["Context", 80], ["Nodes", 60, true], ["Control", 70, true], ["Compute", 76, true], ["Memory", 72, true],
    ["Weights", 80, true], ["Time", 84, true],
  ];
  byId("contexts").append(chartHead(columns, spanMs), element("tbody", rows));
  byId("timeline-note").append(`Estimated, at batch ${profile.batch}. Click a context for its floor plan.`);
  choices.context.watch((chosen) => {
    rows.forEach((row, index) => row.classList.toggle("chosen", index === chosen.index));
  });
}

function showNodeTimeline(choices) {
  const columns = [["Node", 240], ["ONNX node", 360], ["Cluster", 66, true], ["Busy", 96, true]];
  let rows = [];
  const markChosen = () => {
    const { nodes } = choices.context.value;
    rows.forEach((row, index) => row.classList.toggle("chosen", nodes[index].layer === choices.layer.value));
  };
  choices.context.watch((context) => {
    const spanMs = Math.max(context.latency_ms, most(context.nodes, (node) => node.end_ms));
    rows = context.nodes.map((node) => {
      const look = { label: nodeName(node), background: paletteColour(node.layer.index) };
      const bar = timeBar(node.start_ms, node.end_ms - node.start_ms, spanMs, look);
      return element(
        "tr.row",
        { onclick: () => choices.layer.set(node.layer) },
        element("td", { title: nodeName(node) }, nodeName(node)),
        element("td.quiet", { title: node.layer.onnx_nodes.join("\n") }, node.layer.onnx_nodes[0] ?? ""),
        element("td.number", node.cluster),
        element("td.number", millisecondsText(node.busy_ms)),
        element("td", element("div.track", bar)),
      );
    });
    byId("nodes").replaceChildren(chartHead(columns, spanMs), element("tbody", rows));
    markChosen();
  });
  choices.layer.watch(markChosen);
}
