// The live image, and the captions over it.

import { Camera } from "./camera.js";
import { $, setText } from "./dom.js";
import { cellName, count, sentence } from "./format.js";
import { drawCircle, drawCursor, drawOverlay } from "./overlay.js";
import { mayChange, selectedCell, shownCells, state, update, watch } from "./store.js";

const SCALE_BAR = 130; // screen pixels, at most
const ZOOM_STEP = 1.5;

export const camera = new Camera();

/** The frame's point under the keyboard's cursor and the diameter's circle. */
export const cursor = { point: null, visible: false };

let requested = false;

export function redraw() {
  if (!requested) requestAnimationFrame(draw);
  requested = true;
}

export const cursorPoint = () => camera.inside(cursor.point ?? camera.toFrame(camera.middle));

function draw() {
  requested = false;
  const context = blankCanvas();
  if (!state.view || !camera.screen.width) return;
  const { image, step, positions } = state.view;
  camera.pan(0, 0);
  const { scale } = camera;
  const corner = camera.toScreen({ x: -0.5, y: -0.5 });
  context.imageSmoothingEnabled = scale * step < 6;
  context.drawImage(
    image,
    corner.x,
    corner.y,
    image.width * step * scale,
    image.height * step * scale,
  );
  drawOverlay(context, camera, state);
  const at = camera.toScreen(cursorPoint());
  if (state.tool === "diameter") drawCircle(context, at, state.diameter * scale);
  else if (cursor.visible) drawCursor(context, at);
  showScale(positions.pixel_size);
  update({ detailed: camera.zoom > 1 && (state.detailed || scale * step > 1.5) });
}

function blankCanvas() {
  const canvas = $("canvas");
  const width = Math.round(camera.screen.width * devicePixelRatio);
  const height = Math.round(camera.screen.height * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

function showScale(pixelSize) {
  const perScreenPixel = (pixelSize || 1) / camera.scale;
  const longest = SCALE_BAR * perScreenPixel;
  const decade = 10 ** Math.floor(Math.log10(longest));
  const length = decade * ([5, 2].find((digit) => digit * decade <= longest) ?? 1);
  $("scale-bar").style.width = `${length / perScreenPixel}px`;
  setText($("scale-length"), `${count(length)} ${pixelSize ? "µm" : "px"}`);
  setText($("zoom-fit"), camera.zoom > 1 ? `${Math.round(100 * camera.scale)}%` : "Fit");
}

function showFrame() {
  for (const id of ["caption", "scale", "legend"]) $(id).hidden = !state.view;
  if (!state.view) return;
  const { stream, frame, shape, flaw, untracked } = state.view.positions;
  camera.frame = { height: shape[0], width: shape[1] };
  const parts = [
    stream !== "default" && stream,
    `Frame ${count(frame)}`,
    flaw && `${sentence(flaw)}: not used`,
    untracked && `${count(untracked)} cells untracked`,
  ];
  setText($("caption"), parts.filter(Boolean).join(" · "));
  for (const item of $("legend").children) {
    const cells = shownCells().filter((cell) => cell.state === item.dataset.state);
    setText(item.firstChild, count(cells.length));
  }
}

function showPrompt() {
  const cell = selectedCell();
  let text = "";
  if (state.tool === "correct" && cell) text = `Click the cell that is really ${cellName(cell)}`;
  else if (state.view && !state.tool && !shownCells().length && mayChange()) {
    text = "Click a cell to follow it, or use Find all";
  }
  $("prompt").hidden = !text;
  setText($("prompt"), text);
}

export function zoomBy(factor, at) {
  camera.zoomBy(factor, at);
  redraw();
}

function startToolbar() {
  const focus = () => (selectedCell() ? camera.toScreen(selectedCell()) : camera.middle);
  $("zoom-in").onclick = () => zoomBy(ZOOM_STEP, focus());
  $("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP, focus());
  $("zoom-fit").onclick = () => zoomBy(0);
  for (const button of document.querySelectorAll("[data-layer]")) {
    const { layer } = button.dataset;
    button.onclick = () => {
      update({ layers: { ...state.layers, [layer]: !state.layers[layer] } });
      button.setAttribute("aria-pressed", state.layers[layer]);
    };
  }
}

export function startViewer() {
  new ResizeObserver(([{ contentRect }]) => {
    camera.screen = { width: contentRect.width, height: contentRect.height };
    redraw();
  }).observe($("viewer"));
  startToolbar();
  watch(["view"], showFrame);
  watch(["view", "tool", "run"], showPrompt);
  watch(["selected"], () => selectedCell() && camera.screen.width && camera.reveal(selectedCell()));
  watch(["view", "selected", "tool", "diameter", "layers"], redraw);
}
