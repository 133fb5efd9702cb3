// What the parts of the page share. Each part watches the keys that it shows.

export const state = {
  run: null, // the last answer of api/run
  offline: false, // the dashboard's own process does not answer
  stream: null,
  view: null, // the frame on screen, with its image and overlay
  selected: null, // a cell's id
  detail: null, // the selected cell's past
  tool: null, // what a click does: "correct", "diameter", or else select or mark
  diameter: 30,
  levels: null, // the user's black and white; null is automatic
  detailed: false, // zoomed in so far that the full frame is worth fetching
  layers: { boxes: true, trails: true, labels: true },
};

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

export const shownCells = () => state.view?.positions.cells ?? [];
export const selectedCell = () => shownCells().find(({ cell }) => cell === state.selected);
export const isAway = () => state.offline || !state.run?.status || Boolean(state.run.trouble);
export const mayChange = () => !isAway() && state.run.may_control;

export function select(cell) {
  if (cell !== state.selected) update({ selected: cell, detail: null, tool: null });
}

export function showStream(stream) {
  if (stream !== state.stream)
    update({ stream, view: null, selected: null, detail: null, tool: null });
}
