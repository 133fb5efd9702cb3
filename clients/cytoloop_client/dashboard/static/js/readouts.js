// The run's gauges, and its list of events.

import { drawTrend } from "./charts.js";
import { $, html, setFigure, setText, syncList } from "./dom.js";
import { NONE, cellName, count, duration, rounded } from "./format.js";
import { isAway, select, showStream, shownCells, state, watch } from "./store.js";

const TREND_POINTS = 120;
const TONES = { divided: "tracking", found: "tracking", died: "uncertain", lost: "lost" };

const trends = { rate: [], latency: [] };
let framesSeen = null;

function extendTrend(name, value) {
  trends[name] = [...trends[name].slice(1 - TREND_POINTS), value];
  drawTrend($(`${name}-trend`), trends[name]);
}

function showGauges() {
  if (isAway()) {
    for (const id of ["rate", "latency", "frames", "skipped"]) setFigure($(id), NONE);
    return;
  }
  const { frames, skipped, rejected, frame_rate, latency, interval, stalled } = state.run.status;
  const timeLapse = interval > 2;
  setText($("rate-title"), timeLapse ? "Frame interval" : "Frame rate");
  const rate = timeLapse ? duration(interval) : [rounded(frame_rate), "/s"];
  setFigure($("rate"), interval && !stalled ? rate : NONE);
  setFigure($("latency"), frames ? duration(latency) : NONE);
  setFigure($("frames"), [count(frames)]);
  setFigure($("skipped"), [count(skipped), rejected ? `+ ${count(rejected)} rejected` : ""]);
  if (frames && frames !== framesSeen) {
    extendTrend("rate", frame_rate);
    extendTrend("latency", latency);
  }
  framesSeen = frames;
}

function showCount() {
  const { streams = [] } = state.run?.status ?? {};
  const total = streams.reduce((sum, { cells }) => sum + cells, 0);
  const figure = [count(shownCells().length), streams.length > 1 ? `of ${count(total)}` : ""];
  setFigure($("cell-count"), state.view ? figure : NONE);
  drawTrend($("cell-count-trend"), state.view?.counts ?? []);
}

function createEntry({ stream, frame, event }) {
  const daughters = event.daughters?.map((cell) => `#${cell}`).join(", ");
  const button = html(
    "button",
    { "data-state": TONES[event.event] ?? "" },
    html("b", {}, event.event),
    html("span", {}, cellName(event), daughters ? ` → ${daughters}` : ""),
    html("small", {}, stream === "default" ? "frame " : `${stream} · `, count(frame)),
  );
  button.onclick = () => {
    if (!state.run.status.streams.some((position) => position.stream === stream)) return;
    showStream(stream);
    select(event.cell);
  };
  return html("li", {}, button);
}

function showEvents() {
  const { events, divisions, recorded } = state.run;
  // Hold the list still under the mouse, or a busy run's entries could not be clicked.
  if (!$("events").matches(":hover")) {
    const keyOf = ({ sequence, event }) => `${recorded}/${sequence}/${event.cell}/${event.event}`;
    syncList($("events"), events, keyOf, createEntry);
  }
  setText(
    $("divisions"),
    divisions ? `${count(divisions)} division${divisions > 1 ? "s" : ""}` : "",
  );
}

export function startReadouts() {
  watch(["run", "offline"], showGauges);
  watch(["view"], showCount);
  watch(["run"], showEvents);
}
