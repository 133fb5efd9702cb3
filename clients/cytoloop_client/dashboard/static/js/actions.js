// The changes that a user can make.

import { post } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { refresh } from "./feed.js";
import { cellName } from "./format.js";
import { select, selectedCell, shownCells, state, update } from "./store.js";

/** Resolves to the reply, or to null once the user has been told why there is none. */
async function change(op, body) {
  try {
    return await post(op, body);
  } catch (refusal) {
    toast(refusal.message);
    return null;
  } finally {
    refresh();
  }
}

/** A mark names the frame that the user saw, which may no longer be the newest. */
const mark = ({ stream, frame }, place) => change("mark", { stream, frame, marks: [place] });

function unusedName() {
  const taken = new Set(shownCells().map(({ label }) => label));
  let number = 1;
  while (taken.has(`Cell ${number}`)) number++;
  return `Cell ${number}`;
}

export async function follow(positions, point, label = unusedName()) {
  const cells = await mark(positions, { ...point, label });
  if (cells && positions.stream === state.stream) select(cells[0].cell);
}

export async function rename(label) {
  const { cell, x, y, width, height } = selectedCell();
  // Marking with a name that is in use would move that other cell here.
  if (shownCells().some((other) => other.label === label && other.cell !== cell)) {
    return toast(`Another cell here is called ${label}.`);
  }
  return mark(state.view.positions, { x, y, width, height, label });
}

/** Move the selected track to a point. That goes by name, so a nameless cell is given one. */
export async function correct(positions, point) {
  const cell = selectedCell();
  update({ tool: null });
  if (!cell) return;
  const label = cell.label ?? unusedName();
  if (cell.label || (await rename(label))) await follow(positions, point, label);
}

export async function drop() {
  const { stream } = state;
  const cell = selectedCell();
  const answer = await ask({
    title: `Stop following ${cellName(cell)}?`,
    text: "Its track ends here and stays in the record. A stage that follows it will stop.",
    confirm: "Drop cell",
  });
  if (answer !== null && (await change("forget", { stream, cell: cell.cell }))) select(null);
}

export const findAll = (diameter) => change("find_all", { diameter });

export async function newRun() {
  const closing = state.run.status.run ? "The open run ends and stays on disk. " : "";
  const name = await ask({
    title: "Begin a new run?",
    text: `${closing}The new run starts with no cells.`,
    confirm: "Begin run",
    field: "Name (optional)",
  });
  if (name !== null) await change("new_run", { name: name || null });
}

export async function endRun() {
  const answer = await ask({
    title: "End this run?",
    text: "Every track ends, and the run cannot be carried on. Its record stays on disk.",
    confirm: "End run",
  });
  if (answer !== null) await change("end_run");
}
