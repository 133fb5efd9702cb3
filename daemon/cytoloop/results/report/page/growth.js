// The number of cells over time: a curve for each stream, with the current one on top.

function drawGrowth(current, chooseStream) {
  const figure = $("growth");
  const [left, right, top, bottom] = [44, figure.clientWidth - 12, 8, figure.clientHeight - 40];
  const highest = 1.05 * Math.max(1, most(run.streams.map((stream) => most(stream.growth.counts))));
  const time = timeAxis(left, right);
  const y = (count) => bottom - ((bottom - top) * count) / highest;

  const level = (count) => [
    svg("path", { class: "grid", d: `M${left},${y(count)}H${right}` }),
    svg("text", { x: left - 8, y: y(count) + 4, "text-anchor": "end" }, number(count)),
  ];
  const curve = (stream) => {
    const points = stream.growth.times.map((t, i) => `${time.x(t).toFixed(1)},${y(stream.growth.counts[i]).toFixed(1)}`);
    const attributes = {
      class: stream === current ? "curve current" : "curve",
      d: points.length ? `M${points.join("L")}h0` : "",
      onclick: () => chooseStream(stream),
    };
    return svg("path", attributes, svg("title", {}, stream.name));
  };
  const others = run.streams.filter((stream) => stream !== current);
  figure.replaceChildren(...ticks(0, highest, 3, 1).flatMap(level), ...time.labels(bottom), ...[...others, current].map(curve));

  const where = others.length ? ` at each position, with ${current.name} in colour` : "";
  const doubling = current.doubling ? ` Doubling time: ${onClock(current.doubling)} ${clock.unit}.` : "";
  $("growth-note").textContent = `Cells tracked${where}.${doubling}`;
}
