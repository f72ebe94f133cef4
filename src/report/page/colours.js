// The ways to colour a layer. Every colour is light enough to carry dark text.

const PALETTE = [
  "#9cc3f0", "#f5c98a", "#9bd8b9", "#f0a9ae", "#c3b2ec", "#8fd5df",
  "#dfd98a", "#e9b1d9", "#b7d693", "#d8b8a0", "#aab6e0",
];
const HEAT = [[238, 243, 248], [250, 226, 160], [246, 170, 104], [232, 106, 92]];
const NO_FIGURE = "#e6eaef";
const MOST_CONTEXTS_IN_LEGEND = PALETTE.length;
// A layer this far above the noisiest adds a thousandth of its noise.
const NOISE_RANGE_DB = 30;

const paletteColour = (index) => PALETTE[index % PALETTE.length];

function heatColour(share) {
  const place = clamp(share, 0, 1) * (HEAT.length - 1);
  const step = Math.min(Math.floor(place), HEAT.length - 2);
  const mixed = HEAT[step].map((low, channel) => low + (HEAT[step + 1][channel] - low) * (place - step));
  return `rgb(${mixed.map(Math.round)})`;
}

function heatLegend(title, low, high) {
  const background = `linear-gradient(to right, ${HEAT.map((stop) => `rgb(${stop})`)})`;
  return [element("span", `${title}: ${low}`, element("i.ramp", { style: { background } }), high)];
}

function contextColouring(profile) {
  const count = profile.context_details.length;
  const entry = ({ index }) =>
    element("span", element("i", { style: { background: paletteColour(index) } }), `context ${index}`);
  return {
    colourOf: (layer) => (layer.context === null ? NO_FIGURE : paletteColour(layer.context)),
    legend:
      count <= MOST_CONTEXTS_IN_LEGEND
        ? profile.context_details.map(entry)
        : [element("span", `${count} contexts, in ${PALETTE.length} colours that repeat`)],
  };
}

function costColouring(profile) {
  const slowest = Math.max(0, most(profile.layers, (layer) => layer.busyMs ?? 0));
  return {
    colourOf: (layer) => (layer.busyMs === null ? NO_FIGURE : heatColour(layer.busyMs / (slowest || 1))),
    legend: heatLegend("Estimated busy time in a frame", "0", millisecondsText(slowest)),
  };
}

function noiseColouring(profile) {
  // A layer's own share says more, but only --analyze-noise measures it.
  const hasAlone = profile.layers.some((layer) => (layer.noise?.alone_db ?? null) !== null);
  const snr = (layer) => layer.noise?.[hasAlone ? "alone_db" : "accumulated_db"] ?? Infinity;
  const worst = least(profile.layers, snr);
  if (worst === Infinity) {
    const advice = "No noise figures: compile with --calib and --analyze-noise, then profile the program.";
    return { colourOf: () => NO_FIGURE, legend: [element("span", advice)] };
  }
  const title = hasAlone ? "SNR with only this layer quantized" : "SNR at the layer's output";
  return {
    colourOf: (layer) => (layer.noise ? heatColour(1 - (snr(layer) - worst) / NOISE_RANGE_DB) : NO_FIGURE),
    legend: heatLegend(title, decibelsText(worst + NOISE_RANGE_DB), decibelsText(worst)),
  };
}

function colouringBy(mode, profile) {
  const makers = { context: contextColouring, cost: costColouring, noise: noiseColouring };
  return { mode, ...makers[mode](profile) };
}

function showColourModes(profile, choices) {
  const buttons = [...byId("colour-modes").children];
  for (const button of buttons)
    button.onclick = () => choices.colouring.set(colouringBy(button.value, profile));
  choices.colouring.watch(({ mode, legend }) => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === mode);
    byId("legend").replaceChildren(...legend, element("span", element("i.host"), "host"));
  });
}
