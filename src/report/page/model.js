// The profile's JSON, with its references resolved and each layer's nodes summed up.

const RESOURCES = ["controllers", "subclusters", "banks"];

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const most = (items, value) => items.reduce((best, item) => Math.max(best, value(item)), -Infinity);
const least = (items, value) => -most(items, (item) => -value(item));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function readProfile(json) {
  const profile = JSON.parse(json, (_, value) => (typeof value === "string" ? printable(value) : value));
  linkLayers(profile.layers);
  profile.context_details.forEach((context, index) => {
    context.index = index;
    context.restOfBatchMs = (profile.batch - 1) * context.interval_ms;
    context.totalMs = context.load_ms + context.latency_ms + context.restOfBatchMs;
    for (const node of context.nodes) {
      node.context = index;
      node.layer = profile.layers[node.layer];
      node.layer.nodes.push(node);
    }
  });
  for (const layer of profile.layers) {
    // Shares work side by side, so a layer takes as long as its slowest.
    layer.busyMs = layer.nodes.length > 0 ? most(layer.nodes, (node) => node.busy_ms) : null;
    layer.used = {};
    for (const kind of RESOURCES) layer.used[kind] = sum(layer.nodes, (node) => node.used[kind]);
  }
  profile.hasNoise = profile.layers.some((layer) => layer.noise !== null);
  return profile;
}

function linkLayers(layers) {
  const earlier = new Map();
  layers.forEach((layer, index) => {
    layer.index = index;
    layer.isOnHost = layer.device === "host";
    layer.inputs = layer.inputs.map((name) => earlier.get(name)).filter(Boolean);
    layer.users = [];
    layer.nodes = [];
    for (const input of layer.inputs) input.users.push(layer);
    earlier.set(layer.name, layer);
  });
}

const resourceTexts = (used) => RESOURCES.map((kind) => countText(used[kind], kind.slice(0, -1)));
const nodeName = (node) => (node.share ? `${node.layer.name}, ${node.share}` : node.layer.name);

// What the reader has chosen, which all views share.
function makeChoices(profile) {
  const choices = {
    layer: new Watched(null),
    context: new Watched(profile.context_details[0] ?? null),
    matches: new Watched(null), // the set of layers that the search finds, or null without a search
    colouring: new Watched(colouringBy("context", profile)),
  };
  choices.layer.watch((layer) => {
    const isElsewhere = layer?.nodes.every((node) => node.context !== choices.context.value.index);
    if (isElsewhere && layer.nodes.length > 0)
      choices.context.set(profile.context_details[layer.nodes[0].context]);
  });
  return choices;
}
