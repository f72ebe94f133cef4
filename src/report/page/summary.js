// The title and the headline figures.

function figure(label, value, unit, ...notes) {
  return element(
    "div.figure",
    element("p.label", label),
    element("p.value", element("b", value), ` ${unit}`),
    notes.map((note) => element("p.quiet", note)),
  );
}

function speedFigure(label, speed, error) {
  return figure(
    label,
    figureText(speed.estimated_fps),
    "FPS, estimated",
    `${millisecondsText(speed.estimated_latency_ms)} a batch, in ${countText(speed.contexts, "context")}`,
    error ? `Median error ${percentText(error.median)} against silicon` : "Error not measured",
  );
}

function summaryFigures(profile) {
  const figures = [];
  if (profile.contexts > 0) {
    figures.push(speedFigure("Like DFC: what to expect of a chip", profile.like_dfc, profile.measured_error));
    if (!profile.is_like_dfc) figures.push(speedFigure("Our mapping, shown below", profile, null));
  }
  const onNpu = profile.layers.filter((layer) => !layer.isOnHost);
  const macs = metricText(sum(onNpu, (layer) => layer.macs), "MAC");
  const weights = metricText(sum(profile.context_details, (context) => context.weight_bytes), "B");
  figures.push(figure(
    "On the NPU",
    wholeNumbers.format(onNpu.length),
    onNpu.length === 1 ? "layer" : "layers",
    `${macs} a frame, ${weights} of weights`,
    `${countText(profile.layers.length - onNpu.length, "layer")} on the host`,
  ));
  if (profile.snr_db !== null) {
    figures.push(figure("Quantization", profile.snr_db.toFixed(1), "dB SNR", "The worst tensor at the cut"));
  }
  return figures;
}

function showSummary(profile) {
  document.title = `${profile.name} on ${profile.target}: headrace profile`;
  const setting = `batch ${profile.batch}, ${countText(profile.hardware.link_lanes, "link lane")}`;
  byId("title").append(profile.name, element("span", ` on ${profile.target}, ${setting}`));
  byId("figures").append(...summaryFigures(profile));
  byId("bottleneck").append(profile.bottleneck);
  byId("caveats").append(profile.caveats.join(" "));
}
