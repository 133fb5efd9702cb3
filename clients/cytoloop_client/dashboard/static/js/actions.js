// The changes that a user can make. Each names the run that was on screen when it began.

import { post } from "./api.js";
import { askAboutRun, toast, warn } from "./dialogs.js";
import { refresh } from "./feed.js";
import { cellName } from "./format.js";
import { openRuns } from "./runs.js";
import { followerOf, isFollowed, select, selectedCell, shownCell, state, update } from "./store.js";

const NO_CELL = "there is no cell at"; // how the daemon's refusal of a strict click begins

const openRun = () => state.run.status.run;
const agrees = async (question) => (await askAboutRun(question)) !== null;
const selection = () => ({ run: state.runId, stream: state.stream, cell: state.selected });

/** Resolves to the reply, or to null once the user has been told why there is none. */
async function change(op, body) {
  try {
    return await post(op, body);
  } catch (refusal) {
    if (body.strict && refusal.message.startsWith(NO_CELL)) return await insist(body);
    warn(refusal.message);
    return null;
  } finally {
    refresh();
  }
}

async function insist(click) {
  const question = {
    title: "No cell was found there",
    text: "A track on bare background follows nothing. Go on only if you can see a cell there.",
    confirm: click.cell === undefined ? "Follow it anyway" : "Move the track anyway",
  };
  return (await agrees(question)) ? change("follow", { ...click, strict: false }) : null;
}

async function sendClick({ run, stream, frame }, { x, y }, cell) {
  const followed = await change("follow", { run, stream, frame, x, y, cell, strict: true });
  if (!followed || stream !== state.stream || run !== state.runId) return;
  select(followed.cell);
  update({ tool: null });
}

export const follow = (positions, point) => sendClick(positions, point);

/** Move the selected track to a point, at which the track `other` may be. */
export async function correct(positions, point, other) {
  const cell = selectedCell();
  const swaps = cell && other?.label && other.cell !== cell.cell && other.state !== "lost";
  if (!swaps) return sendClick(positions, point, state.selected);
  const followed = [cell, other].find((each) => isFollowed(each));
  const stage = followed ? ` The stage follows ${followed.label}, and will go with it.` : "";
  const question = {
    title: `Swap ${cellName(cell)} and ${cellName(other)}?`,
    text: `The two tracks change places, each with its name and lineage.${stage}`,
    confirm: "Swap",
  };
  if (!(await agrees(question))) return;
  const now = shownCell(other.cell); // frames have come while the question was open
  if (now) await sendClick(state.view.positions, now, cell.cell);
  else warn(`Nothing was swapped, as the track of ${cellName(other)} has since ended or divided.`);
}

export async function rename(label) {
  const [target, cell] = [selection(), selectedCell()];
  const question = {
    title: `Remove the name ${cell?.label}?`,
    text: "The stage follows this cell by its name, and will stop.",
    confirm: "Remove name",
  };
  if (!label && cell && isFollowed(cell) && !(await agrees(question))) return;
  await change("rename", { ...target, label });
}

export async function drop() {
  const [target, cell] = [selection(), selectedCell()];
  const stage = isFollowed(cell) ? " The stage follows this cell, and will stop." : "";
  const question = {
    title: `Stop following ${cellName(cell)}?`,
    text: `Its track ends here and stays in the record.${stage}`,
    confirm: "Drop cell",
  };
  if ((await agrees(question)) && (await change("forget", target))) select(null);
}

export async function undo({ stream, edit }) {
  const body = { run: state.runId, edit: edit.number };
  const question = {
    title: "Change the cell that the stage follows?",
    text: "The stage goes with its track, and stops if that ends or is left without a name.",
    confirm: edit.undoes ? "Redo" : "Undo",
  };
  const isPartlyKnown = edit.count > edit.cells.length && followerOf(stream);
  const touchesStage = isPartlyKnown || edit.cells.some((cell) => isFollowed(cell, stream));
  if (!touchesStage || (await agrees(question))) await change("undo", body);
}

export async function findAll(diameter) {
  if (!(await change("find_all", { run: openRun(), diameter }))) return;
  update({ tool: null });
  toast("Cells are looked for from each position's next frame.");
}

export async function stopFinding() {
  const body = { run: openRun(), diameter: null };
  const question = {
    title: "Stop finding cells?",
    text: "With each position's next frame, the tracks that you have not marked or named end.",
    confirm: "Stop finding",
  };
  if ((await agrees(question)) && (await change("find_all", body))) update({ tool: null });
}

export async function newRun() {
  const run = openRun();
  const name = await askAboutRun({
    title: "Begin a new run?",
    text: `${run ? "The open run ends and stays on disk. " : ""}The new run starts with no cells.`,
    confirm: "Begin run",
    field: "Name (optional)",
  });
  if (name !== null) await change("new_run", { run, name });
}

export async function endRun() {
  const run = openRun();
  const question = {
    title: "End this run?",
    text: "Every track ends, and the run cannot be carried on. Its record stays on disk.",
    confirm: "End run",
  };
  if ((await agrees(question)) && (await change("end_run", { run }))) await openRuns(run);
}
