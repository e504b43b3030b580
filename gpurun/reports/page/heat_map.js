// The heat map.

const MOST_ROWS = 300;
const MOST_COLUMNS = 64;
const shownValue = (value) => value || "(not taken)";
const cellLabel = (down, row, across, column) => `${down.name}=${shownValue(row)}, ${across.name}=${shownValue(column)}`;
let firstDimensions = null;

// How well a dimension's values separate the cases of one status from the rest.
function separation(dimension, status) {
  const groups = dimension.values.map(() => ({ all: 0, with: 0 }));
  for (const position of everyCase) {
    groups[dimension.at[position]].all += 1;
    groups[dimension.at[position]].with += data.status[position] === status;
  }
  return groups.reduce((sum, group) => sum + group.with ** 2 / group.all, 0);
}

// The two that best explain the worst status. A parameter that most cases lack explains little.
function chooseDimensions() {
  const [machine, suite, file] = data.dimensions;
  const isVaried = (one) => one.values.length > 1;
  const isCommon = (one) => 2 * one.at.filter((index) => one.values[index]).length > everyCase.length;
  const small = data.dimensions.filter((one) => one !== machine && isVaried(one) && one.values.length <= 12 && isCommon(one));
  const worst = tally(everyCase)[0]?.[0];
  const scores = new Map(small.map((one) => [one, separation(one, worst)]));
  const [best, next] = small.sort((a, b) => scores.get(b) - scores.get(a));
  if (isVaried(machine)) return [isVaried(suite) ? suite : (best ?? file), machine];
  if (next && (best.axis || !isVaried(file))) return [best, next];
  return [file, (best === file ? next : best) ?? machine];
}

function drawHeatMap(state, found) {
  firstDimensions ??= chooseDimensions();
  const [down, across] = ["rows", "columns"].map((id, which) => {
    const dimension = dimensionNamed(state[id]) ?? firstDimensions[which];
    if (!byId(id).length) byId(id).append(...data.dimensions.map(({ name }) => element("option", { value: name }, name)));
    byId(id).value = dimension.name;
    return dimension;
  });
  const cells = new Map();
  for (const position of found) {
    const key = `${down.at[position]} ${across.at[position]}`;
    (cells.get(key) ?? cells.set(key, []).get(key)).push(position);
  }
  const [rows, columns] = [down, across].map(({ name, at, values }) =>
    [...new Set(found.map((position) => at[position]))].sort((a, b) => (name === "machine" ? a - b : compare(values[a], values[b]))),
  );
  const isCut = rows.splice(MOST_ROWS).length + columns.splice(MOST_COLUMNS).length > 0;
  const cell = (row, column) => {
    const [positions, values] = [cells.get(`${row} ${column}`), { row: down.values[row], column: across.values[column] }];
    const target = { view: "cases", q: state.q, rows: down.name, columns: across.name, ...values };
    if (!positions) return element("td");
    const filled = element("td", {}, mapCell(positions, cellLabel(down, values.row, across, values.column), target));
    filled.dataset.heading = shownValue(values.column);
    return filled;
  };
  const heading = (scope, dimension, index) => element("th", { scope }, shownValue(dimension.values[index]));
  const top = element("tr", {}, element("th", { scope: "col" }, down.name), ...columns.map((n) => heading("col", across, n)));
  const body = rows.map((row) => element("tr", {}, heading("row", down, row), ...columns.map((column) => cell(row, column))));
  byId("heat").replaceChildren(
    isCut ? element("caption", {}, `The first ${rows.length} rows and ${columns.length} columns`) : "",
    element("thead", {}, top),
    element("tbody", {}, ...body),
  );
  // Columns are equally wide, as far as there is room.
  const widest = all("a", byId("heat")).reduce((most, bar) => Math.max(most, bar.textContent.length + 2 * bar.children.length), 0);
  byId("heat").style.setProperty("--widest", `min(${widest}ch, min(60rem, 70vw) / ${columns.length})`);
  byId("heat").querySelector("a")?.setAttribute("tabindex", 0);
  byId("legend").replaceChildren(...tally(everyCase).map(([status]) => badge(status)));
}

function mapCell(positions, label, target) {
  const counts = tally(positions);
  const spoken = counts.map(([status, count]) => `${number(count)} ${data.statuses[status].label}`).join(", ");
  const part = ([status, count]) =>
    element("span", { className: styleOf(status), style: `flex-grow: ${count}` }, `${data.statuses[status].symbol} ${number(count)}`);
  const properties = { href: addressOf(target), title: spoken, ariaLabel: `${label}: ${spoken}`, tabIndex: -1 };
  return element("a", { ...properties, className: "bar" }, ...counts.map(part));
}

// Left and right go in reading order, so they reach every cell however sparse the map is.
function moveInMap(event) {
  const [links, here] = [all("a", byId("heat")), event.target];
  const distance = (link) => Math.abs(link.parentNode.cellIndex - here.parentNode.cellIndex);
  const nearestIn = (row) => row && all("a", row).sort((a, b) => distance(a) - distance(b))[0];
  const moves = {
    ArrowLeft: () => links[links.indexOf(here) - 1],
    ArrowRight: () => links[links.indexOf(here) + 1],
    ArrowUp: () => nearestIn(here.closest("tr").previousElementSibling),
    ArrowDown: () => nearestIn(here.closest("tr").nextElementSibling),
    Home: () => links[0],
    End: () => links.at(-1),
  };
  const next = event.altKey ? null : moves[event.key]?.();
  if (!next) return;
  [here.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
  event.preventDefault();
}
