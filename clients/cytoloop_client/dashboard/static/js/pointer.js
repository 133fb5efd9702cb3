// The mouse, and fingers, on the image.

import { correct, follow } from "./actions.js";
import { $ } from "./dom.js";
import { select, state } from "./store.js";
import { camera, cursor, redraw, zoomBy } from "./viewer.js";

const DRAG = 4; // screen pixels that a click may wander
const SLACK = 3; // screen pixels by which a click may miss a cell
const REPEAT = { milliseconds: 500, pixels: 12 }; // between the presses of a double click

const pointers = new Map(); // where each is on the canvas, while it is down
let aim = null; // what a press was on, until it turns into a drag or a pinch
let lastPress = null;
let isStray = false;

const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const onCanvas = ({ offsetX, offsetY }) => ({ x: offsetX, y: offsetY });

function holds(cell, point) {
  const slack = SLACK / camera.scale;
  if (Math.abs(cell.x - point.x) > cell.width / 2 + slack) return false;
  if (Math.abs(cell.y - point.y) > cell.height / 2 + slack) return false;
  if (!cell.outline) return true;
  const [context, outline] = [
    new OffscreenCanvas(1, 1).getContext("2d"),
    new Path2D(`M${cell.outline}z`),
  ];
  context.lineWidth = 2 * slack;
  return (
    context.isPointInPath(outline, point.x, point.y) ||
    context.isPointInStroke(outline, point.x, point.y)
  );
}

/** Of the cells that hold the point, the nearest that is seen, or else the nearest lost one. */
function cellAt({ cells }, point) {
  const isLost = (cell) => cell.state === "lost";
  return cells
    .filter((cell) => holds(cell, point))
    .sort((a, b) => isLost(a) - isLost(b) || distance(a, point) - distance(b, point))[0];
}

/** Act on a point of the frame that had these positions. */
export function clickAt(positions, point) {
  const inside = camera.inside(point);
  if (distance(inside, point) > 1 || positions.run !== state.runId) return;
  cursor.point = inside;
  redraw();
  if (state.tool === "diameter") return;
  const cell = cellAt(positions, point);
  if (state.tool === "correct") correct(positions, inside, cell);
  else if (cell) select(cell.cell);
  else follow(positions, inside);
}

function onDown(event) {
  if (event.button !== 0 || !state.view) return;
  const at = onCanvas(event);
  pointers.set(event.pointerId, at);
  // The frame that was aimed at is gone by the release.
  const { positions } = state.view;
  aim = pointers.size === 1 ? { at, positions, point: camera.toFrame(at) } : null;
  cursor.visible = false;
  $("canvas").setPointerCapture(event.pointerId);
}

function onMove(event) {
  const [from, to] = [pointers.get(event.pointerId), onCanvas(event)];
  if (!from || (aim && distance(aim.at, to) < DRAG)) return;
  aim = null;
  const other = [...pointers.values()].find((each) => each !== from);
  pointers.set(event.pointerId, to);
  camera.pan((to.x - from.x) / pointers.size, (to.y - from.y) / pointers.size);
  if (other) {
    const between = { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 };
    camera.zoomBy(distance(to, other) / Math.max(distance(from, other), 1), between);
  }
  redraw();
}

function onWheel(event) {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 400), onCanvas(event));
}

/** A double click's second half may land on whatever its first half has uncovered. */
function notePress(event) {
  const press = {
    x: event.x,
    y: event.y,
    time: event.timeStamp,
    on: event.target.closest("button, input"),
  };
  const isNear = lastPress && distance(press, lastPress) < REPEAT.pixels;
  const isRepeat = isNear && press.time - lastPress.time < REPEAT.milliseconds;
  isStray = isRepeat && (!press.on || press.on !== lastPress.on);
  lastPress = press;
}

function ignoreStray(event) {
  if (!isStray || !event.detail) return; // a key's click has no detail
  event.preventDefault();
  event.stopPropagation();
}

export function startPointer() {
  const canvas = $("canvas");
  canvas.onpointerdown = onDown;
  canvas.onpointermove = onMove;
  canvas.onpointerup = canvas.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
  canvas.onclick = ({ detail }) => aim && detail < 2 && clickAt(aim.positions, aim.point);
  canvas.addEventListener("wheel", onWheel, { passive: false });
  document.addEventListener("pointerdown", notePress, { capture: true });
  document.addEventListener("click", ignoreStray, { capture: true });
}
