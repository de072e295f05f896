// All sessions. The server filters and sorts, as `labelm list` does.

import { address, ask, badge, byId, fill, keep, kept, light, link, make, quiet, watch } from "./common.js";

const PAUSE_MS = 4000;
const SCORES = ["digital", "optical", "linear"];
const ticked = new Set();
let most = 100;
let view;
let asked = 0;
let timer;

const sort = () => kept("sort") || "-created";
const sortKey = () => sort().replace(/^-/, "");
const isFalling = () => sort().startsWith("-");
const filter = () => [["q", kept("q")], ["sort", sort()]];
const short = (key) => key.replace(/^(bench|task|encoding|training|readout)\./, "");

function sortBy(key, falling) {
  keep("sort", (falling ? "-" : "") + key);
  refresh();
}

function search(text) {
  keep("q", (byId("query").value = text));
  refresh();
}

function tick(files, isOn) {
  for (const file of files) isOn ? ticked.add(file) : ticked.delete(file);
  showTicks();
}

const hasOwnScores = () => view.rows.some((row) => row.own_scores.length);

// A tick counts only while its session matches the search, whether or not the page has room to show its row.
function showTicks() {
  const chosen = view.matching.filter((file) => ticked.has(file));
  const unreadable = view.unreadable.filter((file) => ticked.has(file) || !chosen.length);
  for (const box of byId("rows").querySelectorAll("input")) box.checked = ticked.has(box.value);
  const isAll = chosen.length > 0 && chosen.length === view.matching.length;
  byId("head").querySelector("input").checked = isAll;
  const files = chosen.map((file) => ["file", file]);
  const readable = chosen.length - unreadable.length;
  fill("actions", [files, filter(), unreadable, view.matching.length], () => [
    files.length ? [
      link(readable > 1 ? `Compare ${readable}` : "Report", address("report", files)),
      link("Scores (CSV)", address("session-list.csv", files)),
      link("All tables", address("tables.zip", files)),
      link("Figures (PDF)", address("figures-pdf.zip", files)),
      link("Figures (SVG)", address("figures-svg.zip", files)),
      make("button", { onclick: () => tick([...ticked], false) }, "Untick"),
    ] : view.matching.length > 0 && [
      link("Scores of all these (CSV)", address("session-list.csv", filter())),
      make("button", { onclick: () => tick(view.matching, true) }, `Tick all ${view.matching.length}`),
      make("span", { className: "quiet" }, "Tick sessions to compare them, or for their tables and figures."),
    ],
    unreadable.length > 0 && make("span", { className: "warning" },
      `${unreadable.length} of these cannot be read. Compare leaves them out, and each download names them.`),
  ]);
}

function heading(label, key) {
  const isSorted = key === sortKey();
  const onclick = () => sortBy(key, isSorted ? !isFalling() : true);
  return make("th", {}, make("button", { onclick, title: key }, label, isSorted && (isFalling() ? " ↓" : " ↑")));
}

function cell(label, ...children) {
  const element = make("td", {}, ...children);
  element.dataset.label = label;
  return element;
}

function showRow(row) {
  const onchange = (event) => tick([row.file], event.target.checked);
  const tags = row.tags.map((tag) =>
    make("button", { className: "tag", onclick: () => search(/\s/.test(tag) ? `#"${tag}"` : `#${tag}`) }, `#${tag}`));
  const report = make("a", { href: address("report", [["file", row.file]]), target: "_blank" }, row.name);
  const own = row.own_scores.map(({ name, value, caveat }) => make("div", {}, `${name} ${value}`, quiet(caveat)));
  const score = (key) => row.scores[key] ?? (key === "digital" && row.scores.best && `best ${row.scores.best}`);
  return make("tr", {},
    make("td", {}, make("input", { type: "checkbox", value: row.file, ariaLabel: row.file, onchange })),
    make("td", { className: "name" }, row.kind && report, " ", light(row), " ", tags, quiet(row.about), quiet(row.notes)),
    make("td", { className: "state" }, badge(row), " ",
      row.is_session && make("button", { className: "tag", onclick: () => watch(row.file) }, "watch"), quiet(row.detail)),
    cell("", row.created),
    cell("", row.metric),
    hasOwnScores() && cell("", ...own),
    SCORES.map((key) => cell(key, score(key), quiet(row.caveats[key]))),
    row.cells.map((text, at) => cell(short(view.columns[at]), text.length > 24 ? `…${text.slice(-23)}` : text)));
}

function show() {
  const { all, matching, keys, columns, rows } = view;
  fill("count", matching.length === all ? `${all}` : `${matching.length} of ${all}`, String);
  fill("sort", keys, () => keys.map((key) => make("option", { value: key }, key)));
  byId("sort").value = sortKey();
  fill("direction", isFalling() ? "↓ falling" : "↑ rising", String);
  const onchange = (event) => tick(view.matching, event.target.checked);
  fill("head", [columns, sort(), hasOwnScores()], () => make("tr", {},
    make("th", {}, make("input", { type: "checkbox", ariaLabel: "Tick all that match", onchange })),
    [["Session", "name"], ["State", "state"], ["Started", "created"], ["Metric", "metric"]].map((pair) => heading(...pair)),
    hasOwnScores() && make("th", {}, "own scores"),
    [...SCORES, ...columns].map((key) => heading(short(key), key))));
  fill("rows", [rows, columns], () => rows.map(showRow));
  byId("more").hidden = rows.length === matching.length;
  showTicks();
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++asked;
  try {
    const answer = view && document.hidden ? view : await ask("api/sessions", [...filter(), ["rows", most]]);
    if (mine !== asked) return;
    view = answer;
    show();
    fill("complaint", "", String);
  } catch (error) {
    if (mine !== asked) return;
    fill("complaint", error.status ? error.message : "", String);
  }
  timer = setTimeout(refresh, PAUSE_MS);
}

byId("query").value = kept("q");
byId("query").oninput = (event) => {
  keep("q", event.target.value);
  clearTimeout(timer);
  asked++;
  timer = setTimeout(refresh, 250);
};
byId("sort").onchange = (event) => sortBy(event.target.value, isFalling());
byId("direction").onclick = () => sortBy(sortKey(), !isFalling());
byId("more").onclick = () => {
  most *= 10;
  refresh();
};
refresh();
