// The run's name, and the buttons along the top.

import { endRun, newRun } from "./actions.js";
import { $, setText } from "./dom.js";
import { duration } from "./format.js";
import { openRuns } from "./runs.js";
import { followers, isAway, mayChange, state, watch } from "./store.js";

function show() {
  const { run, run_name, run_started } = state.run?.status ?? {};
  const elapsed = Date.now() / 1000 - run_started;
  setText($("run-name"), run_name ?? run ?? "");
  setText($("run-age"), run && elapsed >= 1 ? `began ${duration(elapsed).join(" ")} ago` : "");
  $("virtual").hidden = !followers().some(({ virtual }) => virtual);
  $("open-runs").disabled = isAway() || !state.runId;
  $("new-run").disabled = !mayChange();
  $("end-run").disabled = !mayChange() || !run;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", theme);
  document.documentElement.dataset.theme = theme;
}

export function startHeader() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
  $("theme").onclick = switchTheme;
  $("open-runs").onclick = () => openRuns();
  $("new-run").onclick = newRun;
  $("end-run").onclick = endRun;
  $("help").onclick = () => $("keys").showModal();
  watch(["run", "offline"], show);
}
