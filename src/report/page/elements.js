// Building the page. Strings only ever become text nodes, so no name is read as markup.

const byId = (id) => document.getElementById(id);

// element("td.number", { title: "..." }, "text", child). The properties may be left out.
function element(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { style, ...properties } = children.shift();
    Object.assign(made, properties);
    Object.assign(made.style, style);
  }
  for (const child of children.flat()) made.append(child);
  return made;
}

const swatch = (colour) => element("i.swatch", { style: { background: colour } });

// A value that several views follow. A watcher is called at once, and then whenever the value is set.
class Watched {
  #watchers = [];

  constructor(value) {
    this.value = value;
  }

  set(value) {
    this.value = value;
    for (const watcher of this.#watchers) watcher(value);
  }

  watch(watcher) {
    this.#watchers.push(watcher);
    watcher(this.value);
  }
}
