// Lineage trees: time runs to the right, and each cell is a line that forks when it divides.

const TREE_CELLS = 1500; // further families are drawn only when one of their cells is chosen
const FATE_SIGNS = { died: "×", lost: "?", left: "→" };

// The chosen family, then those with a marked cell, then the largest.
function familiesToDraw(stream, chosen) {
  const families = [...Map.groupBy(stream.cells, (cell) => cell.family).values()];
  const rank = (family) => (family[0].family === chosen?.family ? 2 : Number(family.some((cell) => cell.label)));
  const lifetime = (family) => sum(family.map((cell) => cell.end - cell.start));
  const ranked = families.map((family) => ({ family, rank: rank(family), lifetime: lifetime(family) }));
  ranked.sort((a, b) => b.rank - a.rank || b.family.length - a.family.length || b.lifetime - a.lifetime);
  let cells = 0;
  const drawn = ranked.filter(({ family }, index) => (cells += family.length) <= TREE_CELLS || !index);
  return { founders: drawn.map(({ family }) => stream.byId.get(family[0].family)), total: families.length };
}

// Gives each cell its height, counted in lines: a line to each last descendant.
function layOutTrees(founders) {
  const heights = new Map();
  let next = 1;
  for (const founder of founders) {
    const [pending, family] = [[founder], []];
    while (pending.length) {
      family.push(pending.pop());
      pending.push(...family.at(-1).daughters);
    }
    for (const cell of family.reverse()) {
      const below = cell.daughters.map((daughter) => heights.get(daughter));
      heights.set(cell, below.length ? sum(below) / below.length : next++);
    }
    next += 0.6;
  }
  return { heights, lines: next - 0.6 };
}

function drawLineage(stream, chosen, chooseCell) {
  const figure = $("lineage");
  const { founders, total } = familiesToDraw(stream, chosen);
  const { heights, lines } = layOutTrees(founders);
  const room = $("lineage-scroll").clientHeight;
  const spacing = Math.min(Math.max(room / lines, 9), 26);
  const height = Math.max(Math.floor(lines * spacing), room);
  figure.style.height = `${height}px`;
  const time = timeAxis(44, figure.clientWidth - 64);
  const y = (cell) => heights.get(cell) * spacing;

  const branch = (cell) => {
    const mother = cell.parent ? stream.byId.get(cell.parent) : null;
    const end = time.x(cell.end);
    const d = `${mother ? `M${time.x(mother.end)},${y(mother)}V${y(cell)}` : `M${time.x(cell.start)},${y(cell)}`}H${end}`;
    const text = (x, words, attributes) => svg("text", { x, y: y(cell) + 4, ...attributes }, words);
    const ending = cell.daughters.length ? "" : [FATE_SIGNS[cell.fate], cell.label].filter(Boolean).join(" ");
    return svg(
      "g",
      { class: cell === chosen ? "current" : null, onclick: () => chooseCell(cell) },
      svg("title", {}, `${cellName(cell)}: ${cell.fate}`),
      svg("path", { class: "reach", d }),
      svg("path", { class: "life", d, stroke: familyColour(cell), "stroke-width": cell.label ? 3 : 1.5 }),
      mother ? [] : text(time.x(cell.start) - 6, `${cell.cell}`, { "text-anchor": "end" }),
      ending ? text(end + 6, ending, { class: cell.label ? "label" : null }) : [],
    );
  };
  figure.replaceChildren(...time.grid(0, height), ...[...heights.keys()].map(branch));
  $("lineage-axis").replaceChildren(...time.labels(0));
  $("lineage-scroll").scrollTop = heights.has(chosen) ? y(chosen) - room / 2 : 0;

  const shown = founders.length < total ? `${founders.length} of ` : "";
  $("lineage-note").textContent = `${shown}${counted(total, "family", "families")}, marked and largest first. × died, ? lost, → left.`;
}
