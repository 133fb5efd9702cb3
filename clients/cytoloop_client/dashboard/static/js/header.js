// The run's name, and the buttons along the top.

import { endRun, newRun } from "./actions.js";
import { get, setToken } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { $, setText } from "./dom.js";
import { refresh } from "./feed.js";
import { duration } from "./format.js";
import { isAway, mayChange, state, watch } from "./store.js";

function show() {
  const { run, run_name, run_started } = state.run?.status ?? {};
  const elapsed = Date.now() / 1000 - run_started;
  setText($("run-name"), run_name ?? run ?? "");
  setText($("run-age"), run && elapsed >= 1 ? `began ${duration(elapsed).join(" ")} ago` : "");
  $("unlock").hidden = state.run?.may_control ?? true;
  $("download").inert = isAway() || !state.run.recorded;
  $("new-run").disabled = !mayChange();
  $("end-run").disabled = !mayChange() || !run;
}

async function unlock() {
  const token = await ask({
    title: "This page is read-only",
    text: "To make changes, enter the token that the dashboard printed when it started.",
    confirm: "Unlock",
    field: "Token",
  });
  if (!token) return;
  setToken(token);
  if (!(await get("run")).may_control) toast("That is not the token.");
  refresh();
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
  $("unlock").onclick = unlock;
  $("new-run").onclick = newRun;
  $("end-run").onclick = endRun;
  $("help").onclick = () => $("keys").showModal();
  watch(["run", "offline"], show);
}
