// The stage: which cell it follows, how that is going, and its path over the sample.

import { extent, line, roundBelow } from "./charts.js";
import { $, setFigure, setText, svg } from "./dom.js";
import { NONE, count, length, sentence, shorten } from "./format.js";
import { followerOf, isAway, select, shownCells, state, watch } from "./store.js";
import { stageCondition } from "./trouble.js";

const NO_FOLLOWER = { word: "not following", tone: "", text: "" };
const MARGIN = 8; // screen pixels around the path
const SCALE_BAR = 50; // screen pixels, at most
const LEAST_FIELD = 10; // micrometres, for frames without a pixel size

const followedCell = (follower) =>
  shownCells().find(({ label }) => label && label === follower?.label);

/** The disc is as wide as the frame's shorter side, however the camera is turned. */
function drawPath(chart, points, field) {
  const { width, height } = chart.getBoundingClientRect();
  const [xs, ys] = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
  const fit = ([low, high], room) => (room - 2 * MARGIN) / (high - low + field);
  const scale = Math.min(fit(xs, width), fit(ys, height - MARGIN));
  const along = (value, [low, high], room) => room / 2 + (value - (low + high) / 2) * scale;
  const placed = points.map(([x, y]) => [along(x, xs, width), along(y, ys, height - MARGIN)]);
  const circle = (kind, [cx, cy], r) => svg("circle", { class: kind, cx, cy, r });
  const bar = roundBelow(SCALE_BAR / scale);
  chart.replaceChildren(
    circle("field", placed.at(-1), (field * scale) / 2),
    svg("path", { class: "curve", d: line(placed) }),
    circle("start", placed[0], 2.5),
    circle("now", placed.at(-1), 3.5),
    svg("path", { class: "bar", d: `M6 ${height - 8}h${bar * scale}` }),
    svg("text", { x: 10 + bar * scale, y: height - 5 }, `${count(bar)} µm`),
  );
}

function showPlace(follower) {
  const { stage_path: points = [], stage_distance, positions } = state.view ?? {};
  $("stage-place").hidden = points.length < (follower ? 1 : 2);
  if ($("stage-place").hidden) return;
  const { shape, pixel_size, slices } = positions;
  const [low, high] = extent(slices);
  const focus = slices.length ? (low + high) / 2 : (follower?.stage_z ?? null);
  const sharpest = followedCell(follower)?.stage_z ?? null;
  const height = (z) => (z === null ? NONE : [z.toFixed(1), "µm"]);
  setFigure($("stage-xy"), [
    points
      .at(-1)
      .map((value) => value.toFixed(0))
      .join(", "),
    "µm",
  ]);
  setFigure($("stage-distance"), length(stage_distance));
  setFigure($("stage-focus"), height(focus));
  setFigure($("stage-sharpest"), height(sharpest));
  $("stage-sharpest").parentNode.hidden = sharpest === null;
  drawPath($("stage-path"), points, Math.min(...shape) * pixel_size || LEAST_FIELD);
}

function show() {
  const follower = followerOf(state.stream);
  const known = follower ? stageCondition(follower) : NO_FOLLOWER;
  const { word, tone, text } = isAway() ? { word: "unknown", tone: "", text: "" } : known;
  $("stage").hidden = state.stream === null;
  $("stage-pill").hidden = !follower || isAway();
  setText($("stage-pill"), `Stage ${word}`);
  setText($("stage-state"), sentence(word));
  setText($("stage-reason"), sentence(text));
  $("stage-pill").dataset.state =
    $("stage-state").dataset.state =
    $("stage-reason").dataset.state =
      tone;
  $("stage-cell").hidden = !follower?.label;
  $("stage-cell").disabled = !followedCell(follower);
  setText($("stage-cell"), shorten(follower?.label ?? "", 22));
  showPlace(follower);
}

export function startStage() {
  $("stage-cell").onclick = () => select(followedCell(followerOf(state.stream)).cell);
  watch(["run", "offline", "view", "stream"], show);
}
