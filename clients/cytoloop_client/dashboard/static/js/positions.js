// A tile for each stage position: in a column beside the image, or as an overview.

import { $, html, setText, syncList } from "./dom.js";
import { byName, count, duration } from "./format.js";
import { isAway, showStream, state, watch } from "./store.js";

const THUMBNAIL_PERIOD = 3000;
const OVERDUE = { intervals: 3, seconds: 10 };
const BLANK = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";

const streams = () =>
  (state.run?.status?.streams ?? []).toSorted((a, b) => byName(a.stream, b.stream));
const thumbnails = new WeakMap(); // for each tile, which frame it last asked for and when

export function stepStream(direction) {
  const names = streams().map(({ stream }) => stream);
  if (names.length) showStream(names.at((names.indexOf(state.stream) + direction) % names.length));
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

function trouble({ labels, age, flaw }) {
  const lost = Object.keys(labels).filter((label) => labels[label] === "lost");
  const { interval, stalled } = state.run.status;
  if (interval && !stalled && age > Math.max(OVERDUE.seconds, OVERDUE.intervals * interval)) {
    return `No frame for ${duration(age).join(" ")}`;
  }
  if (lost.length) return `Lost: ${lost.join(", ")}`;
  return flaw && flaw !== "moving" ? `Frame ${flaw}` : "";
}

function refreshThumbnail(tile, { stream, frame }) {
  const last = thumbnails.get(tile);
  const { top, bottom, left } = tile.getBoundingClientRect();
  if (isAway() || document.hidden || bottom < 0 || top > innerHeight || left > innerWidth) return;
  if (last && (last.frame === frame || performance.now() - last.at < THUMBNAIL_PERIOD)) return;
  thumbnails.set(tile, { frame, at: performance.now() });
  const image = html("img", { alt: "" });
  image.onload = () => tile.firstChild.replaceWith(image);
  image.src = `api/thumbnail?${new URLSearchParams({ stream, frame, run: state.run.recorded })}`;
}

function show() {
  const all = streams();
  $("positions").hidden = all.length < 2;
  if (all.length < 2) setOverview(false);
  const shown = all.length < 2 ? [] : all;
  const keyOf = ({ stream }) => `${state.run.recorded}/${stream}`;
  syncList($("tiles"), shown, keyOf, createTile, (tile, position) => {
    tile.setAttribute("aria-current", position.stream === state.stream);
    setText(
      tile.children[2],
      `${count(position.cells)} ${position.cells === 1 ? "cell" : "cells"}`,
    );
    setText(tile.children[3], trouble(position));
  });
  shown.forEach((position, index) => refreshThumbnail($("tiles").children[index], position));
}

export function startPositions() {
  $("overview").onclick = () => setOverview($("overview").ariaPressed !== "true");
  watch(["run", "stream"], show);
}
