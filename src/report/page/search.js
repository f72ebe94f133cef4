// Finds layers by a part of their own name or of an ONNX node's. Enter steps through them.

function showSearch(profile, choices) {
  const field = byId("search");
  const names = profile.layers.map((layer) =>
    [layer.name, ...layer.onnx_nodes].map((name) => name.toLowerCase()));
  let found = [];
  let current = 0;

  const choose = (index) => {
    current = (index + found.length) % found.length;
    const hint = found.length > 1 ? ", Enter for the next" : "";
    byId("matches").textContent = `${current + 1} of ${found.length}${hint}`;
    choices.layer.set(found[current]);
  };

  field.oninput = () => {
    const query = printable(field.value.trim()).toLowerCase();
    const namesOf = (layer) => names[layer.index];
    const isMatch = (layer) => namesOf(layer).some((name) => name.includes(query));
    found = query ? profile.layers.filter(isMatch) : [];
    choices.matches.set(query ? new Set(found) : null);
    // `conv1` means that layer sooner than `conv10`.
    const exact = found.findIndex((layer) => namesOf(layer).includes(query));
    if (found.length > 0) return choose(Math.max(0, exact));
    byId("matches").textContent = query ? "No layer or ONNX node has that name" : "";
    choices.layer.set(null);
  };

  field.onkeydown = (event) => {
    if (event.key === "Enter" && found.length > 0) choose(current + (event.shiftKey ? -1 : 1));
  };
}
