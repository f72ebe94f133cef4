// The clusters of the chosen context, with each unit in the colour of the layer that holds it.

// On a device with more units than this in a cluster, a cell stands for several.
const MOST_CELLS = 256;

function tenant(tag, node, choices, ...children) {
  const title = [nodeName(node), ...resourceTexts(node.used)].join("\n");
  const onclick = () => choices.layer.set(node.layer);
  return element(tag, { title, layer: node.layer, onclick }, ...children);
}

function unitGrid(kind, capacity, nodes, choices) {
  const unitsPerCell = Math.ceil(capacity / MOST_CELLS);
  const count = Math.ceil(capacity / unitsPerCell);
  const cells = [];
  let taken = 0;
  for (const node of nodes) {
    taken += node.used[kind];
    while (cells.length * unitsPerCell < taken) {
      const cell = tenant("i", node, choices);
      cell.style.background = paletteColour(node.layer.index);
      cells.push(cell);
    }
  }
  while (cells.length < count) cells.push(element("i"));
  const gridTemplateColumns = `repeat(${Math.min(count, count > 64 ? 32 : 16)}, 1fr)`;
  return [
    element("p.caption.quiet", element("span", kind), element("span", `${taken} of ${capacity}`)),
    element("div.units", { style: { gridTemplateColumns } }, cells),
  ];
}

function clusterCard(context, index, hardware, choices) {
  const { ports_in: portsIn, ports_out: portsOut } = context.clusters[index];
  const nodes = context.nodes.filter((node) => node.cluster === index);
  const ports = `ports: ${portsIn} in, ${portsOut} out, of ${hardware.ports_per_cluster}`;
  const oneOfEachLayer = new Map(nodes.map((node) => [node.layer, node])).values();
  const names = [...oneOfEachLayer].map((node) =>
    tenant("button", node, choices, swatch(paletteColour(node.layer.index)), node.layer.name));
  return element(
    "div.cluster",
    element("div.caption", element("h3", `Cluster ${index}`), element("span.quiet", ports)),
    RESOURCES.flatMap((kind) => unitGrid(kind, hardware.per_cluster[kind], nodes, choices)),
    element("div.tenants", names),
  );
}

function contextFacts(context) {
  const traffic = (bytes, streams) => `${metricText(bytes, "B")} in ${countText(streams, "stream")}`;
  return (
    `A frame reads ${traffic(context.bytes_in, context.streams_in)}, ` +
    `and writes ${traffic(context.bytes_out, context.streams_out)}. ` +
    `Slowest: ${context.slowest}, at an estimated ${millisecondsText(context.interval_ms)}.`
  );
}

function showFloorPlan(profile, choices) {
  const [plan, menu] = [byId("floor-plan"), byId("context-choice")];
  for (const { index } of profile.context_details) menu.append(element("option", `Context ${index}`));
  menu.onchange = () => choices.context.set(profile.context_details[menu.selectedIndex]);
  const markChosen = () => {
    for (const part of plan.querySelectorAll("[title]"))
      part.classList.toggle("chosen", part.layer === choices.layer.value);
  };
  choices.context.watch((context) => {
    menu.selectedIndex = context.index;
    byId("context-facts").textContent = contextFacts(context);
    const cards = context.clusters.map((_, index) => clusterCard(context, index, profile.hardware, choices));
    plan.replaceChildren(...cards);
    markChosen();
  });
  choices.layer.watch(markChosen);
}
