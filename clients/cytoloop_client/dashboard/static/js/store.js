// What the parts of the page share. Each part watches the keys that it shows.

export const state = {
  run: null, // the last answer of api/run
  runId: null, // of the open run, or else of the last one
  offline: false, // the dashboard's own process does not answer
  stream: null,
  channel: "", // empty for the picture that is tracked
  size: 1400, // of the preview to ask for: its longer side, at most
  view: null, // the frame on screen, with its image and overlay
  selected: null, // a cell's id
  detail: null, // the selected cell's past
  tool: null, // what a click does: "correct", "diameter", or else select or mark
  diameter: 30,
  contrast: {}, // the user's black and white for each channel; one without is automatic
  layers: { outlines: true, trails: true, labels: true },
};

const NOTHING_SHOWN = { view: null, selected: null, detail: null, tool: null };
const watchers = [];

export function watch(keys, react) {
  watchers.push({ keys, react });
}

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) {
    if (keys.some((key) => changed.includes(key))) react();
  }
}

export const streams = () => state.run?.status?.streams ?? [];
export const followers = () => state.run?.status?.followers ?? [];
export const followerOf = (name) => followers().find(({ stream }) => stream === name);
export const channels = () =>
  streams().find(({ stream }) => stream === state.stream)?.channels ?? [];
export const shownChannel = () => (channels().includes(state.channel) ? state.channel : "");
export const manualLevels = () => state.contrast[`channel ${shownChannel()}`];
export const shownCells = () => state.view?.positions.cells ?? [];
export const shownCell = (id) => shownCells().find(({ cell }) => cell === id);
export const selectedCell = () => shownCell(state.selected);
export const selectedLife = () => state.detail?.family.find(({ cell }) => cell === state.selected);
export const isAway = () => state.offline || !state.run?.status || Boolean(state.run.away);
export const mayChange = () => !isAway() && state.run.may_control;

/** Whether a stage is steering by a cell, or would be if it could. */
export function isFollowed({ cell, label }, stream = state.stream) {
  const follower = followerOf(stream);
  if (!follower || follower.state === "stopped" || follower.silent) return false;
  return follower.cell === cell || (label !== null && follower.label === label);
}

export function select(cell) {
  if (cell !== state.selected) update({ selected: cell, detail: null, tool: null });
}

export function showStream(stream) {
  if (stream !== state.stream) update({ stream, ...NOTHING_SHOWN });
}

/** Ids start again in each run, so nothing that is aimed at a cell may outlive its run. */
export function showRun(run) {
  const isNew = run.recorded && run.recorded !== state.runId;
  const cleared = isNew ? { runId: run.recorded, stream: null, ...NOTHING_SHOWN } : {};
  update({ run, offline: false, ...cleared });
}

export function setLevels(levels) {
  update({ contrast: { ...state.contrast, [`channel ${shownChannel()}`]: levels } });
}
