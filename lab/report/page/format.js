"use strict";

const byId = (id) => document.getElementById(id);
const isFigure = (value) => Number.isFinite(value);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((max, value) => Math.max(max, value), 0);
const distinct = (values) => [...new Set(values)];

function median(values) {
  if (values.length === 0) return null;
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const threeDigits = new Intl.NumberFormat("en-US", {maximumSignificantDigits: 3});
const asCount = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0}).format;
const asNumber = threeDigits.format;
const asFactor = (value) => (value < 100 ? value.toFixed(2) : asCount(value)) + "×";
const asShare = (share) => asNumber(100 * share) + "%";
const counted = (count, noun) => `${asCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, max_length) => (text.length > max_length ? text.slice(0, max_length - 1) + "…" : text);

function inUnits(value, units, show = asNumber) {
  if (value === 0) return "0";
  let step = 0;
  for (; value >= 999.5 && step < units.length - 1; ++step) value /= 1000;
  return `${show(value)} ${units[step]}`;
}

const asTime = (microseconds, show) => inUnits(microseconds * 1000, ["ns", "µs", "ms", "s"], show);
const asBytes = (bytes) => inUnits(bytes, ["B", "KB", "MB", "GB", "TB"]);
const asRate = (gbps) => inUnits(gbps * 1000, ["Mb/s", "Gb/s", "Tb/s"]);
// Ticks late in a run can differ only in their last digits.
const asMoment = (microseconds) => asTime(microseconds, (value) => String(Number(value.toPrecision(7))));

// Strings become text nodes, so nothing from a lab file is ever read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function swatch(colour) {
  const node = html("span", {class: "swatch"});
  node.style.background = colour;
  return node;
}

function figureCell(value, show) {
  return html("td", {class: value ? "number" : "number zero"}, isFigure(value) ? show(value) : "–");
}

// Okabe and Ito's colours, which the colour-blind can tell apart. Longer lists are sweeps, and get a ramp.
const palette = ["#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#3b4656", "#b5a800"];

function colourAt(index, count = 1) {
  if (count <= palette.length) return palette[index % palette.length];
  const along = index / (count - 1);
  return `hsl(${Math.round(270 - 210 * along)}, 60%, ${Math.round(28 + 22 * along)}%)`;
}
