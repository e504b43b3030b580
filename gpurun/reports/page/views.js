// Draws the view that the address names, and turns each control into a change of the address.

const views = all("[data-view]");
const shownView = () => views.find((view) => !view.hidden);
const tabOf = (view) => document.querySelector(`[data-tab=${view.id}]`);

function draw() {
  const state = currentState();
  const [terms, view] = [termsOf(state.q), views.find(({ id }) => id === state.view) ?? views[0]];
  const found = everyCase.filter((position) => terms.every((term) => term.cases[position]));
  for (const one of views) {
    one.hidden = one !== view;
    searchItems(one, terms);
    const count = drawTab(one, state, found);
    if (one === view) byId("nothing").hidden = !terms.length || count > 0;
  }
  if (byId("search").value !== (state.q ?? "")) byId("search").value = state.q ?? "";
  if (view.id === "cases") drawCases(state, found, history.state?.open);
  if (view.id === "where") drawHeatMap(state, found);
  drawTables(view, state);
}

function drawTab(view, state, found) {
  const items = all(view.id === "findings" ? ".card:not([hidden])" : "[data-item]:not([hidden])", view);
  const kernels = new Set(items.map((item) => item.dataset.group)).size; // each is in several sections
  const [tab, count] = [tabOf(view), { cases: found.length, where: found.length || items.length, kernels }[view.id] ?? items.length];
  Object.assign(tab, { href: addressOf({ view: view.id, q: state.q }), ariaCurrent: view.hidden ? null : "page" });
  tab.lastElementChild.textContent = state.q || !["where", "time"].includes(view.id) ? number(count) : "";
  return count;
}

// navigator.clipboard is absent where a CI server gives out the page over plain HTTP.
function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  button.onblur = () => (button.textContent = "Copy");
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-sort]")) sortBy(target);
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-unfold]")) unfold(target);
  if (target.href === location.href) history.replaceState(null, ""); // or the place that was kept would win over the link's
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
// One search is one step back, however many keys it took.
byId("search").oninput = ({ target }) => change({ q: target.value || null }, { replace: "q" in currentState() });
for (const id of ["status", "rows", "columns"]) byId(id).onchange = ({ target }) => change({ [id]: target.value || null });
byId("clear").onclick = () => {
  change({ group: null, machine: null, rows: null, columns: null, row: null, column: null });
  byId("status").focus();
};
for (const card of sources.values()) card.firstElementChild.onclick = () => amend({ source: card.open ? null : card.dataset.source });
byId("heat").onkeydown = moveInMap;
window.onpopstate = () => arrive(shownView());
arrive();
