// Fills the page, and keeps its parts on the same stream and cell.

const several = run.streams.length > 1;
const allCells = run.streams.flatMap((stream) => stream.cells);
const chosen = { stream: run.streams[0], cell: null };

function figures(cells) {
  const lifetimes = cells.map((cell) => cell.end - cell.start || Number.EPSILON);
  return {
    divisions: cells.filter((cell) => cell.fate === "divided").length,
    speed: median(cells.map((cell) => cell.speed)),
    cycle: median(cells.map((cell) => cell.cycle_time)),
    sure: sum(cells.map((cell, i) => cell.sure * lifetimes[i])) / sum(lifetimes),
  };
}

function drawSummary() {
  const { divisions, speed, cycle, sure } = figures(allCells);
  const cycles = allCells.filter((cell) => cell.cycle_time !== null).length;
  const count = (index) => number(sum(run.streams.map((stream) => stream.growth.counts.at(index) ?? 0)));
  const tile = (title, value, unit = "") =>
    html("div", {}, html("dt", {}, title), html("dd", {}, value, unit && value !== "–" ? [" ", html("small", {}, unit)] : []));
  $("tiles").append(
    tile("Cells at the end", count(-1), `from ${count(0)}`),
    tile("Divisions", number(divisions)),
    tile("Median speed", number(speed), speedUnit),
    tile("Median cycle time", onClock(cycle), `${clock.unit} (n = ${number(cycles)})`),
    tile("Tracked without doubt", percent(sure)),
  );
  const facts = [
    several && counted(run.streams.length, "position"),
    counted(most(run.streams.map((stream) => stream.frames)), "frame"),
    run.timeUnit === "frame" ? "no time stamps" : `${onClock(lastTime - firstTime)} ${clock.unit}`,
    counted(allCells.length, "track"),
    run.lengthUnit === "px" && "no pixel size",
  ];
  $("extent").textContent = allCells.length ? facts.filter(Boolean).join(" · ") : "No cells were tracked.";
}

function lastHolders(stream) {
  const labelled = stream.cells.filter((cell) => cell.label).sort((a, b) => a.end - b.end);
  const holders = [...new Map(labelled.map((cell) => [cell.label, cell])).values()];
  return holders.sort((a, b) => NATURAL.compare(a.label, b.label));
}

const field = (title, name, show) => ({ title, value: (row) => row[name], show });
const words = (title, value, show) => ({ title, value, show, text: true });
const id = (cell) => (cell ? `${cell}` : "–");
const LABEL = words("Label", (cell) => cell.label);
const FATE = words("Fate", (cell) => cell.fate, (fate) => html("span", { class: `fate ${fate}` }, fate));
const UNTIL = field(`Until (${clock.unit})`, "end", onClock);
const SURE = field("Sure", "sure", percent);
const cellRows = { choose: (cell) => choose(cell.stream, cell), isCurrent: (cell) => cell === chosen.cell };

const tables = {
  marked: new Table(
    $("marked"),
    [LABEL, ...(several ? [words("Position", (cell) => cell.stream.name)] : []), field("Cell", "cell", id), UNTIL, SURE, FATE],
    cellRows,
  ),
  streams: new Table(
    $("streams"),
    [
      words("Position", (row) => row.stream.name),
      field("Cells at first", "first"),
      field("At the end", "last"),
      field("Divisions", "divisions"),
      field(`Doubling (${clock.unit})`, "doubling", onClock),
      field(`Cycle time (${clock.unit})`, "cycle", onClock),
      field(`Speed (${speedUnit})`, "speed"),
      SURE,
      field("Doubts", "doubts"),
    ],
    { choose: (row) => choose(row.stream, null), isCurrent: (row) => row.stream === chosen.stream },
  ),
  doubts: new Table(
    $("doubts"),
    [
      field("Frame", "frame", String),
      ...(run.timeUnit === "frame" ? [] : [field(`Time (${clock.unit})`, "time", onClock)]),
      words("Where", (doubt) => (doubt.cell ? cellName(doubt.cell) : "whole field")),
      words("What happened", (doubt) => doubt.text),
    ],
    {
      choose: (doubt) => choose(chosen.stream, doubt.cell),
      isCurrent: (doubt) => Boolean(doubt.cell) && doubt.cell === chosen.cell,
      empty: "None.",
    },
  ),
  cells: new Table(
    $("cells"),
    [
      field("Cell", "cell", String),
      LABEL,
      field("Mother", "parent", id),
      field(`From (${clock.unit})`, "start", onClock),
      UNTIL,
      field(`Speed (${speedUnit})`, "speed"),
      field(`Distance (${run.lengthUnit})`, "distance"),
      field("Straightness", "straightness", fixed),
      field(`Cycle time (${cycleUnit})`, "cycle_time"),
      SURE,
      FATE,
    ],
    { ...cellRows, empty: "No cells." },
  ),
};

function listCells() {
  const query = $("search").value.trim().toLowerCase();
  const matches = (cell) => `${cell.cell}` === query || `${cell.label ?? ""} ${cell.fate}`.toLowerCase().includes(query);
  const family = (cell) => !chosen.cell || cell.family === chosen.cell.family;
  tables.cells.setRows(chosen.stream.cells.filter(query ? matches : family));
}

function listDoubts({ doubts, doubtCount, byId }) {
  tables.doubts.setRows(doubts.map(([frame, time, cell, text]) => ({ frame, time, text, cell: byId.get(cell) ?? null })));
  const shown = doubts.length < doubtCount ? `The gravest ${doubts.length} of ${number(doubtCount)}. ` : "";
  $("doubts-note").textContent = `${shown}Worth a look in the movie: marked cells first, then the whole field, then other cells.`;
}

function drawFigures() {
  drawGrowth(chosen.stream, (stream) => choose(stream, null));
  drawTrajectories(chosen.stream, chosen.cell);
  drawLineage(chosen.stream, chosen.cell, (cell) => choose(cell.stream, cell));
}

function choose(stream, cell) {
  const before = { ...chosen };
  Object.assign(chosen, { stream, cell });
  if (stream !== before.stream || !tables.doubts.rows) listDoubts(stream);
  if (!cell || stream !== before.stream || cell.family !== before.cell?.family) listCells();
  for (const table of Object.values(tables)) table.markCurrent();
  $("stream").selectedIndex = run.streams.indexOf(stream);
  $("chosen").textContent = cell ? `Showing the family of ${cellName(cell)}.` : "Click a path, a branch or a row to single out a family.";
  $("clear").hidden = !cell;
  drawFigures();
}

drawSummary();
tables.marked.setRows(run.streams.flatMap(lastHolders).sort((a, b) => (a.fate === "present") - (b.fate === "present")));
tables.streams.setRows(
  run.streams.map((stream) => {
    const { growth, doubling, doubtCount, cells } = stream;
    return { stream, doubling, doubts: doubtCount, first: growth.counts[0] ?? 0, last: growth.counts.at(-1) ?? 0, ...figures(cells) };
  }),
);
$("marked-section").hidden = !tables.marked.rows.length;
$("streams-section").hidden = $("stream").parentElement.hidden = !several;
$("stream").append(...run.streams.map((stream) => html("option", {}, stream.name)));
choose(chosen.stream, null);

$("stream").onchange = () => choose(run.streams[$("stream").selectedIndex], null);
$("clear").onclick = () => choose(chosen.stream, null);
$("trajectories").onclick = (event) => choose(chosen.stream, cellUnder(event));
$("common-origin").onchange = window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = drawFigures;
$("search").oninput = listCells;
