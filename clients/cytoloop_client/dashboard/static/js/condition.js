// Say in words how the daemon and the run are doing.

import { $, html, setText, syncList } from "./dom.js";
import { duration, sentence } from "./format.js";
import { isLockedOut } from "./lock.js";
import { followerOf, isAway, state, watch } from "./store.js";
import { stageCondition } from "./trouble.js";

const LOW_DISK = 2e9; // bytes
const QUIET = 10; // seconds without a frame that count as live, while their interval is unknown

/** A `tone` is the cell state whose colour the condition borrows. */
function condition() {
  const { run, offline } = state;
  if (offline) {
    return {
      title: "Dashboard away",
      tone: "lost",
      text: "Tracking does not depend on it. This page reconnects by itself.",
      command: "cytoloop dashboard",
    };
  }
  if (run?.away) {
    return {
      title: "Daemon away",
      tone: "lost",
      text: `${sentence(run.away)} This page reconnects by itself.`,
      command: "cytoloop serve",
    };
  }
  return run?.status ? runCondition(run) : { title: "Connecting" };
}

function runCondition({ status, recorded }) {
  if (status.run === null && recorded) {
    return {
      title: "Run ended",
      text: `${recorded} is on disk, and Runs has its tracks and report. The next frame begins a new run.`,
    };
  }
  if (!status.streams.length) {
    return {
      title: "Waiting for frames",
      text: status.source
        ? `Start the acquisition, and the image from ${status.source} appears here.`
        : "The daemon is ready. Send it frames from a script, or replay a saved movie:",
      command: status.source ? "" : "cytoloop feed MOVIE",
    };
  }
  const { stalled, interval } = status;
  const age = Math.min(...status.streams.map((position) => position.age));
  const last = `The last one was ${duration(age).join(" ")} ago.`;
  if (stalled) {
    const text = `${last} They came every ${duration(interval).join(" ")}.`;
    return { title: "Frames stopped", tone: "uncertain", text };
  }
  if (interval === null && age > QUIET) {
    const text = `${last} It is not yet known how often they come.`;
    return { title: "No new frames", tone: "uncertain", text };
  }
  return { title: "Live", tone: "tracking" };
}

function* warnings({ storage_error, free_bytes, damage, source_state, source_detail }) {
  const stage = followerOf(state.stream) && stageCondition(followerOf(state.stream));
  if (stage?.needsHelp) {
    const text = `${sentence(stage.text)}. It does not go on by itself.`;
    yield { title: `Stage ${stage.word}`, tone: "lost", text };
  }
  if (isLockedOut()) {
    const text = "The dashboard has restarted with a new token. Open the link that it printed.";
    yield { title: "Read-only", tone: "uncertain", text };
  }
  if (damage) yield { title: "Record damaged", tone: "uncertain", text: sentence(damage) };
  if (storage_error) {
    yield { title: "Not recording", tone: "lost", text: sentence(storage_error) };
  } else if (free_bytes < LOW_DISK) {
    const text = `${(free_bytes / 1e9).toFixed(1)} GB are left for the record.`;
    yield { title: "Disk nearly full", tone: "uncertain", text };
  }
  if (source_state === "waiting" && source_detail) {
    yield { title: "No source", tone: "uncertain", text: sentence(source_detail) };
  }
}

function showNotices(notices) {
  const create = ({ title, tone }) =>
    html("p", { "data-state": tone }, html("b", {}, title), html("span", { "aria-live": "off" }));
  const refresh = (notice, { text }) => setText(notice.lastChild, text);
  syncList($("notices"), notices, ({ title }) => title, create, refresh);
}

function showBlank({ title, text = "", command = "" }) {
  const resuming = !isAway() && state.stream !== null;
  $("blank").hidden = Boolean(state.view);
  setText($("blank-title"), resuming ? "Waiting for an image" : title);
  setText($("blank-text"), resuming ? "It appears with this position's next frame." : text);
  setText($("blank-command"), command);
}

function show() {
  const now = condition();
  const alarming = Boolean(now.tone) && now.tone !== "tracking";
  setText($("condition"), now.title);
  $("condition").dataset.state = now.tone ?? "";
  $("viewer").classList.toggle("stale", isAway());
  showBlank(now);
  const notices = isAway() ? [] : [...warnings(state.run.status)];
  const headline = alarming ? now : notices.find(({ tone }) => tone === "lost");
  document.title = headline ? `${headline.title} · cytoloop` : "cytoloop";
  showNotices(alarming && state.stream !== null ? [now, ...notices] : notices);
}

export function startCondition() {
  watch(["run", "offline", "stream", "view"], show);
}
