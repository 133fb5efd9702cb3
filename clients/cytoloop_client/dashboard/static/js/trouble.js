// What needs a person at a position. A `tone` is the cell state whose colour it borrows.

import { count, duration, listed } from "./format.js";
import { followerOf, state } from "./store.js";

const OVERDUE = { intervals: 3, seconds: 10 };
const MANY_LOST = 0.5; // of a position's cells
const ENDED = "it was ended"; // a follower's reason when it was told to stop
const FLAWS = {
  different_field: "A different field",
  defocused: "Out of focus",
  dark: "Dark frame",
  saturated: "Saturated frame",
};

/** How a stage follower is doing. It `needsHelp` if it will not go on by itself. */
export function stageCondition({ state: doing, reason, silent, age }) {
  if (silent) {
    const text = `its follower has not been heard for ${duration(age).join(" ")}`;
    return { word: "silent", tone: "lost", text, needsHelp: true };
  }
  if (doing === "following") {
    return { word: doing, tone: "tracking", text: reason || "it keeps this cell centred" };
  }
  if (doing !== "stopped") return { word: "paused", tone: "uncertain", text: reason };
  if (reason === ENDED) return { word: doing, tone: "", text: "its follower was ended" };
  return { word: doing, tone: "lost", text: reason, needsHelp: true };
}

function isOverdue(age) {
  const { interval, stalled } = state.run.status;
  return interval && !stalled && age > Math.max(OVERDUE.seconds, OVERDUE.intervals * interval);
}

/** The gravest thing that is wrong at a position, or null. */
export function troubleAt({ stream, cells, lost, labels, dead, age, flaw }) {
  const named = (wanted) => Object.keys(labels).filter((label) => labels[label] === wanted);
  const stage = followerOf(stream) && stageCondition(followerOf(stream));
  const grave = (text) => ({ tone: "lost", text });
  const mild = (text) => ({ tone: "uncertain", text });
  if (dead.length) return grave(`Died: ${listed(dead)}`);
  if (stage?.needsHelp) return grave(`Stage ${stage.word}`);
  if (isOverdue(age)) return grave(`No frame for ${duration(age).join(" ")}`);
  if (flaw in FLAWS) return grave(FLAWS[flaw]);
  if (named("lost").length) return grave(`Lost: ${listed(named("lost"))}`);
  if (lost && lost >= MANY_LOST * cells) return grave(`${count(lost)} of ${count(cells)} lost`);
  if (named("uncertain").length) return mild(`Uncertain: ${listed(named("uncertain"))}`);
  return stage?.word === "paused" ? mild("Stage paused") : null;
}
