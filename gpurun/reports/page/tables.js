// The tables that the templates drew: their order, and how much of each is shown.

const ROWS_WHILE_FOLDED = 25;
const firstOrders = new Map(all("[data-sorted]").map((table) => [table, [...table.tBodies[0].rows]]));

// On a phone a row is a card, in which each cell carries its heading.
for (const [table, rows] of firstOrders) {
  const headings = all("[data-sort]", table).map((button) => button.textContent);
  for (const cell of rows.flatMap((row) => all("td", row))) {
    if (cell.textContent.trim()) cell.dataset.heading = headings[cell.cellIndex];
  }
}

function drawTables(view, state) {
  const { key, sign } = sortOf(state);
  for (const button of all("[data-sort]", view)) {
    button.parentNode.ariaSort = button.dataset.sort !== key ? null : sign < 0 ? "descending" : "ascending";
  }
  for (const table of all("[data-sorted]", view)) {
    const [rows, column] = [[...firstOrders.get(table)], table.querySelector("[aria-sort]")?.cellIndex];
    const order = (a, b) => (a.dataset.value ? a.dataset.value - b.dataset.value : compare(a.textContent, b.textContent));
    if (column != null) rows.sort((a, b) => sign * order(a.cells[column], b.cells[column]));
    table.tBodies[0].append(...rows);
  }
  for (const button of all("[data-unfold]", view)) {
    const rows = rowsAbove(button);
    const rest = state[button.closest("section").id] ? [] : rows.slice(ROWS_WHILE_FOLDED);
    for (const row of rest) row.hidden = true;
    Object.assign(button, { hidden: !rest.length, textContent: `Show all ${number(rows.length)} ${button.dataset.unfold}` });
  }
}

const rowsAbove = (button) => all("tbody tr:not([hidden])", button.closest("section"));

function unfold(button) {
  amend({ [button.closest("section").id]: "all" });
  draw();
  const row = rowsAbove(button)[ROWS_WHILE_FOLDED];
  (row.querySelector("a") ?? Object.assign(row, { tabIndex: -1 })).focus();
}

function sortBy(button) {
  const [key, heading] = [button.dataset.sort, button.parentNode];
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".number");
  change({ sort: descending ? `-${key}` : key });
}
