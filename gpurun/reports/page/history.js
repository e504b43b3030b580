// Moves through the history. The address says what is shown, and the entry's state says where the reader was in it.

const controlsOf = (view) => all("a, button, select, summary", view);
const sources = new Map(all("[data-source]").map((card) => [card.dataset.source, card]));

// A new choice of what to show, which starts from the top of the list.
function change(changes, { replace = false } = {}) {
  remember();
  const state = { ...currentState(), case: null, source: null, from: null, to: null, ...changes };
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(state));
  draw();
}

// A detail of what is shown, which is no step for Back.
const amend = (changes) => history.replaceState(history.state, "", addressOf({ ...currentState(), ...changes }));

function remember() {
  const [view, map] = [shownView(), byId("map")];
  const place = {
    page: [scrollX, scrollY],
    map: [map.scrollLeft, map.scrollTop],
    focus: controlsOf(view).indexOf(document.activeElement),
    open: view.id === "cases" ? openCases() : [],
  };
  history.replaceState(place, "");
}

// After a load, a link, Back or Forward.
function arrive(cameFrom) {
  draw();
  const [place, view, state] = [history.state, shownView(), currentState()];
  const linked = sources.get(state.source) ?? byId(`case-${state.case}`);
  if (view.contains(linked)) linked.open = true;
  // The link that led here has just been hidden, and the keyboard's place would be lost with it.
  if (cameFrom && cameFrom !== view) tabOf(view).focus();
  if (place) {
    controlsOf(view)[place.focus]?.focus({ preventScroll: true });
    byId("map").scrollTo(...place.map);
    scrollTo(...place.page);
  } else if (view.contains(linked)) {
    linked.firstElementChild.focus({ preventScroll: true });
    (linked.closest("tr") ?? linked).scrollIntoView();
  }
}

// The browser would scroll before the view is drawn.
history.scrollRestoration = "manual";
for (const type of ["click", "scrollend", "beforeunload"]) addEventListener(type, remember, { capture: true });
