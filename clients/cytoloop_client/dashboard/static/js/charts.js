// Small charts, drawn to the size of their element.

import { svg } from "./dom.js";
import { count } from "./format.js";

/** A function that maps one range onto another. */
export const linear =
  ([low, high], [from, to]) =>
  (value) =>
    from + ((value - low) / (high - low || 1)) * (to - from);

function curve(points, floor) {
  const line = `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;
  return [
    svg("path", { class: "area", d: `${line}V${floor}H${points[0][0]}z` }),
    svg("path", { class: "curve", d: line }),
  ];
}

export function drawTrend(chart, values) {
  const { width, height } = chart.getBoundingClientRect();
  if (values.length < 2) return chart.replaceChildren();
  const x = linear([0, values.length - 1], [0, width]);
  const y = linear([0, Math.max(...values)], [height, 2]);
  chart.replaceChildren(
    ...curve(
      values.map((value, index) => [x(index), y(value)]),
      height,
    ),
  );
}

export function drawHistogram(chart, bins, extent, levels) {
  const { width, height } = chart.getBoundingClientRect();
  const [left, right] = levels.map(linear(extent, [0, width])).sort((a, b) => a - b);
  const y = linear([0, Math.sqrt(Math.max(...bins))], [height, 4]);
  const steps = bins.map((bin) => `V${y(Math.sqrt(bin))}h${width / bins.length}`);
  chart.replaceChildren(
    svg("rect", { class: "window", x: left, width: right - left, height }),
    svg("path", { d: `M0 ${height}${steps.join("")}V${height}z` }),
  );
}

/** Samples are [frame, confidence, whether the model was updated]. */
export function drawConfidence(chart, samples) {
  const { width, height } = chart.getBoundingClientRect();
  const [left, floor] = [22, height - 25];
  const frames = samples.map(([frame]) => frame);
  const span = [Math.min(...frames), Math.max(...frames)];
  const x = linear(span, [left, width - 1]);
  const y = linear([0, 1], [floor, 5]);
  chart.replaceChildren(
    ...[0, 0.5, 1].flatMap((level) => [
      svg("path", { class: "rule", d: `M${left} ${y(level)}H${width}` }),
      svg("text", { x: left - 5, y: y(level) + 3.5, "text-anchor": "end" }, level),
    ]),
  );
  if (samples.length < 2) return;
  const ticks = samples
    .filter(([, , updated]) => updated)
    .map(([frame]) => `M${x(frame)} ${floor + 3}v7`);
  chart.append(
    ...curve(
      samples.map(([frame, confidence]) => [x(frame), y(confidence)]),
      floor,
    ),
    svg("path", { class: "update", d: ticks.join("") }),
    svg("text", { x: left, y: height - 2 }, `frame ${count(span[0])}`),
    svg("text", { x: width, y: height - 2, "text-anchor": "end" }, count(span[1])),
  );
}
