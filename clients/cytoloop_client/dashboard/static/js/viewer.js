// The live image, and the captions over it.

import { Camera } from "./camera.js";
import { roundBelow } from "./charts.js";
import { $, setText } from "./dom.js";
import { cellName, count, sentence } from "./format.js";
import { drawCircle, drawCursor, drawOverlay } from "./overlay.js";
import { followerOf, mayChange, selectedCell, shownCells, state, update, watch } from "./store.js";

const SCALE_BAR = { pixels: 130, share: 0.2 }; // on the screen and of its width, at most
const ZOOM_STEP = 1.5;
const SIZES = [1400, 2800, 5600]; // of the previews on offer
const STRETCH = 1.2; // device pixels that one pixel of a binned preview may cover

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
  update({ size: sizeNeeded(Math.max(...positions.shape)) });
}

function sizeNeeded(side) {
  const coarsestStep = Math.max(STRETCH / (camera.scale * devicePixelRatio), 1);
  return SIZES.find((size) => Math.ceil(side / size) <= coarsestStep) ?? SIZES.at(-1);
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
  const longest = Math.min(SCALE_BAR.pixels, SCALE_BAR.share * camera.screen.width);
  const length = roundBelow(longest * perScreenPixel);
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
    flaw && `${sentence(flaw.replace("_", " "))}: not used`,
    untracked && `${count(untracked)} cells untracked`,
  ];
  setText($("caption"), parts.filter(Boolean).join(" · "));
  for (const item of $("legend").children) {
    const cells = shownCells().filter((cell) => cell.state === item.dataset.state);
    setText(item.firstChild, count(cells.length));
  }
}

function promptText() {
  if (!state.view) return "";
  if (state.tool === "correct") {
    const cell = selectedCell();
    return cell
      ? `Click the cell that is really ${cellName(cell)}`
      : "This track has ended: press Esc";
  }
  if (state.run.status?.diameter) {
    return state.view.positions.diameter ? "" : "Cells are looked for from the next frame";
  }
  const isIdle = !state.tool && !shownCells().length && mayChange();
  return isIdle ? "Click a cell to follow it, or use Find all" : "";
}

function showPrompt() {
  $("prompt").hidden = !promptText();
  setText($("prompt"), promptText());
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
  }).observe($("canvas"));
  startToolbar();
  watch(["view"], showFrame);
  watch(["view", "tool", "run"], showPrompt);
  watch(["runId"], () => zoomBy(0));
  watch(["selected"], () => selectedCell() && camera.screen.width && camera.reveal(selectedCell()));
  watch(["view", "selected", "tool", "diameter", "layers"], redraw);
  watch(["run"], () => followerOf(state.stream) && redraw());
}
