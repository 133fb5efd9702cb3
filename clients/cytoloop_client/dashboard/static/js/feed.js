// Keep the shared state up to date. Asking, rather than being sent, means that a slow page
// never falls behind and that a broken connection mends itself.

import { get, poll } from "./api.js";
import {
  isAway,
  isFollowed,
  manualLevels,
  select,
  selectedCell,
  showRun,
  showStream,
  shownChannel,
  state,
  streams,
  update,
  watch,
} from "./store.js";

const hurry = {};
let detailKey = null;

async function fetchRun() {
  const run = await get("run").catch(() => null);
  if (!run) return update({ offline: true });
  showRun(run);
  if (isAway()) return;
  const names = streams().map(({ stream }) => stream);
  if (names.includes(state.stream)) return;
  const remembered = sessionStorage.getItem("stream");
  showStream(names.includes(remembered) ? remembered : (names[0] ?? null));
}

async function fetchView() {
  const { stream, size } = state;
  if (stream === null || document.hidden) return;
  const query = { stream, size, seen: state.view?.key ?? "", ...manualLevels() };
  if (shownChannel()) query.channel = shownChannel();
  const view = await get("view", query).catch(() => null);
  if (!view) return;
  view.image = new Image();
  view.image.src = `data:image/jpeg;base64,${view.jpeg}`;
  await view.image.decode();
  if (view.positions.run !== state.runId) hurry.run();
  else if (stream === state.stream) show(view);
}

/** When the selected cell divides, go on with a daughter: the one that has her name, if any. */
function show(view) {
  const { cells } = view.positions;
  const [isFirst, before] = [!state.view, selectedCell()];
  const isGone = before && !cells.some(({ cell }) => cell === before.cell);
  const isHeir = ({ label, parent }) =>
    before.label ? label === before.label : parent === before.cell;
  const heir = isGone && cells.find(isHeir);
  update(heir ? { view, selected: heir.cell, detail: null } : { view });
  if (!isFirst || state.selected !== null) return;
  const chief = cells.find((cell) => isFollowed(cell)) ?? cells.find(({ label }) => label);
  if (chief) select(chief.cell);
}

async function fetchDetail() {
  const { runId, stream, selected, view } = state;
  const key = `${stream}/${selected}/${view?.key}`;
  if (selected === null || (state.detail && key === detailKey)) return;
  const detail = await get("cell", { stream, cell: selected }).catch(() => null);
  if (!detail || selected !== state.selected || runId !== state.runId) return;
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
  watch(["stream", "channel", "contrast", "size"], hurry.view);
  watch(["selected"], poll(fetchDetail, 1000));
  watch(["stream"], () => state.stream !== null && sessionStorage.setItem("stream", state.stream));
}
