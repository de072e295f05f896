// The run that is watched, and those that wait.

import { address, ask, badge, byId, fill, kept, light, link, make, quiet, watch } from "./common.js";
import { drawDrift, drawHidden } from "./plots.js";

const PAUSE_MS = 450;
const HIDDEN_PAUSE_MS = 5000;
const LOST_AFTER_MS = 8000;
let heard = Date.now();
let trouble = "";
let asked = 0;
let timer;

const command = (text) => text && [make("p", {}, "To go on, at the bench PC, in the folder where it was started:"), make("code", {}, text)];

function showRun(run) {
  const { name, state, mood, simulated, kind, tags, notes, file, error } = run;
  byId("status").className = `card ${mood}`;
  byId("status").dataset.settles = run.settles;
  fill("title", [name, state, mood, file, notes, run.drift_accepted, error], () => [
    make("h1", {}, make("span", {}, name), badge(run), light(run), link("Report", address("report", [["file", file]]))),
    quiet([kind, file, ...tags.map((tag) => `#${tag}`)].join(" · ")),
    notes && make("p", { className: "notes" }, notes),
    run.drift_accepted && make("p", { className: "warning" }, "Drift was accepted: this is not the comb that was trained on."),
    error && make("p", { className: "warning" }, `Not all of it can be shown: ${error}`),
  ]);
  fill("alarm", run.alarm, (alarm) => alarm && [
    make("strong", {}, alarm.title),
    make("p", {}, alarm.text),
    command(alarm.command),
  ]);
  Object.assign(byId("progress"), { hidden: run.share === null, value: run.share ?? 0 });
  fill("facts", run.facts, (facts) =>
    facts.map(([label, value]) => make("div", {}, make("dt", {}, label), make("dd", {}, value))));
  for (const mark of document.querySelectorAll(".light")) mark.textContent = simulated ? " (simulated)" : "";
  showCharts(run);
  showResults(run);
  showEvents(run);
}

function showCharts({ hidden, drift }) {
  byId("hidden-card").hidden = !hidden;
  byId("drift-card").hidden = !drift;
  fill("hidden-text", hidden?.text, (text) => text);
  fill("drift-text", drift?.text, (text) => text);
  drawHidden(hidden);
  drawDrift(drift);
}

function showResults({ scores = [], rests_on, findings = [], returned, remarks = [] }) {
  fill("results", [scores, rests_on, findings, returned, remarks], () => [
    quiet(rests_on),
    scores.map(({ label, value, caveat, details }) =>
      make("div", { className: "score" }, make("b", {}, value), ` ${label}`, caveat && ` (${caveat})`, details.map(quiet))),
    findings.map((text) => make("p", {}, text)),
    returned && [make("p", {}, "The procedure returned:"), make("code", {}, returned)],
    remarks.map((text) => make("p", { className: "warning" }, text)),
  ]);
  byId("results-card").hidden = !byId("results").hasChildNodes();
}

function showEvents({ events = [] }) {
  byId("events-card").hidden = !events.length;
  fill("events", events, () =>
    make("ul", {}, events.map(({ when, text }) => make("li", {}, make("span", { className: "quiet" }, when), ` ${text}`))));
}

function showQueue(queue) {
  return make("div", { className: queue.command ? "card stopped" : "card" },
    make("h2", {}, `Queue: ${queue.title}`),
    queue.command && make("div", { className: "alarm" },
      make("strong", {}, "The queue has STOPPED"), make("p", {}, queue.reason), command(queue.command)),
    make("ol", {}, queue.runs.map((run) =>
      make("li", {}, run.name, " ", light(run), make("span", { className: "quiet" }, ` ${run.text}`)))),
    quiet(queue.more && `and ${queue.more} more`));
}

function show({ dangers, folder, problem, unread, tabs, queues, run }) {
  fill("dangers", dangers, () => dangers.map(({ file, text }) => make("p", {}, `${text}\nafter ${file}`)));
  fill("folder", unread ? `${folder} (indexing, ${unread} to go)` : folder, String);
  const others = tabs.some((tab) => tab.file !== run?.file) ? tabs : [];
  fill("tabs", [others, run?.file, kept("watch")], () => [
    kept("watch") && make("button", { onclick: () => watch("") }, "← Follow the latest run"),
    others.map((tab) =>
      make("button", { onclick: () => watch(tab.file), ariaPressed: tab.file === run.file }, tab.name, " ", badge(tab))),
  ]);
  byId("run").hidden = !run;
  byId("empty").hidden = Boolean(run);
  fill("empty", problem ?? "No session yet. A run that starts in this folder appears here.", String);
  if (run) showRun(run);
  // Where a stopped queue is the only sign of trouble, it goes first.
  const isStalled = queues.some((queue) => queue.command) && run?.mood !== "stopped";
  byId("queues").className = isStalled ? "first" : "";
  fill("queues", queues, () => queues.map(showQueue));
  const news = run?.alarm?.title ?? (isStalled ? "Queue STOPPED" : run?.share ? `${Math.floor(100 * run.share)} %` : run?.state);
  document.title = [dangers.length ? "THE BENCH MAY NOT BE SAFE" : news, run?.name, "labelm"].filter(Boolean).join(" · ");
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++asked;
  try {
    const view = await ask("api/live", [["file", kept("watch")]]);
    if (mine === asked) show(view);
    [heard, trouble] = [Date.now(), ""];
  } catch (error) {
    trouble = error.status ? error.message : "The server, its PC or the network is down.";
  }
  showContact();
  if (mine === asked) timer = setTimeout(refresh, document.hidden ? HIDDEN_PAUSE_MS : PAUSE_MS);
}

// A page that has lost its server must not go on looking like a healthy run.
function showContact() {
  const isLost = Boolean(trouble) || (!document.hidden && Date.now() - heard > LOST_AFTER_MS);
  const since = new Date(heard).toLocaleTimeString();
  byId("contact").hidden = !isLost;
  document.body.classList.toggle("stale", isLost);
  fill("contact", `NO CONTACT since ${since}: what you see is old. ${trouble}`, String);
  if (isLost) document.title = "NO CONTACT · labelm";
}

addEventListener("watch", refresh);
document.addEventListener("visibilitychange", refresh);
setInterval(showContact, 1000);
refresh();
