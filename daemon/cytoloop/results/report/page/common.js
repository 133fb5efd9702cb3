// The run's data, and how numbers, times and elements are made.

const $ = (id) => document.getElementById(id);
const run = JSON.parse($("run").textContent);

for (const stream of run.streams) {
  const columns = Object.entries(stream.cells);
  stream.cells = stream.cells.cell.map((_, index) => {
    const cell = { stream, index, daughters: [] };
    for (const [name, values] of columns) cell[name] = values[index];
    return cell;
  });
  stream.byId = new Map(stream.cells.map((cell) => [cell.cell, cell]));
  for (const cell of stream.cells) {
    cell.mother = cell.family === cell.cell ? null : stream.byId.get(cell.parent);
    cell.mother?.daughters.push(cell);
  }
}

const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const sum = (values) => values.reduce((a, b) => a + b, 0);

// The unit that suits the run's length, and how many of it make one of the data's.
const clock =
  run.timeUnit === "frame" ? { unit: "frames", scale: 1 }
  : run.span[1] >= 300 ? { unit: "h", scale: 1 / 60 }
  : run.span[1] >= 3 ? { unit: "min", scale: 1 }
  : { unit: "s", scale: 60 };
const speedUnit = `${run.lengthUnit}/${run.timeUnit}`;

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FINE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const orDash = (format) => (value) => (value === null || Number.isNaN(value) ? "–" : format(value));
const number = orDash((value) => (Math.abs(value) >= 100 ? WHOLE : FINE).format(value));
const fixed = orDash((value) => value.toFixed(2));
const percent = orDash((share) => `${Math.floor(1000 * share) / 10}%`);
const onClock = orDash((time) => number(time * clock.scale));
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

// An estimate with its 95% interval. A bound that the data do not set is a question mark.
function withInterval({ value, low, high }, show) {
  const bound = (end) => (end === null ? "?" : show(end));
  const known = value !== null && (low !== null || high !== null);
  return [show(value), known ? [" ", html("small", {}, `${bound(low)} to ${bound(high)}`)] : []].flat();
}

// Long names mostly differ at their ends, so the middle goes.
const shortened = (name, length) =>
  name.length > length ? `${name.slice(0, length / 2 - 2)}…${name.slice(-length / 2 - 1)}` : name;
const familyColour = (cell) => `oklch(0.66 0.14 ${(cell.family * 137.508 + 60) % 360})`;
const cellName = (cell) => `cell ${cell.cell}${cell.label ? ` (${cell.label})` : ""}`;

// Children that are strings become text, never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The largest of 1, 2, 5, 10, 20... that is at most `limit`.
function roundBelow(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * [5, 2, 1].find((factor) => factor * power <= limit * (1 + 1e-9));
}

function ticks(low, high, count, finest = 0) {
  const step = Math.max(roundBelow((high - low || 1) / count), finest);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step + 0);
}

// Lays a span of time between two x positions.
function timeAxis(left, right, [firstTime, lastTime] = run.span, label = "Time") {
  const x = (time) => left + ((right - left) * (time - firstTime)) / (lastTime - firstTime || 1);
  const marks = ticks(firstTime * clock.scale, lastTime * clock.scale, 4, clock.unit === "frames" ? 1 : 0);
  const text = (x, y, words) => svg("text", { x, y, "text-anchor": "middle" }, words);
  return {
    x,
    grid: (top, bottom) =>
      marks.map((mark) => svg("path", { class: "grid", d: `M${x(mark / clock.scale)},${top}V${bottom}` })),
    labels: (y) => [
      ...marks.map((mark) => text(x(mark / clock.scale), y + 17, number(mark))),
      text((left + right) / 2, y + 35, `${label} (${clock.unit})`),
    ],
  };
}
