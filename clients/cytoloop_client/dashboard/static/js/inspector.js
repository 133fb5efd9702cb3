// The selected cell, and the list of named ones.

import { drop, rename } from "./actions.js";
import { drawConfidence } from "./charts.js";
import { $, html, setFigure, setText, syncList } from "./dom.js";
import { NONE, byName, count, duration, sentence, speed } from "./format.js";
import { drawLineage } from "./lineage.js";
import { mayChange, select, selectedCell, shownCells, state, update, watch } from "./store.js";

const MAX_CHIPS = 60;

const selectedLife = () => state.detail?.family.find(({ cell }) => cell === state.selected);

function showNamed() {
  const create = ({ cell }) => Object.assign(html("button"), { onclick: () => select(cell) });
  const named = shownCells().filter(({ label }) => label);
  named.sort((a, b) => byName(a.label, b.label));
  syncList(
    $("named"),
    named.slice(0, MAX_CHIPS),
    ({ cell }) => cell,
    create,
    (chip, cell) => {
      setText(chip, cell.label);
      chip.title = cell.state;
      chip.dataset.state = cell.state;
      chip.setAttribute("aria-pressed", cell.cell === state.selected);
    },
  );
}

function showPresent() {
  $("cell").hidden = state.selected === null;
  $("no-cell").hidden = state.selected !== null;
  if (state.selected === null) return;
  const cell = selectedCell();
  const { label, parent, fate } = cell ?? selectedLife() ?? {};
  if (document.activeElement !== $("name")) $("name").value = label ?? "";
  setText($("identity"), `#${state.selected}${parent ? `, daughter of #${parent}` : ""}`);
  setText($("cell-state"), sentence(cell?.state ?? fate ?? "not in view"));
  $("cell-state").dataset.state = cell?.state ?? "";
  setFigure($("confidence"), cell ? [Math.round(100 * cell.confidence), "%"] : NONE);
  $("name").readOnly = $("correct").disabled = $("drop").disabled = !cell || !mayChange();
  $("name").placeholder = $("name").readOnly ? `#${state.selected}` : "Add a name";
  $("correct").setAttribute("aria-pressed", state.tool === "correct");
}

function age({ first_frame, first_time, last_frame, last_time }) {
  if (first_time !== null && last_time > first_time) return duration(last_time - first_time);
  return [count(Math.max(last_frame - first_frame, 0)), "frames"];
}

function showPast() {
  if (state.selected === null) return;
  const { samples = [], family = [], patches = [], speed: pace } = state.detail ?? {};
  const life = selectedLife();
  setFigure($("speed"), pace ? speed(pace, state.view?.positions.pixel_size) : NONE);
  setFigure($("age"), life ? age(life) : NONE);
  drawConfidence($("confidence-chart"), samples);
  if (life && selectedCell()) life.label = selectedCell().label; // the record lags a renaming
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

function saveName() {
  const label = $("name").value.trim();
  const cell = selectedCell();
  if (cell && label && label !== cell.label) rename(label);
}

export function startInspector() {
  $("name").onchange = saveName;
  $("name").onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    $("name").value = selectedCell()?.label ?? "";
    $("canvas").focus();
  };
  $("naming").onsubmit = (event) => {
    event.preventDefault();
    $("canvas").focus();
  };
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
