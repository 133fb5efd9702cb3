// The selected cell's measurements over time: a small chart for each, on one axis of frames.

import { drawCurves, extent, linear } from "./charts.js";
import { $, html, setFigure, setText, svg, syncList } from "./dom.js";
import { count, significant } from "./format.js";
import { state } from "./store.js";

const percent = (share) => [Math.round(100 * share), "%"];
const isKnown = (value) => value !== null;

/** The first of each one's `curves` is the main one. Without a `range`, it is fitted to them. */
function measuresOf({ confidence, area, mitosis, stage_z, signals, updates }) {
  const size = state.view?.positions.pixel_size;
  const toArea = (pixels) =>
    size ? [significant(pixels * size ** 2), "µm²"] : [significant(pixels), "px²"];
  return [
    { name: "Confidence", curves: [confidence], range: [0, 1], figure: percent, ticks: updates },
    { name: "Mitosis", curves: [mitosis], range: [0, 1], figure: percent },
    { name: "Area", curves: [area], range: [0, extent(area)[1]], figure: toArea },
    { name: "Sharpest at", curves: [stage_z], figure: (z) => [z.toFixed(1), "µm"] },
    ...Object.entries(signals).map(([channel, curves]) => ({
      name: Number.isInteger(Number(channel)) ? `Channel ${channel}` : channel,
      channel,
      curves,
      figure: (mean) => [significant(mean)],
    })),
  ].filter(({ curves }) => curves[0].some(isKnown));
}

const createRow = ({ name }) =>
  html(
    "div",
    {},
    html("dt", { title: name }, name),
    html("dd"),
    svg("svg", { role: "img", "aria-label": `${name} over time` }),
  );

function refreshRow(row, { curves, range, figure, ticks = [] }, frames) {
  const [, value, chart] = row.children;
  const last = curves[0].findLast(isKnown);
  const [low, high] = range ?? extent(curves.flat());
  const x = linear(extent(frames), [0, chart.getBoundingClientRect().width]);
  setFigure(value, figure(last));
  drawCurves(chart, frames.map(x), curves, [low, high], ticks.map(x));
  chart.append(svg("title", {}, `From ${figure(low).join(" ")} to ${figure(high).join(" ")}`));
}

export function drawMeasures(curves) {
  const frames = curves?.frames ?? [];
  const measures = frames.length ? measuresOf(curves) : [];
  const refresh = (row, measure) => refreshRow(row, measure, frames);
  syncList($("measures"), measures, ({ name, channel }) => [name, channel], createRow, refresh);
  setText(
    $("measured-frames"),
    frames.length ? `frame ${[...new Set(extent(frames))].map(count).join(" to ")}` : "",
  );
}
