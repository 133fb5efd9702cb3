// Questions to the user, and short-lived messages.

import { $ } from "./dom.js";
import { sentence } from "./format.js";
import { watch } from "./store.js";

let hiding;
let isAboutRun = false;

export function toast(message, tone = "tracking") {
  $("toast").textContent = sentence(message);
  $("toast").dataset.state = tone;
  $("toast").hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => ($("toast").hidden = true), 6000);
}

export const warn = (message) => toast(message, "lost");

/** Resolves to what was typed in the `field`, to "" if there is none, or to null on Cancel. */
export function ask({ title, text, confirm, field = "" }) {
  const dialog = $("question");
  isAboutRun = false;
  $("question-title").textContent = title;
  $("question-text").textContent = text;
  $("question-confirm").textContent = confirm;
  Object.assign($("answer"), { value: "", placeholder: field, ariaLabel: field, hidden: !field });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? $("answer").value.trim() : null);
  });
}

/** A question that is withdrawn if another run begins. One that is open already goes first. */
export async function askAboutRun(question) {
  if ($("question").open) return null;
  const answer = ask(question);
  isAboutRun = true;
  return answer;
}

function withdraw() {
  if (!isAboutRun || !$("question").open) return;
  $("question").close();
  warn("Nothing was changed, as a new run has begun.");
}

export function startDialogs() {
  $("question-cancel").onclick = () => $("question").close();
  watch(["runId"], withdraw);
}
