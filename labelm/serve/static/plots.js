// Plotly reads tags in its labels, so it is given numbers and fixed words only.

import { byId, hasChanged } from "./common.js";

const BLUE = "#0072B2";
const ORANGE = "#D55E00";

function draw(id, data, traces, xaxis, yTitle) {
  byId(id).hidden = !data;
  if (!data || !window.Plotly || !hasChanged(id, data)) return;
  const axis = { fixedrange: true, automargin: true, gridcolor: "#e6e9ec", zerolinecolor: "#b8bec6" };
  const layout = {
    margin: { l: 50, r: 8, t: 26, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    hovermode: "x unified",
    dragmode: false,
    xaxis: { ...axis, showgrid: false, zeroline: false, ...xaxis(data) },
    yaxis: { ...axis, rangemode: "tozero", exponentformat: "none", title: { text: yTitle } },
  };
  window.Plotly.react(id, traces(data), layout, { displayModeBar: false, responsive: true });
}

export function drawHidden(hidden) {
  const masks = [...Array(hidden?.masks ?? 0).keys()];
  const width = 34; // the 31 lines, and a gap before the next mask
  const x = masks.flatMap((mask) => hidden.lines.map((line) => line + width * mask));
  const marker = { color: ORANGE, symbol: "diamond", size: masks.length > 2 ? 3 : 6 };
  const traces = ({ measured, model }) => [
    { type: "bar", name: "measured", x, y: measured, marker: { color: BLUE } },
    { type: "scatter", mode: "markers", name: "model", x, y: model, marker },
  ];
  const byMask = { title: { text: "Mask, with its lines" }, tickvals: masks.map((m) => width * m), ticktext: masks };
  draw("hidden", hidden, traces, () => (masks.length > 1 ? byMask : { title: { text: "Line" } }), "Share of the light");
}

export function drawDrift(drift) {
  const isLong = drift?.minutes?.at(-1) > 180;
  const x = drift?.minutes?.map((minutes) => (isLong ? minutes / 60 : minutes));
  const mode = x?.length < 40 ? "lines+markers" : "lines";
  const traces = ({ drift_db, trim_db }) => [
    { type: "scatter", mode, name: "drift left", x, y: drift_db, line: { color: BLUE } },
    { type: "scatter", mode, name: "RF trim", x, y: trim_db, line: { color: ORANGE, shape: "hv" } },
  ];
  const xaxis = () => ({ title: { text: `Bench time (${isLong ? "h" : "min"})` } });
  draw("drift", x && drift, traces, xaxis, "dB of RF level");
}
