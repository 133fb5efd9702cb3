// A family tree with time running to the right. Each branch selects its cell.

import { extent, linear } from "./charts.js";
import { svg, syncList } from "./dom.js";
import { cellName, shorten } from "./format.js";
import { select } from "./store.js";
import { layOutTrees } from "./tree.js";

const ROW = 22;
const ROOM = { left: 24, right: 88 }; // for captions
const LETTER = 6.5; // screen pixels
const MAX_NAME = 12; // characters

function createBranch({ cell }) {
  const branch = svg(
    "g",
    { role: "button", tabindex: 0 },
    svg("path", { class: "reach" }),
    svg("path", { class: "branch" }),
    svg("circle", { r: 3.5 }),
    svg("text"),
  );
  branch.onclick = () => select(cell);
  branch.onkeydown = ({ key }) => key === "Enter" && select(cell);
  return branch;
}

/** A mother's caption stands over her line, and is just her id if that has no room for more. */
function caption(life, lineLength) {
  const name = shorten(cellName(life), MAX_NAME);
  if (life.fate !== "divided") return life.fate ? `${name} ${life.fate}` : name;
  return LETTER * (name.length + 1) < lineLength ? name : `#${life.cell}`;
}

export function drawLineage(chart, family, selected) {
  const lives = new Map(family.map((life) => [life.cell, life]));
  const daughtersOf = (life) => life.daughters.flatMap((cell) => lives.get(cell) ?? []);
  const { lines, height } = layOutTrees(family.slice(0, 1), daughtersOf);
  const frames = family.flatMap((life) => [life.first_frame, life.last_frame]);
  const { width } = chart.getBoundingClientRect();
  const x = linear(extent(frames), [ROOM.left, width - ROOM.right]);
  const y = (life) => (lines.get(life) + 0.5) * ROW;
  const ancestry = new Set();
  for (let life = lives.get(selected); life; life = lives.get(life.parent)) ancestry.add(life);
  chart.style.height = `${height * ROW}px`;
  // Daughters come first, so that a mother's dot is drawn over their lines.
  syncList(
    chart,
    family.toReversed(),
    ({ cell }) => cell,
    createBranch,
    (branch, life) => {
      const [reach, line, dot, text] = branch.children;
      const mother = lives.get(life.parent);
      const start = mother ? `${x(mother.last_frame)} ${y(mother)}V` : `${x(life.first_frame)} `;
      const end = x(life.last_frame);
      for (const path of [reach, line]) path.setAttribute("d", `M${start}${y(life)}H${end}`);
      dot.setAttribute("transform", `translate(${end} ${y(life)})`);
      const [dx, dy] = life.fate === "divided" ? [-5, -5] : [9, 3.5];
      text.setAttribute("transform", `translate(${end + dx} ${y(life) + dy})`);
      text.setAttribute("text-anchor", dx < 0 ? "end" : "start");
      text.textContent = caption(life, end - x(life.first_frame));
      branch.setAttribute(
        "aria-label",
        `${cellName(life)}, frames ${life.first_frame} to ${life.last_frame}`,
      );
      branch.classList.toggle("ancestry", ancestry.has(life));
    },
  );
}
