// Keep the shared state up to date. Asking, rather than being sent, means that a slow page
// never falls behind and that a broken connection mends itself.

import { get, poll } from "./api.js";
import { select, selectedCell, showStream, state, update, watch } from "./store.js";

const hurry = {};
let recorded = null;
let detailKey = null;

async function fetchRun() {
  const run = await get("run").catch(() => null);
  if (!run) return update({ offline: true });
  if (run.status && !run.trouble) chooseStream(run);
  update({ run, offline: false });
}

function chooseStream(run) {
  if (run.recorded && run.recorded !== recorded) {
    if (state.view?.positions.run !== run.recorded) showStream(null);
    recorded = run.recorded;
  }
  const names = run.status.streams.map(({ stream }) => stream);
  if (names.includes(state.stream)) return;
  const remembered = sessionStorage.getItem("stream");
  showStream(names.includes(remembered) ? remembered : (names[0] ?? null));
}

async function fetchView() {
  const { stream, detailed, levels } = state;
  if (stream === null || document.hidden) return;
  const query = { stream, detailed, seen: state.view?.key ?? "", ...levels };
  const view = await get("view", query).catch(() => null);
  if (!view) return;
  view.image = new Image();
  view.image.src = `data:image/jpeg;base64,${view.jpeg}`;
  await view.image.decode();
  if (stream === state.stream) show(view);
}

/** Open on a named cell, and stay with a name when it passes to a daughter. */
function show(view) {
  const first = !state.view;
  const label = selectedCell()?.label;
  update({ view });
  if (selectedCell() || !(label || (first && state.selected === null))) return;
  const heir = view.positions.cells.find((cell) => (label ? cell.label === label : cell.label));
  if (heir) select(heir.cell);
}

async function fetchDetail() {
  const { stream, selected, view } = state;
  const key = `${stream}/${selected}/${view?.key}`;
  if (selected === null || (state.detail && key === detailKey)) return;
  const detail = await get("cell", { stream, cell: selected }).catch(() => null);
  if (!detail || selected !== state.selected) return;
  detailKey = key;
  update({ detail });
}

export function refresh() {
  hurry.run();
  hurry.view();
}

export function startFeed() {
  hurry.run = poll(fetchRun, 1000);
  hurry.view = poll(fetchView, 105);
  watch(["stream", "levels", "detailed"], hurry.view);
  watch(["selected"], poll(fetchDetail, 1000));
  watch(["stream"], () => state.stream !== null && sessionStorage.setItem("stream", state.stream));
}
