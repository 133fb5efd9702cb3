// Which channel is shown, and its black and white. A browser keeps both for the length of a run.

import { drawHistogram } from "./charts.js";
import { $, html, setText, syncList } from "./dom.js";
import { channels, manualLevels, setLevels, shownChannel, state, update, watch } from "./store.js";

function recall() {
  const kept = JSON.parse(localStorage.getItem("contrast"));
  const { channel = "", contrast = {} } = kept?.runId === state.runId ? kept : {};
  update({ channel, contrast });
}

function keep() {
  const { runId, channel, contrast } = state;
  localStorage.setItem("contrast", JSON.stringify({ runId, channel, contrast }));
}

function showChannels() {
  const create = (value) => html("option", { value }, value || "Tracked channel");
  syncList($("channel"), ["", ...channels()], String, create);
  $("channel").hidden = channels().length < 2;
  if ($("channel").value !== shownChannel()) $("channel").value = shownChannel();
}

function showContrast() {
  if (state.tool !== "contrast" || !state.view) return;
  const { histogram, extent, levels } = state.view;
  const { black, white } = manualLevels() ?? { black: levels[0], white: levels[1] };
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
  $("contrast-auto").setAttribute("aria-pressed", !manualLevels());
  drawHistogram($("histogram"), histogram, extent, [black, white]);
}

function holdLevels() {
  setLevels({ black: $("black").valueAsNumber, white: $("white").valueAsNumber });
}

export function startContrast() {
  $("channel").onchange = () => update({ channel: $("channel").value });
  $("black").oninput = $("white").oninput = holdLevels;
  $("contrast-auto").onclick = () => (manualLevels() ? setLevels(null) : holdLevels());
  watch(["runId"], recall);
  watch(["channel", "contrast"], keep);
  watch(["run", "stream", "channel"], showChannels);
  watch(["tool", "view", "channel", "contrast"], showContrast);
}
