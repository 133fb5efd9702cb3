// The field that holds the selected cell's name.

import { rename } from "./actions.js";
import { $ } from "./dom.js";
import { mayChange, selectedCell, selectedLife, state, watch } from "./store.js";

let isTyped = false; // the field holds a name that has not been sent

function show() {
  if (isTyped) return;
  const cell = selectedCell();
  const label = (cell ?? selectedLife())?.label ?? "";
  if ($("name").value !== label) $("name").value = label;
  $("name").readOnly = !cell || !mayChange();
  $("name").placeholder = $("name").readOnly ? `#${state.selected}` : "Add a name";
}

function save() {
  const label = $("name").value.trim();
  if (isTyped && state.selected !== null && label !== (selectedCell()?.label ?? "")) rename(label);
  isTyped = false;
}

function discard() {
  isTyped = false;
  $("name").blur();
  show();
}

export function startNaming() {
  $("name").oninput = () => (isTyped = true);
  $("name").onblur = save;
  // The first click selects the whole name, so that typing replaces it.
  $("name").onmousedown = (event) => {
    if (document.activeElement === $("name")) return;
    event.preventDefault();
    $("name").focus();
    $("name").select();
  };
  $("name").onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    discard();
  };
  $("naming").onsubmit = (event) => {
    event.preventDefault();
    $("canvas").focus();
  };
  watch(["runId", "stream"], discard);
  watch(["view", "selected", "detail", "run", "offline"], show);
}
