// Fills the page, and keeps its parts on the same stream and cell.

const several = run.streams.length > 1;
const allCells = run.streams.flatMap((stream) => stream.cells);
const chosen = { stream: run.streams[0], cell: null };

function drawSummary() {
  const { first, last, divisions, deaths, medianSpeed, cycle, doubling, sure } = run.figures;
  const tile = (title, value, unit = "") =>
    html("div", {}, html("dt", {}, title), html("dd", {}, value, unit && value !== "–" ? [" ", html("small", {}, unit)] : []));
  $("tiles").append(
    tile("Cells at the end", number(last), `from ${number(first)}`),
    tile("Divisions", number(divisions), counted(deaths, "death")),
    tile("Median speed", number(medianSpeed), speedUnit),
    tile("Doubling time", onClock(doubling.value), clock.unit),
    tile("Median cycle time", onClock(cycle.value), `${clock.unit} (n = ${number(cycle.n)})`),
    tile("Tracked without doubt", percent(sure)),
  );
  const facts = [
    several && counted(run.streams.length, "position"),
    counted(most(run.streams.map((stream) => stream.frames)), "frame"),
    run.timeUnit === "frame" ? "no time stamps" : `${onClock(run.span[1] - run.span[0])} ${clock.unit}`,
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
const LABEL = words("Label", (cell) => cell.label);
const FATE = words("Fate", (cell) => cell.fate, (fate) => html("span", { class: `fate ${fate}` }, fate));
const UNTIL = field(`Until (${clock.unit})`, "end", onClock);
const SURE = field("Sure", "sure", percent);
const cellRows = { choose: (cell) => choose(cell.stream, cell), isCurrent: (cell) => cell === chosen.cell };

const figure = (title, name, show) => ({ title, value: (row) => row.figures[name], show });
const estimate = (title, name, show) => ({
  title,
  value: (row) => row.figures[name].value,
  show: (_, row) => withInterval(row.figures[name], show),
});
const FIGURES = [
  figure("Cells at first", "first"),
  figure("At the end", "last"),
  figure("Divisions", "divisions"),
  figure("Deaths", "deaths"),
  estimate(`Doubling (${clock.unit})`, "doubling", onClock),
  estimate(`Cycle time (${clock.unit})`, "cycle", onClock),
  estimate(`Speed (${speedUnit})`, "speed", number),
];
const grouped = run.conditions.length > 1 && run.conditions.some(({ name }) => !run.streams.some((s) => s.name === name));
const picture = ([frame, seen, src]) =>
  html("figure", { class: seen ? "seen" : null }, html("img", { src, alt: `Frame ${frame}` }), html("figcaption", {}, `${frame}`));

const tables = {
  marked: new Table(
    $("marked"),
    [LABEL, ...(several ? [words("Position", (cell) => cell.stream.name)] : []), field("Cell", "cell", String), UNTIL, SURE, FATE],
    cellRows,
  ),
  conditions: new Table(
    $("conditions"),
    [
      words("Condition", (row) => row.name, (name, row) => [swatch(row), name]),
      figure("Positions", "positions"),
      figure("Tracks", "cells"),
      ...FIGURES.toSpliced(6, 0, { title: "Whole cycles", value: (row) => row.figures.cycle.n }),
    ],
    { choose: (row) => choose(run.streams.find((stream) => stream.condition === row), null) },
  ),
  streams: new Table(
    $("streams"),
    [
      words("Position", (stream) => stream.name),
      ...(grouped ? [words("Condition", (stream) => stream.condition.name)] : []),
      ...FIGURES,
      figure("Sure", "sure", percent),
      field("Doubts", "doubtCount"),
    ],
    { choose: (stream) => choose(stream, null), isCurrent: (stream) => stream === chosen.stream },
  ),
  doubts: new Table(
    $("doubts"),
    [
      field("Frame", "frame", String),
      ...(run.timeUnit === "frame" ? [] : [field(`Time (${clock.unit})`, "time", onClock)]),
      words("Where", ({ cell, x, y }) => (cell ? `${cellName(cell)} at x ${x}, y ${y}` : "whole field")),
      words("What happened", (doubt) => doubt.text, (text, { pictures }) => [
        text,
        ...(pictures.length ? [html("div", { class: "pictures" }, pictures.map(picture))] : []),
      ]),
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
      { title: "Mother", value: (cell) => cell.mother?.cell ?? null, show: orDash(String) },
      field(`From (${clock.unit})`, "start", onClock),
      UNTIL,
      field(`Speed (${speedUnit})`, "speed"),
      field(`Distance (${run.lengthUnit})`, "distance"),
      field("Straightness", "straightness", fixed),
      field(`Cycle time (${clock.unit})`, "cycle_time", (time, { cycle_doubt: doubt }) => [
        ...(doubt ? [html("small", { class: "doubt" }, doubt), " "] : []),
        onClock(time),
      ]),
      SURE,
      FATE,
    ],
    { ...cellRows, empty: "No cells." },
  ),
};

// A number finds that cell; other words look in labels, fates and doubts. Both keep to the chosen family.
function listCells() {
  const query = $("search").value.trim().toLowerCase();
  const wanted = /^(?:cell\s*)?#?(\d+)$/.exec(query)?.[1];
  const text = (cell) => `${cell.label ?? ""} ${cell.fate} ${cell.cycle_doubt ?? ""}`.toLowerCase();
  const matches = (cell) => cell.cell === Number(wanted) || text(cell).includes(query);
  const inFamily = (cell) => !chosen.cell || cell.family === chosen.cell.family;
  tables.cells.empty = chosen.cell ? "No such cell in this family. Show all cells to look further." : "No cells.";
  tables.cells.setRows(chosen.stream.cells.filter((cell) => inFamily(cell) && matches(cell)));
}

function listDoubts({ doubts, doubtCount, byId }) {
  tables.doubts.setRows(doubts.map((doubt) => ({ ...doubt, cell: byId.get(doubt.cell) ?? null })));
  const shown = doubts.length < doubtCount ? `The gravest ${doubts.length} of ${number(doubtCount)}. ` : "";
  const pictured = doubts.some(({ pictures }) => pictures.length);
  $("doubts").classList.toggle("tall", pictured);
  const key = pictured ? " The cell is in the middle of each picture; a dashed circle is a guess." : "";
  $("doubts-note").textContent = `${shown}Worth a look in the movie: marked cells first, then the whole field, then other cells.${key}`;
}

function drawFigures() {
  const chooseCell = (cell) => choose(cell.stream, cell);
  drawGrowth(chosen.stream, (stream) => choose(stream, null));
  drawTrajectories(chosen.stream, chosen.cell);
  drawLineage(chosen.stream, chosen.cell, chooseCell);
  const measure = $("measure").value;
  if (measure) drawSignals(measure);
  if (measure) drawFamilySignal(chosen.stream, chosen.cell, measure, chooseCell);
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
  history.replaceState({ stream: stream.name, cell: cell?.cell }, "");
  drawFigures();
}

drawSummary();
tables.marked.setRows(run.streams.flatMap(lastHolders).sort((a, b) => (a.fate === "present") - (b.fate === "present")));
tables.conditions.setRows(run.conditions);
tables.streams.setRows(run.streams);
$("marked-section").hidden = !tables.marked.rows.length;
$("conditions-section").hidden = !grouped;
$("streams-section").hidden = $("stream").parentElement.hidden = !several;
$("stream").append(...run.streams.map((stream) => html("option", {}, stream.name)));
$("measure").append(...Object.entries(run.measures).map(([value, title]) => html("option", { value }, title)));
$("signals-section").hidden = $("family-section").hidden = !$("measure").value;
// The page keeps its own choice for Back, since a browser would restore the box and not the figures.
const restored = run.streams.find(({ name }) => name === history.state?.stream) ?? chosen.stream;
choose(restored, restored.byId.get(history.state?.cell) ?? null);

$("stream").onchange = () => choose(run.streams[$("stream").selectedIndex], null);
$("clear").onclick = () => choose(chosen.stream, null);
$("trajectories").onclick = (event) => choose(chosen.stream, cellUnder(event));
$("measure").onchange = $("common-origin").onchange = window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = drawFigures;
$("search").oninput = listCells;
window.onbeforeprint = window.onafterprint = ({ type }) => {
  for (const table of Object.values(tables)) table.setPrinting(type === "beforeprint");
};
matchMedia("print").onchange = drawFigures;
