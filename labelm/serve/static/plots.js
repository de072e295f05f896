// The two charts, as SVG. They are drawn in the screen's own pixels, so that text keeps its size on a phone.

import { byId, hasChanged } from "./common.js";

const BLUE = "#0072B2";
const ORANGE = "#D55E00";
const HEIGHT = 240;
const [LEFT, RIGHT, TOP, BOTTOM] = [58, 10, 26, 40]; // the margins, for the labels and the legend
const TICK_SPACING = 60;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat());
  return element;
}

const label = (text, x, y, anchor, more) => shape("text", { x, y, "text-anchor": anchor, ...more }, text);

// About so many round numbers between the two bounds, each with its text.
function roundTicks([low, high], count) {
  const rough = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  return values.map((value) => [value, String(Number(value.toPrecision(6)))]);
}

// The range of these values and of zero, with a little room. It is at least `least` high.
function rangeOf(values, least) {
  return [1.05 * Math.min(0, ...values), 1.05 * Math.max(least, ...values)];
}

// `marks` gets the two functions that turn values into pixels, and returns the shapes of the data.
function draw(id, data, { xRange, yRange, xTicks, xTitle, yTitle, legend, marks }) {
  const width = byId(id).clientWidth;
  if (!hasChanged(id, [data, width])) return;
  const scale = ([low, high], from, to) => (value) => from + ((to - from) * (value - low)) / (high - low);
  const x = scale(xRange, LEFT, width - RIGHT);
  const y = scale(yRange, HEIGHT - BOTTOM, TOP);
  const ticks = xTicks ?? roundTicks(xRange, Math.min(width / TICK_SPACING, 10));
  const stride = Math.ceil((ticks.length * TICK_SPACING) / 2 / width);
  byId(id).replaceChildren(shape("svg", { role: "img", "aria-label": `${yTitle} against ${xTitle}` },
    roundTicks(yRange, 5).flatMap(([value, text]) => [
      shape("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
      label(text, LEFT - 5, y(value) + 4, "end"),
    ]),
    ticks.filter((_, n) => n % stride === 0).map(([value, text]) => label(text, x(value), HEIGHT - BOTTOM + 16, "middle")),
    label(xTitle, (LEFT + width) / 2, HEIGHT - 5, "middle"),
    label(yTitle, -(HEIGHT - BOTTOM + TOP) / 2, 11, "middle", { transform: "rotate(-90)" }),
    shape("text", { x: LEFT - 12, y: 14 },
      legend.flatMap(([sign, fill, name]) => [shape("tspan", { fill, dx: 12 }, sign), ` ${name}`])),
    marks(x, y)));
}

export function drawHidden(hidden) {
  if (!hidden) return;
  const { lines, masks, measured, model } = hidden;
  const [lowest, highest] = [Math.min(...lines), Math.max(...lines)];
  const period = highest - lowest + 4; // a mask's lines, and a gap before the next mask's
  const place = (node) => lines[node % lines.length] + period * Math.floor(node / lines.length);
  const middles = Array.from({ length: masks }, (_, mask) => [(lowest + highest) / 2 + period * mask, `${mask}`]);
  draw("hidden", hidden, {
    xRange: [lowest - 1, highest + 1 + period * (masks - 1)],
    yRange: rangeOf([...measured, ...model], 1e-3),
    xTicks: masks > 1 ? middles : null,
    xTitle: masks > 1 ? "Mask, with its lines" : "Line",
    yTitle: "Share of the light",
    legend: [["■", BLUE, "measured"], ["●", ORANGE, "model"]],
    marks(x, y) {
      const width = 0.8 * (x(1) - x(0));
      const bar = (value, node) => shape("rect", {
        x: x(place(node)) - width / 2, y: y(Math.max(value, 0)), width, height: Math.abs(y(value) - y(0)), fill: BLUE,
      }, shape("title", {}, `line ${lines[node % lines.length]}: measured ${value}, model ${model[node]}`));
      const r = Math.min(Math.max(width / 2, 1), 3);
      const dot = (value, node) => shape("circle", { cx: x(place(node)), cy: y(value), r, fill: ORANGE });
      return [...measured.map(bar), ...model.map(dot)];
    },
  });
}

export function drawDrift(drift) {
  if (!drift) return;
  const isLong = drift.minutes.at(-1) > 180;
  const times = drift.minutes.map((minutes) => (isLong ? minutes / 60 : minutes));
  draw("drift", drift, {
    xRange: rangeOf(times, 0.01),
    yRange: rangeOf([...drift.drift_db, ...drift.trim_db], 0.01),
    xTitle: `Bench time (${isLong ? "h" : "min"})`,
    yTitle: "dB of RF level",
    legend: [["━", BLUE, "drift after the trim"], ["━", ORANGE, "RF trim"]],
    marks(x, y) {
      // A trim holds until the next one, so it is drawn in steps. The dot shows even a single reference.
      const curve = (values, stroke, join) => [
        shape("path", { fill: "none", stroke, "stroke-width": 2,
          d: values.map((value, n) => (n ? join : (a, b) => `M${a} ${b}`)(x(times[n]), y(value))).join("") }),
        shape("circle", { cx: x(times.at(-1)), cy: y(values.at(-1)), r: 3, fill: stroke }),
      ];
      return [
        ...curve(drift.trim_db, ORANGE, (a, b) => `H${a}V${b}`),
        ...curve(drift.drift_db, BLUE, (a, b) => `L${a} ${b}`),
      ];
    },
  });
}
