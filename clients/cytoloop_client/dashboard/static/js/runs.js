// Every run in the daemon's data folder, each with its table and its report.

import { get } from "./api.js";
import { warn } from "./dialogs.js";
import { $, html } from "./dom.js";
import { counted } from "./format.js";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function createRow({ run, name, started, ended, frames }, canReport, justEnded) {
  const link = (text, file, attributes) => {
    const href = `api/${file}?${new URLSearchParams({ run })}`;
    return Object.assign(html("a", { class: "button", href, ...attributes }, text), {
      inert: !frames,
    });
  };
  const status = ended === null ? "open" : run === justEnded && "just ended";
  const facts = [DATE.format(1000 * started), counted(frames, "frame"), status].filter(Boolean);
  return html(
    "li",
    { "aria-current": run === justEnded },
    html("p", { title: run }, html("b", {}, name ?? run), facts.join(" · ")),
    link("Tracks", "tracks.csv", { download: "" }),
    canReport ? link("Report", "report.html", { target: "_blank" }) : "",
  );
}

export async function openRuns(justEnded) {
  const reply = await get("runs").catch(({ message }) => warn(message));
  if (!reply) return;
  const rows = reply.runs.toReversed().map((run) => createRow(run, reply.can_report, justEnded));
  $("run-list").replaceChildren(...rows);
  $("no-reports").hidden = reply.can_report;
  $("runs").showModal();
  $("run-list").querySelector("[aria-current=true] a")?.focus();
}
