// Small charts, drawn to the size of their element.

import { svg } from "./dom.js";

/** A function that maps one range onto another. */
export const linear =
  ([low, high], [from, to]) =>
  (value) =>
    from + ((value - low) / (high - low || 1)) * (to - from);

/** The least and the greatest of the values that are not null. */
export function extent(values) {
  const known = values.filter((value) => value !== null);
  return [Math.min(...known), Math.max(...known)];
}

/** The largest of 1, 2, 5, 10, 20... that is at most `limit`. */
export function roundBelow(limit) {
  const decade = 10 ** Math.floor(Math.log10(limit));
  return decade * ([5, 2].find((digit) => digit * decade <= limit) ?? 1);
}

export const line = (points) =>
  `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;

/** Curves have a value or null at each of `xs`. The first is filled; ticks stand on the floor. */
export function drawCurves(chart, xs, curves, range, ticks = []) {
  const { height } = chart.getBoundingClientRect();
  const y = linear(range, [height - 1, 2]);
  const [main, ...others] = curves.map((values) =>
    values.flatMap((value, index) => (value === null ? [] : [[xs[index], y(value)]])),
  );
  chart.replaceChildren(
    svg("path", { class: "area", d: `${line(main)}V${height}H${main[0][0]}z` }),
    ...others.map((points, index) =>
      svg("path", { class: `curve lesser-${index}`, d: points.length ? line(points) : "" }),
    ),
    svg("path", { class: "curve", d: line(main) }),
    svg("path", { class: "update", d: ticks.map((x) => `M${x} ${height}v-6`).join("") }),
  );
}

export function drawTrend(chart, values) {
  if (values.length < 2) return chart.replaceChildren();
  const x = linear([0, values.length - 1], [0, chart.getBoundingClientRect().width]);
  drawCurves(chart, [...values.keys()].map(x), [values], [0, Math.max(...values)]);
}

export function drawHistogram(chart, bins, range, levels) {
  const { width, height } = chart.getBoundingClientRect();
  const [left, right] = levels.map(linear(range, [0, width])).sort((a, b) => a - b);
  const y = linear([0, Math.sqrt(Math.max(...bins))], [height, 4]);
  const steps = bins.map((bin) => `V${y(Math.sqrt(bin))}h${width / bins.length}`);
  chart.replaceChildren(
    svg("rect", { class: "window", x: left, width: right - left, height }),
    svg("path", { d: `M0 ${height}${steps.join("")}V${height}z` }),
  );
}
