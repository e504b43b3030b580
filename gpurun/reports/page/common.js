"use strict";
// Text from tests enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const data = JSON.parse(byId("data").textContent);
const everyCase = data.status.map((_, position) => position);
const valueOf = (column, position) => column.values[column.at[position]];
const number = (count) => count.toLocaleString("en");
const { compare } = new Intl.Collator("en", { numeric: true });

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// What stands in backticks is code.
const prose = (text) => text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? element("code", { className: "quoted" }, part) : part));

function styleOf(status) {
  return `status ${data.statuses[status].wrong ? "wrong" : data.statuses[status].name}`;
}

function badge(status) {
  const { symbol, label } = data.statuses[status];
  return element("span", { className: styleOf(status) }, `${symbol} ${label}`);
}

// Pairs of a status and its count, worst first.
function tally(positions) {
  const counts = new Map();
  for (const position of positions) counts.set(data.status[position], (counts.get(data.status[position]) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => a - b);
}

// The address holds all state, so that a reload, a sent link and Back all give the same view.

const currentState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value != null))}`;
const dimensionNamed = (name) => data.dimensions.find((one) => one.name === name);

// As in "seconds", or "-seconds" for the largest first.
function sortOf(state) {
  return { key: state.sort?.replace(/^-/, ""), sign: state.sort?.startsWith("-") ? -1 : 1 };
}
