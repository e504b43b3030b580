// The list of cases.

const CASES_AT_A_TIME = 200;
const ORDERS = {
  status: (a, b) => data.status[a] - data.status[b],
  case: (a, b) => (data.nodeid[a] < data.nodeid[b] ? -1 : Number(data.nodeid[a] > data.nodeid[b])),
  where: (a, b) => shownAxes.reduce((order, axis) => order || compare(valueOf(axis, a), valueOf(axis, b)), 0),
  seconds: (a, b) => data.seconds[a] - data.seconds[b],
};
const shownAxes = data.dimensions.filter((one) => one.axis && one.values.length > 1);

function whereOf(position) {
  const taken = shownAxes.filter((axis) => valueOf(axis, position));
  return taken.map((axis) => `${axis.name}=${valueOf(axis, position)}`).join(" ");
}

// The finding, row or cell to which the list is narrowed.
function narrowing(state) {
  const [group, down, across] = [data.groups[state.group], dimensionNamed(state.rows), dimensionNamed(state.columns)];
  if (group?.cases) {
    const [members, machines] = [new Set(group.cases), dimensionNamed("machine")];
    return {
      label: state.machine ? `${group.label}, on ${state.machine}` : group.label,
      has: (position) => members.has(position) && (!state.machine || valueOf(machines, position) === state.machine),
    };
  }
  if (!down || !across || state.row == null || state.column == null) return null;
  return {
    label: cellLabel(down, state.row, across, state.column),
    has: (position) => valueOf(down, position) === state.row && valueOf(across, position) === state.column,
  };
}

function drawCases(state, found, alsoOpen = []) {
  const narrowed = narrowing(state);
  const candidates = narrowed ? found.filter(narrowed.has) : found;
  const status = data.statuses.findIndex(({ name }) => name === state.status);
  const { key, sign } = sortOf(state);
  const order = Object.hasOwn(ORDERS, key) ? ORDERS[key] : ORDERS.status;
  const listed = candidates.filter((n) => status < 0 || data.status[n] === status);
  listed.sort((a, b) => sign * order(a, b) || a - b);

  drawStatuses(candidates, status);
  byId("list").classList.toggle("without-axes", !shownAxes.length);
  byId("clear").hidden = !narrowed;
  byId("clear").replaceChildren(...prose(`Clear: ${narrowed?.label}`));
  byId("count").textContent = `${number(listed.length)} of ${number(everyCase.length)} cases`;
  const [from, to] = stretchOf(state, listed);
  const opened = new Set([Number(state.case), ...alsoOpen]);
  byId("list").tBodies[0].replaceChildren(...listed.slice(from, to).map((n) => caseRow(n, opened.has(n))));
  offerRows("earlier", from, { from: Math.max(0, from - CASES_AT_A_TIME), to }, from - 1);
  offerRows("more", listed.length - to, { from, to: to + CASES_AT_A_TIME }, to);
}

// Each count is what choosing that status would list.
function drawStatuses(candidates, chosen) {
  const counts = new Map(tally(candidates));
  const option = (value, label, count = 0) => element("option", { value }, `${label} (${number(count)})`);
  const options = data.statuses.flatMap(({ name, label }, n) => (counts.has(n) || n === chosen ? option(name, label, counts.get(n)) : []));
  byId("status").replaceChildren(option("", "any", candidates.length), ...options);
  byId("status").value = data.statuses[chosen]?.name ?? "";
}

// The rows to draw: those that the address names, or else the batch that holds the open case.
function stretchOf(state, listed) {
  const [from, to, open] = [Number(state.from), Number(state.to), listed.indexOf(Number(state.case))];
  if (from >= 0 && from < Math.min(to, listed.length) && (open < 0 || (from <= open && open < to))) return [from, to];
  const start = open < 0 ? 0 : open - (open % CASES_AT_A_TIME);
  return [start, start + CASES_AT_A_TIME];
}

// The keyboard goes on at the nearest of the new rows.
function offerRows(id, left, stretch, nearest) {
  byId(id).hidden = left <= 0;
  byId(id).textContent = `Show ${number(Math.min(left, CASES_AT_A_TIME))} ${id}`;
  byId(id).onclick = () => {
    amend(stretch);
    draw();
    all("summary", byId("list"))[nearest - stretch.from].focus();
  };
}

const openCases = () => all("details[open]", byId("list")).map(({ id }) => Number(id.replace("case-", "")));

function caseRow(position, open) {
  const summary = element("summary", {}, element("code", {}, data.nodeid[position]));
  const details = element("details", { id: `case-${position}`, open }, summary, ...(open ? aboutCase(position) : []));
  details.ontoggle = () => {
    if (details.children.length === 1) details.append(...aboutCase(position));
    remember();
  };
  summary.onclick = () => {
    if (!details.open || Number(currentState().case) === position) amend({ case: details.open ? null : position });
  };
  return element(
    "tr",
    {},
    element("td", {}, badge(data.status[position])),
    element("td", {}, details),
    element("td", { className: "quiet" }, whereOf(position)),
    element("td", { className: "number" }, data.seconds[position] ? data.seconds[position].toFixed(2) : ""),
  );
}

function aboutCase(position) {
  const facts = [`id: ${data.id[position]}`, valueOf(data.result, position), valueOf(data.parameters, position)];
  const rerun = valueOf(data.rerun, position).replace(/[\x01\x02]/g, (mark) => (mark === "\x01" ? data.nodeid : data.id)[position]);
  const copy = element("button", { type: "button" }, "Copy");
  copy.dataset.copy = "";
  const [explanation, output] = [valueOf(data.explanation, position), valueOf(data.output, position)];
  const isVerbatim = data.statuses[data.status[position]].name === "failed";
  return [
    element("p", { className: "quiet" }, facts.filter(Boolean).join(", ")),
    rerun && element("p", { className: "command" }, element("code", {}, rerun), copy),
    explanation && element("pre", { className: "message", tabIndex: 0 }, ...(isVerbatim ? [explanation] : prose(explanation))),
    output && element("pre", { tabIndex: 0 }, output),
  ];
}
