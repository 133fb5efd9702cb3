// The mouse and the keyboard.

import { follow } from "./actions.js";
import { $ } from "./dom.js";
import { stepStream } from "./positions.js";
import { select, shownCells, state, update } from "./store.js";
import { camera, cursor, cursorPoint, redraw, zoomBy } from "./viewer.js";

const DRAG = 4; // screen pixels that a click may wander
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ALIASES = { "=": "+", Backspace: "Delete" };
const SHORTCUTS = {
  ",": () => stepCell(-1),
  ".": () => stepCell(1),
  "[": () => stepStream(-1),
  "]": () => stepStream(1),
};

/** The cell whose box holds the point, and whose centre is nearest. */
function cellAt({ cells }, { x, y }) {
  const slack = 3 / camera.scale;
  const distance = (cell) => Math.hypot(cell.x - x, cell.y - y);
  return cells
    .filter((cell) => Math.abs(cell.x - x) <= cell.width / 2 + slack)
    .filter((cell) => Math.abs(cell.y - y) <= cell.height / 2 + slack)
    .sort((a, b) => distance(a) - distance(b))[0];
}

function click(positions, point) {
  const { x, y } = camera.inside(point);
  if (Math.hypot(x - point.x, y - point.y) > 1) return; // outside the frame
  cursor.point = { x, y };
  redraw();
  if (state.tool === "diameter") return;
  const cell = cellAt(positions, point);
  if (cell && state.tool !== "correct") select(cell.cell);
  else follow(positions, { x, y });
}

function onPress(down) {
  if (down.button !== 0 || !state.view) return;
  const canvas = $("canvas");
  const { positions } = state.view; // the frame aimed at, which is gone by the release
  let last = down;
  cursor.visible = false;
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => {
    if (last === down && Math.hypot(move.x - down.x, move.y - down.y) < DRAG) return;
    camera.pan(move.x - last.x, move.y - last.y);
    last = move;
    redraw();
  };
  const point = camera.toFrame({ x: down.offsetX, y: down.offsetY });
  canvas.onpointerup = () => last === down && click(positions, point);
  canvas.onlostpointercapture = () => (canvas.onpointermove = canvas.onpointerup = null);
}

function onWheel(event) {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 400), { x: event.offsetX, y: event.offsetY });
}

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
  if (target.matches("input:not([type=range])")) return null;
  if (state.view && target.matches("body, canvas")) {
    if (key in ARROWS) return () => moveCursor(ARROWS[key], shiftKey ? 40 : 5);
    if (key === "Enter" && cursor.visible) return () => click(state.view.positions, cursorPoint());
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

export function startGestures() {
  $("canvas").addEventListener("pointerdown", onPress);
  $("canvas").addEventListener("wheel", onWheel, { passive: false });
  document.addEventListener("keydown", onKey);
}
