// The panel beside the graph, about the chosen layer.

function placeText(node) {
  const spill = node.spills ? ", spills to the host" : "";
  const place = `context ${node.context}, cluster ${node.cluster}${spill}`;
  return node.share ? `${node.share}: ${place}` : place;
}

// Pairs of a label and its lines.
function layerFacts(layer, choices) {
  const link = (other) => element("button.link", { onclick: () => choices.layer.set(other) }, other.name);
  const isMapped = layer.nodes.length > 0;
  const { accumulated_db: accumulated = null, alone_db: alone = null } = layer.noise ?? {};
  return [
    ["ONNX nodes", layer.onnx_nodes],
    ["Type", [layer.type, layer.attributes]],
    ["Runs on", [`${layer.isOnHost ? "the host" : "the NPU"}, ${layer.precision}`]],
    ["Input", [shapesText(layer.input_shapes)]],
    ["Output", [shapesText(layer.output_shapes)]],
    ["Work", [layer.macs > 0 && metricText(layer.macs, "MAC")]],
    ["Busy", [isMapped && `${millisecondsText(layer.busyMs)} a frame, estimated`]],
    ["Takes", isMapped ? resourceTexts(layer.used) : []],
    ["SNR", [
      accumulated !== null && `${decibelsText(accumulated)} at its output`,
      alone !== null && `${decibelsText(alone)} at the cut, quantized alone`,
    ]],
    ["Reads", layer.inputs.map(link)],
    ["Feeds", layer.users.map(link)],
    ["Placed", layer.nodes.map(placeText)],
  ];
}

function showDetails(choices) {
  const panel = byId("details");
  const close = element("button.close", { ariaLabel: "Close", onclick: () => choices.layer.set(null) }, "×");
  choices.layer.watch((layer) => {
    panel.hidden = layer === null;
    if (layer === null) return;
    const entries = layerFacts(layer, choices).flatMap(([label, facts]) => {
      const lines = facts.filter(Boolean).map((fact) => element("div", fact));
      return lines.length > 0 ? [element("dt", label), element("dd", lines)] : [];
    });
    panel.replaceChildren(close, element("h3", layer.name), element("dl", entries));
  });
}
