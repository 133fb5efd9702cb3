// Build and update elements. Text only ever goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setFigure(node, [number, unit = ""]) {
  node.replaceChildren(number, html("small", {}, unit));
}

/** Make the children match the items, keeping those that stay, and with them focus and clicks. */
export function syncList(parent, items, keyOf, create, refresh = () => {}) {
  const wanted = new Map(items.map((item) => [String(keyOf(item)), item]));
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.dataset.item)) kept.set(child.dataset.item, child);
    else child.remove();
  }
  [...wanted].forEach(([key, item], index) => {
    const child = kept.get(key) ?? create(item);
    child.dataset.item = key;
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
    refresh(child, item);
  });
}
