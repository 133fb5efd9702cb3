// Open and close the toolbar's two panels, and work the one for finding every cell.

import { findAll, stopFinding } from "./actions.js";
import { $, setText } from "./dom.js";
import { mayChange, state, update, watch } from "./store.js";

const PANELS = { diameter: "find", contrast: "contrast" }; // each tool's button

function toggle(tool) {
  update({ tool: state.tool === tool ? null : tool });
  $(`${PANELS[tool]}-panel`).querySelector("input").focus();
}

function showPanels() {
  for (const [tool, id] of Object.entries(PANELS)) {
    $(`${id}-panel`).hidden = state.tool !== tool;
    $(id).setAttribute("aria-expanded", state.tool === tool);
  }
}

function setDiameter(diameter) {
  $("diameter-slider").value = Math.log10(diameter);
  if ($("diameter").valueAsNumber !== diameter) $("diameter").value = diameter;
  update({ diameter });
}

function showFindSetting() {
  const setting = state.run?.status?.diameter ?? null;
  const size = typeof setting === "number" ? setting : setting && state.view?.positions.diameter;
  setText($("find-setting"), size ? `${Math.round(size)} px` : (setting ?? "off"));
  $("find").disabled = !mayChange();
  $("find-off").disabled = setting === null;
  if (state.tool !== "diameter") setDiameter(size ? Math.round(size) : state.diameter);
}

export function startPopovers() {
  for (const [tool, id] of Object.entries(PANELS)) $(id).onclick = () => toggle(tool);
  $("diameter-slider").oninput = ({ target }) => setDiameter(Math.round(10 ** target.value));
  $("diameter").oninput = ({ target }) =>
    target.validity.valid && setDiameter(target.valueAsNumber);
  $("find-auto").onclick = () => findAll("auto");
  $("find-off").onclick = stopFinding;
  $("find-panel").onsubmit = (event) => {
    event.preventDefault();
    findAll(state.diameter);
  };
  watch(["tool"], showPanels);
  watch(["run", "offline"], showFindSetting);
}
