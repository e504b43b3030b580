// The search. Each term must be in a case, or else in the text of the finding or row that holds the case.

const folded = (text) => text.toLowerCase().replaceAll("`", "");
const textOf = (item) => [item.dataset.item, ...[...(item.cells ?? [item])].map((part) => part.textContent)].join(" ");
const itemTexts = new Map(all("[data-item]").map((item) => [item, folded(textOf(item))]));
let searchable = null;

function indexForSearch() {
  const statuses = { at: data.status, values: data.statuses.map(({ name, label }) => `${name} ${label}`) };
  const axes = data.dimensions.map(({ name, at, values }) => ({ at, values: values.map((one) => one && `${name}=${one}`) }));
  const columns = [statuses, data.result, data.parameters, data.explanation, data.output, ...axes];
  return {
    names: everyCase.map((position) => folded(`${data.nodeid[position]} ${data.id[position]}`)),
    columns: columns.map(({ at, values }) => ({ at, values: values.map(folded) })),
    groups: data.groups.filter((group) => group.foundBy).map(({ foundBy, cases }) => ({ text: folded(foundBy), cases })),
  };
}

// A term is a word, or a phrase in quotes. `cases` says which cases have it, and `ownCases` which in their own texts.
function termsOf(query = "") {
  return [...query.matchAll(/"([^"]*)("|$)|\S+/g)].map(([typed, phrase, closed]) => {
    searchable ??= indexForSearch();
    const wanted = folded(phrase ?? typed);
    const isIn = closed ? wholly(wanted) : (text) => text.includes(wanted);
    const columns = searchable.columns.map(({ at, values }) => ({ at, values: values.map(isIn) }));
    const hits = columns.filter((column) => column.values.includes(true));
    const ownCases = searchable.names.map((name, position) => isIn(name) || hits.some((column) => valueOf(column, position)));
    const cases = [...ownCases];
    for (const group of searchable.groups) if (isIn(group.text)) for (const position of group.cases) cases[position] = true;
    return { typed, isIn, cases, ownCases };
  });
}

// "test_a" is not in test_ab or test_a.py, and "n=1" is not in n=16, n=1.5 or len=1.
function wholly(phrase) {
  const [before, after] = [/^\w/.test(phrase) ? "\\b" : "", /\w$/.test(phrase) ? "(?!\\.?\\w)" : ""];
  const pattern = new RegExp(before + phrase.replace(/\W/g, "\\$&") + after);
  return (text) => pattern.test(text);
}

// Shows the findings and rows that match, and narrows their links to the cases that do.
function searchItems(view, terms) {
  const where = view.id === "findings" ? "ownCases" : "cases"; // one finding's kind must not bring in its cases' others
  for (const item of all("[data-item]", view)) {
    const [group, left] = [item.dataset.group, terms.filter((term) => !term.isIn(itemTexts.get(item)))];
    const cases = data.groups[group]?.cases ?? [];
    const matching = left.reduce((positions, term) => positions.filter((position) => term[where][position]), cases);
    item.hidden = left.length > 0 && !matching.length;
    const [part, isPart] = [item.querySelector("[data-part]"), matching.length < cases.length];
    if (!part || item.hidden) continue;
    part.textContent = isPart ? `${number(matching.length)} of ` : "";
    part.parentNode.href = addressOf({ view: "cases", group, q: isPart ? left.map((term) => term.typed).join(" ") : null });
  }
  for (const section of all("[data-items]", view)) section.hidden = !section.querySelector("[data-item]:not([hidden])");
}
