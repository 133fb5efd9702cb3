// Questions to the user, and short-lived messages.

import { $ } from "./dom.js";
import { sentence } from "./format.js";

let hiding;

export function toast(message) {
  $("toast").textContent = sentence(message);
  $("toast").hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => ($("toast").hidden = true), 6000);
}

/** Resolves to what was typed in the `field`, to "" if there is none, or to null on Cancel. */
export function ask({ title, text, confirm, field = "" }) {
  const dialog = $("question");
  $("question-title").textContent = title;
  $("question-text").textContent = text;
  $("question-confirm").textContent = confirm;
  $("question-cancel").onclick = () => dialog.close();
  Object.assign($("answer"), { value: "", placeholder: field, ariaLabel: field, hidden: !field });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? $("answer").value.trim() : null);
  });
}
