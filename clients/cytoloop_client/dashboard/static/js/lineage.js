// A family tree with time running to the right. Each branch selects its cell.

import { linear } from "./charts.js";
import { svg, syncList } from "./dom.js";
import { cellName } from "./format.js";
import { select } from "./store.js";

const ROW = 21;
const NAME_ROOM = 88;
const MAX_NAME = 12; // characters

/** Give each leaf a row of its own, and put each mother midway between her daughters. */
function layOut(lives, root) {
  const rows = new Map();
  let leaves = 0;
  const place = (life) => {
    const below = life.daughters
      .filter((cell) => lives.has(cell))
      .map((cell) => place(lives.get(cell)));
    rows.set(life.cell, below.length ? (below[0] + below.at(-1)) / 2 : leaves++);
    return rows.get(life.cell);
  };
  place(root);
  return { y: (life) => (rows.get(life.cell) + 0.5) * ROW, height: leaves * ROW };
}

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

function caption(life) {
  if (life.fate === "divided") return "";
  const name = cellName(life);
  const short = name.length > MAX_NAME ? `${name.slice(0, MAX_NAME - 1)}…` : name;
  return life.fate ? `${short} ${life.fate}` : short;
}

export function drawLineage(chart, family, selected) {
  const lives = new Map(family.map((life) => [life.cell, life]));
  const { y, height } = family.length ? layOut(lives, family[0]) : { height: ROW };
  const frames = family.flatMap((life) => [life.first_frame, life.last_frame]);
  const { width } = chart.getBoundingClientRect();
  const x = linear([Math.min(...frames), Math.max(...frames)], [2, width - NAME_ROOM]);
  const ancestry = new Set();
  for (let life = lives.get(selected); life; life = lives.get(life.parent)) ancestry.add(life);
  chart.style.height = `${height}px`;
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
      text.setAttribute("transform", `translate(${end + 9} ${y(life) + 3.5})`);
      text.textContent = caption(life);
      branch.setAttribute(
        "aria-label",
        `${cellName(life)}, frames ${life.first_frame} to ${life.last_frame}`,
      );
      branch.classList.toggle("ancestry", ancestry.has(life));
    },
  );
}
