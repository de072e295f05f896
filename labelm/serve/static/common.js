// Text reaches the page only as text nodes, so that nothing in a session is ever taken for markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const drawn = new Map();

export function hasChanged(id, data) {
  const text = JSON.stringify(data ?? null);
  return drawn.get(id) !== text && Boolean(drawn.set(id, text));
}

// Only when the data has changed, so that a selection or a tap survives the next refresh.
export function fill(id, data, children) {
  if (hasChanged(id, data)) byId(id).replaceChildren(...[children(data)].flat(2).filter(Boolean));
}

export function address(path, pairs) {
  return `${path}?${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

export async function ask(path, pairs) {
  const response = await fetch(address(path, pairs), { signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

// What is watched, searched and sorted is kept in the address, for a reload or a bookmark.
export const kept = (name) => new URLSearchParams(location.search).get(name) ?? "";

export function keep(name, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(null, "", url);
}

export function watch(file) {
  keep("watch", file);
  dispatchEvent(new Event("watch"));
  scrollTo(0, 0);
}

export const badge = (entry) => make("span", { className: `badge ${entry.mood}` }, entry.state);
export const light = (entry) => (entry.simulated || entry.recorded_elsewhere) &&
  make("span", { className: "badge simulated" }, entry.simulated ? "simulated" : "recorded elsewhere");
export const quiet = (text) => text && make("p", { className: "quiet" }, text.replaceAll(" %", "\u00a0%"));
export const link = (text, href) => make("a", { className: "button", href, target: "_blank" }, text);

keep("token", ""); // the cookie has it now
