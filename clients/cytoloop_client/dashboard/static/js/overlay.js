// Draw the cells over the image. A crowd gets straight hairlines, which browsers draw several
// times faster than curves or wide lines.

import { cellName, shorten } from "./format.js";
import { isFollowed } from "./store.js";

// The dark theme's state colours, from theme.css.
const STYLES = {
  tracking: { colour: "#56b4e9", dash: [] },
  uncertain: { colour: "#f0e442", dash: [6, 4] },
  lost: { colour: "#ff7a45", dash: [2, 4] },
};
const SHADE = "#06080b";
const FONT = 'Inter, "Segoe UI", system-ui, sans-serif';
const FADES = [0.95, 0.6, 0.3]; // the opacity of a trail's thirds, newest first
const CROWD = 150; // more cells than this in sight get thin lines and no numbers
const CROWD_STEP = 3; // screen pixels between the corners of an outline in a crowd
const MAX_LABEL = 28; // characters

export function drawOverlay(context, camera, { view, selected, layers }) {
  const boxes = boxesInSight(camera, view);
  const crowded = boxes.length > CROWD;
  const chosen = boxes.find(({ cell }) => cell.cell === selected);
  for (const [state, style] of Object.entries(STYLES)) {
    const group = boxes.filter((box) => box.cell.state === state);
    if (layers.trails) drawTrails(context, camera, group, style.colour, crowded);
    if (layers.outlines) drawOutlines(context, camera, group, style, crowded);
  }
  if (chosen && layers.trails) drawTrails(context, camera, [chosen], "#fff", false);
  if (chosen) drawBrackets(context, chosen);
  if (!layers.labels) return;
  if (!crowded)
    drawNumbers(
      context,
      boxes.filter((box) => !box.cell.label && box !== chosen),
    );
  const named = boxes.filter((box) => box.cell.label && box !== chosen).slice(0, CROWD);
  for (const box of named) drawTag(context, box, STYLES[box.cell.state].colour, 3);
  if (chosen) drawTag(context, chosen, "#fff", 9);
}

function boxesInSight(camera, { positions, trails }) {
  const { origin, scale, screen } = camera;
  return positions.cells
    .map((cell, index) => {
      const width = Math.max(cell.width * scale, 4);
      const height = Math.max(cell.height * scale, 4);
      const left = origin.x + cell.x * scale - width / 2;
      const top = origin.y + cell.y * scale - height / 2;
      return { cell, left, top, width, height, trail: trails[index] ?? [] };
    })
    .filter(
      ({ left, top, width, height }) =>
        left < screen.width && top < screen.height && left + width > 0 && top + height > 0,
    );
}

function stroke(context, path, colour, width) {
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke(path);
}

/** A dark edge keeps a line visible on a bright image. */
function strokeEdged(context, path, colour, width) {
  stroke(context, path, `${SHADE}80`, width + 2);
  stroke(context, path, colour, width);
}

function traceOutline(path, { origin, scale }, outline, leastStep) {
  let [penX, penY] = [origin.x + outline[0][0] * scale, origin.y + outline[0][1] * scale];
  const start = [penX, penY];
  path.moveTo(penX, penY);
  for (const corner of outline) {
    const [x, y] = [origin.x + corner[0] * scale, origin.y + corner[1] * scale];
    if (Math.abs(x - penX) + Math.abs(y - penY) < leastStep) continue;
    path.lineTo((penX = x), (penY = y));
  }
  path.lineTo(...start); // closePath takes time in proportion to the whole path
}

/** A cell without an outline, such as a lost one, gets its box. */
function drawOutlines(context, { origin, scale }, boxes, { colour, dash }, crowded) {
  const path = new Path2D();
  for (const { cell, left, top, width, height } of boxes) {
    const leastStep = crowded ? Math.min(CROWD_STEP, width / 3, height / 3) : 0;
    if (cell.outline) traceOutline(path, { origin, scale }, cell.outline, leastStep);
    else path.roundRect(left, top, width, height, crowded ? 0 : 4);
  }
  context.lineJoin = "round";
  context.setLineDash(crowded ? dash.map((length) => length / 2) : dash);
  if (crowded) stroke(context, path, colour, 1 / devicePixelRatio);
  else strokeEdged(context, path, colour, 1.5);
  context.setLineDash([]);
}

/** Join the midpoints of a trail's steps with curves, which hides the jitter of a slow cell. */
function traceTrail(paths, { origin, scale }, { cell, trail }, straight) {
  let [x, y] = [origin.x + cell.x * scale, origin.y + cell.y * scale];
  let [penX, penY, path] = [x, y, null];
  for (let index = 0; index < trail.length; index += 2) {
    if (trail[index] === null) continue;
    const part = paths[Math.floor((paths.length * index) / trail.length)];
    if (part !== path) part.moveTo(penX, penY);
    const [nextX, nextY] = [origin.x + trail[index] * scale, origin.y + trail[index + 1] * scale];
    [penX, penY, path] = [(x + nextX) / 2, (y + nextY) / 2, part];
    if (straight) path.lineTo(penX, penY);
    else path.quadraticCurveTo(x, y, penX, penY);
    [x, y] = [nextX, nextY];
  }
  path?.lineTo(x, y);
}

function drawTrails(context, camera, boxes, colour, crowded) {
  const { origin, scale, frame } = camera;
  const paths = FADES.map(() => new Path2D());
  for (const box of boxes) traceTrail(paths, { origin, scale }, box, crowded);
  context.save();
  context.beginPath();
  context.rect(...[origin.x, origin.y, frame.width * scale, frame.height * scale].map(Math.round));
  context.clip();
  context.lineJoin = "round";
  paths.forEach((path, index) => {
    context.globalAlpha = FADES[index];
    if (crowded) stroke(context, path, colour, 1 / devicePixelRatio);
    else strokeEdged(context, path, colour, 1.75);
  });
  context.restore();
}

function drawBrackets(context, { left, top, width, height }) {
  const gap = 4;
  const arm = Math.min(14, gap + Math.min(width, height) / 4);
  const path = new Path2D();
  for (const [x, inwardX] of [
    [left - gap, arm],
    [left + width + gap, -arm],
  ]) {
    for (const [y, inwardY] of [
      [top - gap, arm],
      [top + height + gap, -arm],
    ]) {
      path.moveTo(x + inwardX, y);
      path.arcTo(x, y, x, y + inwardY, 5);
      path.lineTo(x, y + inwardY);
    }
  }
  strokeEdged(context, path, "#fff", 2);
}

function drawNumbers(context, boxes) {
  Object.assign(context, { font: `600 10.5px ${FONT}`, strokeStyle: `${SHADE}a0`, lineWidth: 3 });
  context.textAlign = "center";
  for (const { cell, left, top, width } of boxes) {
    const [peak] = cell.outline?.reduce((a, b) => (b[1] < a[1] ? b : a)) ?? [cell.x];
    const x = left + width * (0.5 + (peak - cell.x) / cell.width);
    context.fillStyle = STYLES[cell.state].colour;
    context.strokeText(cell.cell, x, top - 4);
    context.fillText(cell.cell, x, top - 4);
  }
  context.textAlign = "start";
}

function drawTag(context, { cell, left, top, width, height }, colour, gap) {
  const text = shorten(cellName(cell), MAX_LABEL) + (isFollowed(cell) ? " · stage" : "");
  context.font = `600 11.5px ${FONT}`;
  const length = context.measureText(text).width + 12;
  const x = Math.max(left + (width - length) / 2, 0);
  const y = top - gap >= 18 ? top - gap - 18 : top + height + gap;
  context.fillStyle = colour;
  context.beginPath();
  context.roundRect(x, y, length, 18, 4);
  context.fill();
  context.fillStyle = SHADE;
  context.fillText(text, x + 6, y + 13);
}

export function drawCircle(context, { x, y }, diameter) {
  const path = new Path2D();
  path.arc(x, y, diameter / 2, 0, 2 * Math.PI);
  strokeEdged(context, path, "#fff", 2);
}

export function drawCursor(context, { x, y }) {
  const path = new Path2D(`M${x - 14} ${y}h10m8 0h10M${x} ${y - 14}v10m0 8v10`);
  strokeEdged(context, path, "#fff", 2);
}
