// The cells' paths, a colour to a family. With a cell chosen, the view closes in on its family.

const PICK_REACH = 12; // screen pixels
let drawnPaths = [];

function cellPath(cell, fromOrigin) {
  const { unit, steps } = cell.stream.paths;
  const own = steps[cell.index];
  let [x, y] = fromOrigin ? [-own[0], -own[1]] : [0, 0];
  return Array.from({ length: own.length / 2 }, (_, i) => [(x += own[2 * i]) * unit, (y += own[2 * i + 1]) * unit]);
}

// Gives the scale and the mapping that fit some points on a canvas, without distortion.
function fitView(points, width, height, margin) {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const [left, right, top, bottom] = [least(xs), most(xs), least(ys), most(ys)];
  const fitting = Math.min((width - 2 * margin) / (right - left), (height - 2 * margin) / (bottom - top));
  const scale = Number.isFinite(fitting) ? fitting : 1;
  return { scale, place: ([x, y]) => [width / 2 + (x - (left + right) / 2) * scale, height / 2 + (y - (top + bottom) / 2) * scale] };
}

function drawTrajectories(stream, chosen) {
  const canvas = $("trajectories");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { lineJoin: "round", lineCap: "round", font: "600 12px system-ui, sans-serif" });

  const fromOrigin = $("common-origin").checked;
  const paths = stream.cells.map((cell) => ({ cell, points: cellPath(cell, fromOrigin) })).filter(({ points }) => points.length);
  const inFocus = ({ cell }) => !chosen || cell.family === chosen.family;
  const thinned = stream.paths.stride > 1 ? ` One point in ${stream.paths.stride}.` : "";
  $("trajectories-note").textContent = `Corrected for jolts and stage moves. ${stream.drift} Dots are ends.${thinned}`;
  drawnPaths = [];
  if (!paths.some(inFocus)) return;

  const view = fitView(paths.filter(inFocus).flatMap(({ points }) => points), width, height - 30, chosen ? 50 : 12);
  const rank = (path) => (path.cell === chosen ? 3 : inFocus(path) ? 1 + Boolean(path.cell.label) : 0);
  const [strong, faint] = [ink("--text"), ink("--line")];
  const thin = paths.length > 300 && !chosen;
  for (const path of paths.sort((a, b) => rank(a) - rank(b))) {
    const { cell } = path;
    const mother = !fromOrigin && cell.mother ? cellPath(cell.mother, false).slice(-1) : [];
    const points = [...mother, ...path.points].map(view.place);
    drawnPaths.push({ cell, points });
    pen.strokeStyle = pen.fillStyle = cell === chosen ? strong : inFocus(path) ? familyColour(cell) : faint;
    pen.lineWidth = [1, thin ? 0.7 : 1.5, 2.5, 2.5][rank(path)];
    strokePath(pen, points, cell.daughters.length ? 0 : pen.lineWidth + 1);
  }
  for (const { cell, points } of drawnPaths) {
    const holdsLabel = cell.label && !cell.daughters.length && inFocus({ cell });
    if (holdsLabel || cell === chosen) writeBeside(pen, shortened(cell.label ?? `${cell.cell}`, 40), points.at(-1), width);
  }
  drawScaleBar(pen, view.scale, width, height);
}

const ink = (name) => getComputedStyle(document.body).getPropertyValue(name);

function strokePath(pen, points, dot) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
  pen.beginPath();
  pen.arc(...points.at(-1), dot, 0, 2 * Math.PI);
  pen.fill();
}

function writeBeside(pen, text, [x, y], width) {
  const at = [Math.min(x + 7, width - pen.measureText(text).width - 2), Math.max(y - 6, 12)];
  Object.assign(pen, { strokeStyle: ink("--panel"), fillStyle: ink("--text"), lineWidth: 4 });
  pen.strokeText(text, ...at);
  pen.fillText(text, ...at);
}

function drawScaleBar(pen, scale, width, height) {
  const length = roundBelow(width / 4 / scale);
  pen.clearRect(0, height - 24, width, 24);
  pen.fillStyle = ink("--muted");
  pen.fillRect(0, height - 10, length * scale, 3);
  pen.fillText(`${number(length)} ${run.lengthUnit}`, length * scale + 8, height - 4);
}

function cellUnder({ offsetX, offsetY }) {
  let [nearest, best] = [null, PICK_REACH ** 2];
  for (const { cell, points } of drawnPaths) {
    points.forEach(([x, y], index) => {
      const [fromX, fromY] = points[index - 1] ?? [x, y];
      const [dx, dy] = [x - fromX, y - fromY];
      const along = Math.min(Math.max(((offsetX - fromX) * dx + (offsetY - fromY) * dy) / (dx * dx + dy * dy || 1), 0), 1);
      const squared = (fromX + along * dx - offsetX) ** 2 + (fromY + along * dy - offsetY) ** 2;
      if (squared <= best) [nearest, best] = [cell, squared];
    });
  }
  return nearest;
}
