// Lineage trees: time runs to the right, and each cell is a line that forks when it divides.

const TREE_CELLS = 1500; // further families are drawn only when one of their cells is chosen
const LABEL_LENGTH = 20; // characters
const TREE_ROOM = 470; // pixels of height on the screen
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

function drawLineage(stream, chosen, chooseCell) {
  const figure = $("lineage");
  const { founders, total } = familiesToDraw(stream, chosen);
  const { lines, height: tall } = layOutTrees(founders, (cell) => cell.daughters, 0.6);
  const room = TREE_ROOM;
  const spacing = Math.min(Math.max(room / (tall + 1), 9), 26);
  const height = Math.max(Math.floor((tall + 1) * spacing), room);
  figure.style.height = `${height}px`;
  const labelRoom = Math.min(24 + 7.5 * most([0, ...[...lines.keys()].map((cell) => cell.label?.length ?? 0)]), 24 + 7.5 * LABEL_LENGTH);
  const time = timeAxis(44, figure.clientWidth - labelRoom);
  const y = (cell) => (lines.get(cell) + 1) * spacing;

  const branch = (cell) => {
    const { mother } = cell;
    const end = time.x(cell.end);
    const d = `${mother ? `M${time.x(mother.end)},${y(mother)}V${y(cell)}` : `M${time.x(cell.start)},${y(cell)}`}H${end}`;
    const text = (x, words, attributes) => svg("text", { x, y: y(cell) + 4, ...attributes }, words);
    const ending = cell.daughters.length ? "" : [FATE_SIGNS[cell.fate], cell.label && shortened(cell.label, LABEL_LENGTH)].filter(Boolean).join(" ");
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
  figure.replaceChildren(...time.grid(0, height), ...[...lines.keys()].map(branch));
  $("lineage-axis").replaceChildren(...time.labels(0));
  $("lineage-scroll").scrollTop = lines.has(chosen) ? y(chosen) - room / 2 : 0;

  const shown = founders.length < total ? `${founders.length} of ` : "";
  $("lineage-note").textContent = `${shown}${counted(total, "family", "families")}, marked and largest first. × died, ? lost, → left.`;
}
