// The changes that a user can make.

import { post } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { refresh } from "./feed.js";
import { cellName } from "./format.js";
import { select, selectedCell, state, update } from "./store.js";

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

/** Follow the cell at a point, or with the Correct tool move the selected track to it. */
export async function follow({ stream, frame }, point) {
  const cell = state.tool === "correct" ? state.selected : null;
  const followed = await change("follow", { stream, frame, cell, ...point });
  if (!followed || stream !== state.stream) return;
  select(followed.cell);
  update({ tool: null });
}

export const rename = (label) =>
  change("rename", { stream: state.stream, cell: state.selected, label });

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

export async function stopFinding() {
  const answer = await ask({
    title: "Stop finding cells?",
    text: "In every position, the tracks of cells that you have not marked or named end here.",
    confirm: "Stop finding",
  });
  if (answer !== null && (await findAll(null))) update({ tool: null });
}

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
