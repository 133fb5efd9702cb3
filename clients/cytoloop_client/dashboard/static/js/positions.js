// A tile for each stage position: in a column beside the image, or as an overview. Those in
// trouble come first, and are counted in the header.

import { $, html, setText, syncList } from "./dom.js";
import { byName, counted } from "./format.js";
import { isAway, showStream, state, streams, watch } from "./store.js";
import { troubleAt } from "./trouble.js";

const THUMBNAIL_PERIOD = 3000;
const BLANK = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";
const GRAVITY = { lost: 2, uncertain: 1 };

const thumbnails = new WeakMap(); // for each tile, which frame it last asked for and when
let order = []; // the streams' names, as their tiles stand

export function stepStream(direction) {
  if (order.length) showStream(order.at((order.indexOf(state.stream) + direction) % order.length));
}

function setOverview(open) {
  document.querySelector("main").classList.toggle("overview", open);
  $("overview").setAttribute("aria-pressed", open);
}

function createTile({ stream }) {
  const parts = [
    html("img", { src: BLANK, alt: "" }),
    html("b", {}, stream),
    html("span"),
    html("em"),
  ];
  const tile = html("button", { class: "tile", title: stream }, ...parts);
  tile.onclick = () => {
    showStream(stream);
    setOverview(false);
  };
  return tile;
}

function refreshThumbnail(tile, { stream, frame }) {
  const last = thumbnails.get(tile);
  const { top, bottom, left } = tile.getBoundingClientRect();
  if (isAway() || document.hidden || bottom < 0 || top > innerHeight || left > innerWidth) return;
  if (last && (last.frame === frame || performance.now() - last.at < THUMBNAIL_PERIOD)) return;
  thumbnails.set(tile, { frame, at: performance.now() });
  const image = html("img", { alt: "" });
  image.onload = () => tile.firstChild.replaceWith(image);
  image.src = `api/thumbnail?${new URLSearchParams({ stream, frame, run: state.runId })}`;
}

function refreshTile(tile, { stream, cells, trouble }) {
  const [, , size, flag] = tile.children;
  tile.setAttribute("aria-current", stream === state.stream);
  setText(size, counted(cells, "cell"));
  setText(flag, trouble?.text ?? "");
  flag.dataset.state = trouble?.tone ?? "";
}

const gravity = ({ trouble }) => GRAVITY[trouble?.tone] ?? 0;

/** Tiles keep their places while the mouse is over them. */
function arrange(positions) {
  positions.sort((a, b) => gravity(b) - gravity(a) || byName(a.stream, b.stream));
  if ($("tiles").matches(":hover") && matchMedia("(hover: hover)").matches) {
    const places = new Map(order.map((stream, place) => [stream, place]));
    const place = ({ stream }) => places.get(stream) ?? order.length;
    positions.sort((a, b) => place(a) - place(b));
  }
  order = positions.map(({ stream }) => stream);
}

/** A lone position has no tile, so the header says what is wrong with it. */
function showTrouble(positions) {
  const troubled = positions.filter(gravity).sort((a, b) => gravity(b) - gravity(a));
  $("trouble").hidden = !troubled.length || isAway();
  if (!troubled.length) return;
  const [{ stream, trouble }] = troubled;
  const several = `${counted(troubled.length, "position")} in trouble`;
  setText($("trouble"), positions.length > 1 ? several : trouble.text);
  $("trouble").dataset.state = trouble.tone;
  $("trouble").onclick = () => {
    showStream(stream);
    setOverview(troubled.length > 1);
    $("tiles").scrollTo(0, 0);
  };
}

function show() {
  const all = streams().map((position) => ({ ...position, trouble: troubleAt(position) }));
  arrange(all);
  showTrouble(all);
  $("positions").hidden = all.length < 2;
  if (all.length < 2) setOverview(false);
  const shown = all.length < 2 ? [] : all;
  syncList($("tiles"), shown, ({ stream }) => `${state.runId}/${stream}`, createTile, refreshTile);
  shown.forEach((position, index) => refreshThumbnail($("tiles").children[index], position));
}

export function startPositions() {
  $("overview").onclick = () => setOverview($("overview").ariaPressed !== "true");
  watch(["run", "offline", "stream"], show);
}
