// The keyboard.

import { $ } from "./dom.js";
import { clickAt } from "./pointer.js";
import { stepStream } from "./positions.js";
import { select, shownCells, state, update } from "./store.js";
import { camera, cursor, cursorPoint, redraw } from "./viewer.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ALIASES = { "=": "+", Backspace: "Delete" };
const SHORTCUTS = {
  ",": () => stepCell(-1),
  ".": () => stepCell(1),
  "[": () => stepStream(-1),
  "]": () => stepStream(1),
};

function moveCursor([dx, dy], screenPixels) {
  const { x, y } = cursorPoint();
  const step = screenPixels / camera.scale;
  cursor.point = camera.inside({ x: x + dx * step, y: y + dy * step });
  cursor.visible = true;
  camera.reveal(cursor.point);
  $("canvas").focus();
  redraw();
}

function stepCell(direction) {
  const cells = shownCells();
  const index = cells.findIndex(({ cell }) => cell === state.selected);
  if (cells.length) select(cells.at(index < 0 ? 0 : (index + direction) % cells.length).cell);
}

function actionFor({ key, target, shiftKey }) {
  if (key === "Escape") return () => (state.tool ? update({ tool: null }) : select(null));
  if (target.matches("input:not([type=range]), select")) return null;
  if (state.view && target.matches("body, canvas")) {
    if (key in ARROWS) return () => moveCursor(ARROWS[key], shiftKey ? 40 : 5);
    if (key === "Enter" && cursor.visible)
      return () => clickAt(state.view.positions, cursorPoint());
  }
  const name = ALIASES[key] ?? (key.length === 1 ? key.toLowerCase() : key);
  const control = document.querySelector(`[data-key="${CSS.escape(name)}"]`);
  if (!control?.checkVisibility()) return SHORTCUTS[key];
  return () => (control.matches("input") ? control.select() : control.click());
}

function onKey(event) {
  // AltGr, which some layouts need for brackets, looks like Ctrl and Alt together.
  if (event.metaKey || event.ctrlKey !== event.altKey || document.querySelector("dialog[open]"))
    return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
}

export function startKeys() {
  document.addEventListener("keydown", onKey);
}
