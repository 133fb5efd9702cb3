// The selected cell, and the list of named ones.

import { drop } from "./actions.js";
import { $, html, setFigure, setText, syncList } from "./dom.js";
import { NONE, byName, cellName, count, duration, sentence, shorten, speed } from "./format.js";
import { drawLineage } from "./lineage.js";
import { drawMeasures } from "./measures.js";
import {
  mayChange,
  select,
  selectedCell,
  selectedLife,
  shownCells,
  state,
  update,
  watch,
} from "./store.js";

const MAX_CHIPS = 60;

/** While only marked cells are tracked, those without a name are listed too. */
function showNamed() {
  const create = ({ cell }) => Object.assign(html("button"), { onclick: () => select(cell) });
  const refresh = (chip, cell) => {
    setText(chip, shorten(cellName(cell), 20));
    chip.title = `${cellName(cell)}: ${cell.state}`;
    chip.dataset.state = cell.state;
    chip.setAttribute("aria-pressed", cell.cell === state.selected);
  };
  const named = shownCells().filter(({ label }) => label || !state.view.positions.diameter);
  named.sort((a, b) => !a.label - !b.label || byName(cellName(a), cellName(b)));
  syncList($("named"), named.slice(0, MAX_CHIPS), ({ cell }) => cell, create, refresh);
}

function showPresent() {
  $("cell").hidden = state.selected === null;
  $("no-cell").hidden = state.selected !== null;
  if (state.selected === null) return;
  const cell = selectedCell();
  const { parent, fate } = cell ?? selectedLife() ?? {};
  setText($("identity"), `#${state.selected}${parent ? `, daughter of #${parent}` : ""}`);
  setText($("cell-state"), sentence(cell?.state ?? fate ?? "not in view"));
  $("cell-state").dataset.state = cell?.state ?? "";
  $("correct").disabled = $("drop").disabled = !cell || !mayChange();
  $("correct").setAttribute("aria-pressed", state.tool === "correct");
}

function age({ first_frame, first_time, last_frame, last_time }) {
  if (first_time !== null && last_time > first_time) return duration(last_time - first_time);
  return [count(Math.max(last_frame - first_frame, 0)), "frames"];
}

function showPast() {
  if (state.selected === null) return;
  const { curves, family = [], patches = [], speed: motion } = state.detail ?? {};
  const life = selectedLife();
  setFigure($("speed"), motion ? speed(motion, state.view?.positions.pixel_size) : NONE);
  setFigure($("age"), life ? age(life) : NONE);
  drawMeasures(curves);
  drawLineage($("lineage"), family, state.selected);
  const create = ([src]) => html("li", {}, html("img", { src, alt: "Patch" }), html("span"));
  syncList(
    $("patches"),
    patches,
    ([src]) => src,
    create,
    (item, [, confidence]) => setText(item.lastChild, confidence.toFixed(2)),
  );
}

export function startInspector() {
  $("correct").onclick = () => {
    update({ tool: state.tool === "correct" ? null : "correct" });
    $("canvas").focus();
  };
  $("drop").onclick = drop;
  watch(["view", "selected"], showNamed);
  watch(["view", "selected", "detail", "tool", "run", "offline"], showPresent);
  watch(["selected", "detail"], showPast);
  addEventListener("resize", showPast);
}
