// Curves over time: the number of cells, and their signals by condition and by family.

const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a6bd1", "#8c8c3a"];
const DASHES = [null, "7 5", "1 5"];

run.conditions.forEach((condition, index) => {
  condition.stroke = {
    stroke: PALETTE[index % PALETTE.length],
    "stroke-dasharray": DASHES[Math.floor(index / PALETTE.length) % DASHES.length],
  };
  for (const stream of run.streams) if (stream.condition === condition.name) stream.condition = condition;
});

const swatch = ({ stroke }) => svg("svg", { class: "swatch", viewBox: "0 0 22 8" }, svg("path", { d: "M2,4H20", ...stroke }));

// A curve has `points` of [time, value, margin?], a `title`, and its path's `attributes`.
// The view fits the values, and the intervals apart from unusually wide ones.
function drawCurves(figure, curves, { span = run.span, label = "Time", counts = false, empty = "No values." }) {
  const points = curves.flatMap((curve) => curve.points);
  if (!points.length) {
    return figure.replaceChildren(svg("text", { x: "50%", y: "45%", "text-anchor": "middle" }, empty));
  }
  const [lowest, highest] = [least, most].map((end) => end(points.map(([, value]) => value)));
  const usualMargin = Float64Array.from(points, ([, , margin]) => margin ?? 0).sort()[points.length >> 1];
  const room = Math.max((highest - lowest) / 2, 1.2 * usualMargin) || Math.abs(highest) / 2 || 0.5;
  const reach = (sign) => points.map(([, value, margin]) => value + sign * (margin ?? 0));
  const low = counts ? 0 : Math.max(least(reach(-1)), lowest - room) - room / 10;
  const high = Math.max(Math.min(most(reach(1)), highest + room) + room / 10, counts ? 1 : -Infinity);
  const [left, right, top, bottom] = [52, figure.clientWidth - 12, 8, figure.clientHeight - 40];
  const time = timeAxis(left, right, span, label);
  const y = (value) => bottom - (bottom - top) * Math.min(Math.max((value - low) / (high - low), 0), 1);
  const line = (pairs) => pairs.map(([t, value]) => `${time.x(t).toFixed(1)},${y(value).toFixed(1)}`).join("L");

  const level = (value) => [
    svg("path", { class: "grid", d: `M${left},${y(value)}H${right}` }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, number(value)),
  ];
  const band = ({ points, attributes }) => {
    const known = points.filter(([, , margin]) => margin > 0);
    const edge = (sign) => known.map(([t, value, margin]) => [t, value + sign * margin]);
    const d = `M${line([...edge(1), ...edge(-1).reverse()])}Z`;
    return known.length ? svg("path", { class: "band", d, style: `fill: ${attributes.stroke}` }) : [];
  };
  const path = ({ points, attributes, title }) =>
    points.length ? svg("path", { class: "curve", d: `M${line(points)}h0`, ...attributes }, svg("title", {}, title)) : [];
  figure.replaceChildren(
    ...ticks(low, high, 3, counts ? 1 : 0).flatMap(level),
    ...time.labels(bottom),
    ...(span[0] < 0 ? [svg("path", { class: "zero", d: `M${time.x(0)},${top}V${bottom}` })] : []),
    ...curves.flatMap(band),
    ...curves.flatMap(path),
  );
}

function drawLegend(place, conditions, count) {
  const entry = (condition) => html("li", {}, swatch(condition), condition.name, html("small", {}, count(condition)));
  place.replaceChildren(...(run.conditions.length > 1 ? conditions.map(entry) : []));
}

const conditionCurve = (condition, points) => ({ points, title: condition.name, attributes: condition.stroke });

function drawGrowth(current, chooseStream) {
  const repeated = run.conditions.filter(({ figures }) => figures.positions > 1);
  const streamCurve = (stream) => ({
    points: stream.growth.times.map((time, index) => [time, stream.growth.counts[index]]),
    title: stream.name,
    attributes: {
      ...stream.condition.stroke,
      class: repeated.includes(stream.condition) ? `curve single${stream === current ? " current" : ""}` : "curve",
      onclick: () => chooseStream(stream),
    },
  });
  const means = repeated.map((condition) => conditionCurve(condition, condition.growth));
  drawCurves($("growth"), [...run.streams.map(streamCurve), ...means], { counts: true });
  drawLegend($("growth-legend"), run.conditions, ({ figures }) => `n = ${figures.positions}`);
  const bands = repeated.length ? ": each position, and their mean with its 95% interval" : "";
  $("growth-note").textContent = `Cells tracked${bands}.`;
}

function drawSignals(measure) {
  const measured = run.conditions.filter(({ signals }) => signals[measure]);
  for (const [id, when] of [["signal-time", "time"], ["signal-division", "division"]]) {
    const curves = measured.map((condition) => conditionCurve(condition, condition.signals[measure][when]));
    const reach = most(curves.flatMap(({ points }) => points.map(([time]) => Math.abs(time))));
    drawCurves($(id), curves, when === "time" ? {} : { span: [-reach, reach], label: "Time from division", empty: "No divisions." });
    drawLegend($(`${id}-legend`), measured, ({ signals }) => {
      const count = most([0, ...signals[measure][when].map((point) => point[3])]);
      return `up to ${counted(count, signals[measure].across)}`;
    });
  }
}

// A stream's values are stored cell after cell, as steps from the last one known.
function cellSeries(stream, measure) {
  const { lengths, times, unit, values } = stream.series;
  let [place, time, value] = [0, 0, 0];
  return lengths.map((length) => {
    const points = [];
    for (const end = place + length; place < end; place++) {
      time += times[place];
      const step = values[measure]?.steps[place] ?? null;
      if (step !== null) points.push([time * unit, (value += step) * values[measure].unit]);
    }
    return points;
  });
}

function drawFamilySignal(stream, chosen, measure, chooseCell) {
  const family = (chosen ?? familiesToDraw(stream, null).founders[0])?.family;
  const series = cellSeries(stream, measure);
  const cells = stream.cells.filter((cell) => cell.family === family);
  const curve = (cell, index) => ({
    points: [...(cell.mother ? series[cell.mother.index].slice(-1) : []), ...series[cell.index]],
    title: cellName(cell),
    attributes: {
      class: cell === chosen ? "curve" : "curve thin",
      stroke: cell === chosen ? "currentColor" : PALETTE[index % PALETTE.length],
      onclick: () => chooseCell(cell),
    },
  });
  drawCurves($("signal-family"), cells.map(curve), {});
  const thinned = stream.series.stride > 1 ? ` One point in ${stream.series.stride}.` : "";
  $("family-note").textContent = cells.length ? `${run.measures[measure]}, in the family of cell ${family}: a line for each cell.${thinned}` : "";
}
