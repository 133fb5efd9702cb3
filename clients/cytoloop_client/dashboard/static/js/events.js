// The list of events and edits. Each selects its cell, and an edit can be undone from it.

import { undo } from "./actions.js";
import { $, html, setText, syncList } from "./dom.js";
import { cellName, count, counted } from "./format.js";
import { mayChange, select, showStream, state, streams, watch } from "./store.js";

const TONES = { divided: "tracking", found: "tracking", died: "uncertain", lost: "lost" };
const VERBS = { forgotten: "dropped" };

function describeEvent({ event, daughters, ...cell }) {
  const into = daughters ? ` → ${daughters.map((id) => `#${id}`).join(", ")}` : "";
  return { verb: event, subject: cellName(cell) + into, cell: cell.cell };
}

function describeEdit({ kind, cells, count: total, undoes }) {
  const [first] = cells;
  let subject = total > cells.length ? counted(total, "cell") : cells.map(cellName).join(" and ");
  if (kind === "renamed" && total === 1) {
    subject = `${cellName({ cell: first.cell, label: first.old_label })} → ${subject}`;
  }
  return {
    verb: VERBS[kind] ?? kind,
    subject: undoes ? `${subject} (undo)` : subject,
    cell: first.cell,
  };
}

function createEntry(entry) {
  const { stream, frame, event, edit } = entry;
  const { verb, subject, cell } = edit ? describeEdit(edit) : describeEvent(event);
  const button = html(
    "button",
    { class: "entry", "data-state": TONES[verb] ?? "", title: subject },
    html("b", {}, verb),
    html("span", {}, subject),
    html("small", {}, stream === "default" ? "frame " : `${stream} · `, count(frame)),
  );
  button.onclick = () => {
    if (!streams().some((position) => position.stream === stream)) return;
    showStream(stream);
    select(cell);
  };
  if (!edit) return html("li", {}, button);
  const undoing = html("button", { class: "undo" }, edit.undoes ? "Redo" : "Undo");
  undoing.onclick = ({ detail }) => detail < 2 && undo(entry);
  return html("li", { class: "edit" }, button, undoing);
}

function refreshEntry(item, { edit }) {
  if (!edit) return;
  item.classList.toggle("undone", edit.undone);
  item.lastChild.disabled = edit.undone || !mayChange() || !state.run.status.run;
}

const keyOf = ({ order, edit, event }) => `${state.runId}/${order}/${edit?.number}/${event?.cell}`;

function show() {
  const { entries = [], divisions } = state.run ?? {};
  // Add nothing under the mouse, or a busy run's entries could not be clicked.
  const listed = new Set([...$("events").children].map((item) => item.dataset.item));
  const isHeld = $("events").matches(":hover");
  const shown = isHeld
    ? entries.filter((entry) => entry.edit || listed.has(keyOf(entry)))
    : entries;
  syncList($("events"), shown, keyOf, createEntry, refreshEntry);
  setText($("divisions"), divisions ? counted(divisions, "division") : "");
}

export function startEvents() {
  watch(["run", "offline"], show);
}
