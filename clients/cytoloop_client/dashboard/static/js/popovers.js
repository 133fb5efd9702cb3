// The two panels that open from the toolbar: find-all and contrast.

import { findAll, stopFinding } from "./actions.js";
import { drawHistogram } from "./charts.js";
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

async function applyDiameter(diameter) {
  if (await findAll(diameter)) update({ tool: null });
}

function showContrast() {
  if (state.tool !== "contrast" || !state.view) return;
  const { histogram, extent, levels } = state.view;
  const { black, white } = state.levels ?? { black: levels[0], white: levels[1] };
  const digits = extent[1] - extent[0] < 20 ? 2 : 0;
  for (const [id, value] of Object.entries({ black, white })) {
    if (!$(id).matches(":active")) {
      Object.assign($(id), {
        min: Math.min(extent[0], value),
        max: Math.max(extent[1], value),
        value,
      });
    }
    setText($(`${id}-level`), value.toFixed(digits));
  }
  $("contrast-auto").setAttribute("aria-pressed", !state.levels);
  drawHistogram($("histogram"), histogram, extent, [black, white]);
}

function holdLevels() {
  update({ levels: { black: $("black").valueAsNumber, white: $("white").valueAsNumber } });
}

export function startPopovers() {
  for (const [tool, id] of Object.entries(PANELS)) $(id).onclick = () => toggle(tool);
  $("diameter-slider").oninput = ({ target }) => setDiameter(Math.round(10 ** target.value));
  $("diameter").oninput = ({ target }) =>
    target.validity.valid && setDiameter(target.valueAsNumber);
  $("find-auto").onclick = () => applyDiameter("auto");
  $("find-off").onclick = stopFinding;
  $("find-panel").onsubmit = (event) => {
    event.preventDefault();
    applyDiameter(state.diameter);
  };
  $("black").oninput = $("white").oninput = holdLevels;
  $("contrast-auto").onclick = () => (state.levels ? update({ levels: null }) : holdLevels());
  watch(["tool"], showPanels);
  watch(["run", "offline"], showFindSetting);
  watch(["tool", "view", "levels"], showContrast);
}
