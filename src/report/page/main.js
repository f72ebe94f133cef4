// Starts the views.

function showReport(profile) {
  const choices = makeChoices(profile);
  showSummary(profile);
  showColourModes(profile, choices);
  // Before the graph, which must know the room that the panel leaves it.
  showDetails(choices);
  const graph = new GraphView(profile, choices);
  showSearch(profile, choices);
  if (profile.contexts > 0) {
    showContextTimeline(profile, choices);
    showFloorPlan(profile, choices);
    showNodeTimeline(choices);
  } else {
    for (const part of document.querySelectorAll(".needs-npu")) part.hidden = true;
  }
  showLayerTable(profile, choices);
  return { profile, graph };
}

// Kept in reach of the browser's console, and of tests.
window.report = showReport(readProfile(byId("profile").textContent));
