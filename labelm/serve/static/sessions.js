// All sessions. The server filters and sorts, as `labelm list` does.

import { address, ask, badge, byId, fill, keep, kept, light, link, make, quiet, watch } from "./common.js";

const PAUSE_MS = 4000;
const FIRST_COLUMNS = 3; // the session, its state and its start
const ticked = new Set();
let most = 100;
let isUntitled = false;
let view;
let asked = 0;
let timer;

const sort = () => kept("sort") || "-created";
const sortKey = () => sort().replace(/^-/, "");
const isFalling = () => sort().startsWith("-");
const filter = () => [["q", kept("q")], ["sort", sort()]];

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

// A tick counts only while its session matches the search, whether or not the page has room to show its row.
function showTicks() {
  const chosen = view.matching.filter((file) => ticked.has(file));
  const unreadable = view.unreadable.filter((file) => ticked.has(file) || !chosen.length);
  for (const box of byId("rows").querySelectorAll("input")) box.checked = ticked.has(box.value);
  const isAll = chosen.length > 0 && chosen.length === view.matching.length;
  byId("head").querySelector("input").checked = isAll;
  const files = chosen.map((file) => ["file", file]);
  const readable = chosen.length - unreadable.length;
  const figures = [...files, ["without_titles", isUntitled]];
  const onchange = (event) => {
    isUntitled = event.target.checked;
    showTicks();
  };
  fill("actions", [figures, filter(), unreadable, view.matching.length], () => [
    files.length ? [
      link(readable > 1 ? `Compare ${readable}` : "Report", address("report", files)),
      link("Scores (CSV)", address("session-list.csv", files)),
      link("All tables", address("tables.zip", files)),
      link("Figures (PDF)", address("figures-pdf.zip", figures)),
      link("Figures (SVG)", address("figures-svg.zip", figures)),
      make("label", {}, make("input", { type: "checkbox", checked: isUntitled, onchange }), " without titles"),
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

function heading([key, label]) {
  const isSorted = key === view.sort_key;
  const onclick = () => sortBy(key, isSorted ? !isFalling() : true);
  return make("th", {}, make("button", { onclick, title: key }, label, isSorted && (isFalling() ? " ↓" : " ↑")));
}

// Only a number is kept on one line, so that the table fits the screen.
const figure = (text) => text && make("span", { className: /^[-\d.e+]+( %)?$/.test(text) ? "number" : "text" }, text);

function cell({ value, caveat }, at) {
  const element = make("td", {}, figure(value), quiet(caveat));
  element.dataset.label = view.headings[FIRST_COLUMNS + at][1];
  return element;
}

function showRow(row) {
  const onchange = (event) => tick([row.file], event.target.checked);
  const tags = row.tags.map((tag) =>
    make("button", { className: "tag", onclick: () => search(/\s/.test(tag) ? `#"${tag}"` : `#${tag}`) }, `#${tag}`));
  const report = make("a", { href: address("report", [["file", row.file]]), target: "_blank" }, row.name);
  const own = row.own_scores.map(({ name, value, caveat }) => make("div", {}, `${name} `, figure(value), quiet(caveat)));
  return make("tr", {},
    make("td", {}, make("input", { type: "checkbox", value: row.file, ariaLabel: row.file, onchange })),
    make("td", { className: "name" }, row.kind && report, " ", light(row), " ", tags,
      quiet([row.kind, row.file].filter(Boolean).join(" · ")), quiet(row.notes)),
    make("td", { className: "state" }, badge(row), " ",
      row.is_session && make("button", { className: "tag", onclick: () => watch(row.file) }, "watch"), quiet(row.detail)),
    make("td", {}, row.created.split(" ").flatMap((part) => part && [figure(part), " "])),
    make("td", {}, row.metric, own),
    row.cells.map(cell));
}

function show() {
  const { all, matching, headings, rows } = view;
  fill("count", matching.length === all ? `${all}` : `${matching.length} of ${all}`, String);
  fill("sort", headings, () => headings.map(([key, label]) => make("option", { value: key }, `by ${label}`)));
  byId("sort").value = view.sort_key;
  fill("direction", isFalling() ? "↓ falling" : "↑ rising", String);
  const onchange = (event) => tick(view.matching, event.target.checked);
  fill("head", [headings, sort()], () => make("tr", {},
    make("th", {}, make("input", { type: "checkbox", ariaLabel: "Tick all that match", onchange })),
    headings.slice(0, FIRST_COLUMNS).map(heading),
    make("th", {}, "score"),
    headings.slice(FIRST_COLUMNS).map(heading)));
  fill("rows", [rows, headings], () => rows.map(showRow));
  byId("more").hidden = rows.length === matching.length;
  showTicks();
}

// Rows that answer another search must not stand under a refused one.
function complain(text) {
  fill("complaint", text, String);
  byId("found").hidden = byId("count").hidden = Boolean(text);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++asked;
  try {
    const answer = view && document.hidden ? view : await ask("api/sessions", [...filter(), ["rows", most]]);
    if (mine !== asked) return;
    view = answer;
    show();
    complain("");
  } catch (error) {
    if (mine !== asked) return;
    if (error.status) complain(error.message);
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
