"use strict";
// Text from tests enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const everyCase = data.status.map((_, position) => position);
const PAGE = 200;
const MOST_ROWS = 300;
const MOST_COLUMNS = 64;
let picked = null; // the cases of a finding, a guard or a cell
let matching = [];
let haystacks = null;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const valueOf = (column, position) => column.values[column.at[position]];
const number = (count) => count.toLocaleString("en");

function styleOf(status) {
  const [name, , , wrong] = data.statuses[status];
  return `status ${wrong ? "wrong" : name}`;
}

function badge(status) {
  const [, symbol, label] = data.statuses[status];
  return element("span", { className: styleOf(status) }, `${symbol} ${label}`);
}

function tally(positions) {
  const counts = new Map();
  for (const position of positions) counts.set(data.status[position], (counts.get(data.status[position]) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => a - b); // worst first
}

// The heat map

function sortedValues(dimension, most) {
  const order = dimension.values.map((_, index) => index);
  const { compare } = new Intl.Collator("en", { numeric: true });
  return order.sort((a, b) => compare(dimension.values[a], dimension.values[b])).slice(0, most);
}

function drawMap() {
  const [down, across] = ["rows", "columns"].map((id) => data.dimensions[byId(id).value]);
  const cells = new Map();
  for (const position of everyCase) {
    const key = down.at[position] * across.values.length + across.at[position];
    if (!cells.has(key)) cells.set(key, []);
    cells.get(key).push(position);
  }
  const [rows, columns] = [sortedValues(down, MOST_ROWS), sortedValues(across, MOST_COLUMNS)];
  const name = (dimension, index) => dimension.values[index] || "(not taken)";
  const head = columns.map((column) => element("th", { scope: "col" }, name(across, column)));
  const body = rows.map((row) => {
    const boxes = columns.map((column) => {
      const label = `${down.name}=${name(down, row)}, ${across.name}=${name(across, column)}`;
      const positions = cells.get(row * across.values.length + column);
      return element("td", {}, positions ? mapCell(positions, label) : "");
    });
    return element("tr", {}, element("th", { scope: "row" }, name(down, row)), ...boxes);
  });
  const cut = rows.length < down.values.length || columns.length < across.values.length;
  const caption = element("caption", {}, cut ? `The first ${rows.length} rows and ${columns.length} columns` : "");
  byId("heat").replaceChildren(caption, element("tr", {}, element("td"), ...head), ...body);
  byId("heat").querySelector("button")?.setAttribute("tabindex", 0);
}

function mapCell(positions, label) {
  const counts = tally(positions);
  const spoken = counts.map(([status, count]) => `${number(count)} ${data.statuses[status][2]}`).join(", ");
  const shown = counts.map(([status, count]) => `${data.statuses[status][1]} ${number(count)}`).join("   ");
  const properties = { className: styleOf(counts[0][0]), title: spoken, ariaLabel: `${label}: ${spoken}`, tabIndex: -1 };
  const button = element("button", properties, shown);
  button.onclick = () => {
    pick(positions, label);
    button.ariaPressed = "true";
  };
  return button;
}

function moveInMap(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  let cell = event.target.closest("td");
  while (step && cell) {
    cell = byId("heat").rows[cell.parentNode.rowIndex + step[0]]?.cells[cell.cellIndex + step[1]];
    const button = cell?.querySelector("button");
    if (button) {
      [event.target.tabIndex, button.tabIndex] = [-1, 0];
      button.focus();
      return event.preventDefault();
    }
  }
}

// The cases

function pick(positions, label) {
  picked = positions;
  for (const button of document.querySelectorAll("[aria-pressed]")) button.ariaPressed = null;
  Object.assign(byId("clear"), { hidden: !positions, textContent: `Clear: ${label}` });
  byId("search").value = byId("status").value = "";
  filter();
  if (positions) byId("count").scrollIntoView({ block: "center" });
}

function where(position) {
  const shown = data.dimensions.filter((one) => one.axis && one.values.length > 1 && valueOf(one, position));
  return shown.map((one) => `${one.name}=${valueOf(one, position)}`).join(" ");
}

function search(positions, words) {
  const lower = (texts) => texts.map((text) => text.toLowerCase());
  haystacks ??= {
    own: lower(everyCase.map((position) => `${data.nodeid[position]} ${where(position)}`)),
    shared: [data.explanation, data.output].map((column) => ({ at: column.at, values: lower(column.values) })),
  };
  for (const word of words) {
    const hits = haystacks.shared.map(({ at, values }) => ({ at, values: values.map((text) => text.includes(word)) }));
    positions = positions.filter((n) => haystacks.own[n].includes(word) || hits.some((column) => valueOf(column, n)));
  }
  return positions;
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const status = byId("status").value;
  matching = (picked ?? everyCase).filter((position) => status === "" || data.status[position] === Number(status));
  if (words.length) matching = search(matching, words);
  matching.sort((a, b) => data.status[a] - data.status[b] || a - b);
  byId("count").textContent = `${number(matching.length)} of ${number(everyCase.length)} cases`;
  byId("list").tBodies[0].replaceChildren();
  showMore();
}

function showMore() {
  const body = byId("list").tBodies[0];
  body.append(...matching.slice(body.rows.length, body.rows.length + PAGE).map(caseRow));
  byId("more").hidden = body.rows.length >= matching.length;
}

function caseRow(position) {
  const name = element("code", {}, data.nodeid[position]);
  const texts = [data.explanation, data.output].map((column) => valueOf(column, position)).filter(Boolean);
  const blocks = texts.map((text) => element("pre", { tabIndex: 0 }, text));
  return element(
    "tr",
    {},
    element("td", {}, badge(data.status[position])),
    element("td", {}, blocks.length ? element("details", {}, element("summary", {}, name), ...blocks) : name),
    element("td", { className: "quiet" }, where(position)),
    element("td", { className: "number" }, data.duration[position] ? data.duration[position].toFixed(2) : ""),
  );
}

// Start

// How well a dimension's values separate the cases of the worst status from the rest.
function separation(dimension) {
  const [[worst]] = present;
  const groups = dimension.values.map(() => ({ all: 0, worst: 0 }));
  for (const position of everyCase) {
    groups[dimension.at[position]].all += 1;
    groups[dimension.at[position]].worst += data.status[position] === worst;
  }
  return groups.reduce((sum, group) => sum + group.worst ** 2 / group.all, 0);
}

function firstDimensions() {
  const [machine, suite] = [0, 1];
  const varied = data.dimensions.flatMap((one, index) => (one.values.length > 1 ? [index] : []));
  const small = varied.filter((index) => data.dimensions[index].values.length <= 12);
  const scores = new Map(small.map((index) => [index, separation(data.dimensions[index])]));
  const [best, next] = small.filter((index) => index !== machine).sort((a, b) => scores.get(b) - scores.get(a));
  if (varied.includes(machine)) return [varied.includes(suite) ? suite : (best ?? suite), machine];
  return [best ?? varied[0] ?? suite, next ?? machine];
}

const present = tally(everyCase);
const first = firstDimensions();
["rows", "columns"].forEach((id, which) => {
  byId(id).append(...data.dimensions.map((one, index) => element("option", { value: index }, one.name)));
  Object.assign(byId(id), { value: first[which], onchange: drawMap });
});
byId("legend").append(...present.map(([status]) => badge(status)));
byId("status").append(
  element("option", { value: "" }, "any"),
  ...present.map(([status, count]) => element("option", { value: status }, `${data.statuses[status][2]} (${number(count)})`)),
);
for (const button of document.querySelectorAll("[data-group]")) {
  button.onclick = () => {
    pick(data.groups[button.dataset.group], button.dataset.label);
    byId("clear").focus();
  };
}
byId("search").oninput = byId("status").onchange = filter;
byId("clear").onclick = () => {
  pick(null, "");
  byId("search").focus();
};
byId("more").onclick = showMore;
byId("heat").onkeydown = moveInMap;
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
drawMap();
filter();
