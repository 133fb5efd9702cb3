// The token that lets this browser make changes.

import { isToken, setToken, storedToken } from "./api.js";
import { ask, warn } from "./dialogs.js";
import { $, setText } from "./dom.js";
import { refresh } from "./feed.js";
import { state, watch } from "./store.js";

const tokenIn = (link) => new URLSearchParams(link.split("#")[1]).get("token");

/** Only a token that works replaces the stored one. */
async function adopt(token, complaint) {
  if (await isToken(token)) setToken(token);
  else warn(complaint);
  refresh();
}

/** Take the token out of the address, where it would be copied along with a link. */
async function adoptFromAddress() {
  const token = tokenIn(location.hash);
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  await adopt(token, "The token in this link is out of date, and was ignored.");
}

async function unlock() {
  const answer = await ask({
    title: "This page is read-only",
    text: "To make changes, paste the link that the dashboard printed when it started.",
    confirm: "Unlock",
    field: "Link or token",
  });
  if (answer) await adopt(tokenIn(answer) ?? answer, "That is not this dashboard's token.");
}

function lock() {
  setToken("");
  refresh();
}

/** Whether this browser had a token, which the dashboard no longer takes. */
export const isLockedOut = () => Boolean(storedToken()) && state.run?.may_control === false;

function show() {
  $("lock").hidden = !state.run.has_token;
  $("lock").onclick = state.run.may_control ? lock : unlock;
  setText($("lock-text"), state.run.may_control ? "Lock" : "Read-only");
}

export function startLock() {
  addEventListener("hashchange", adoptFromAddress);
  adoptFromAddress();
  watch(["run"], show);
}
