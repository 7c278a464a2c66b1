// A page of rows: a list if they look like documents, and otherwise a table.

import { offeredEquality } from "./filters.js";
import { identityOf } from "./identity.js";
import { asText, element, highlighted, linked, marked, shortened, snippetPieces, withoutMarkdown } from "./nodes.js";
import { sortingHead } from "./sort.js";

const MAX_FACT_LENGTH = 28;
/** About as many characters as fit on a line. */
const FACTS_LENGTH = 100;
const MAX_CELL_LENGTH = 120;

export function titleOf(row, layout) {
  const name = [layout.title, layout.address].find((name) => name !== undefined && row[name]);
  return name === undefined ? undefined : shortened(asText(row[name]), 300);
}

/** The words that the server marked in any of the snippets. */
export function markedWords(rows) {
  const words = rows.flatMap((row) => snippetPieces(row._snippet).filter((piece, place) => piece && place % 2));
  return [...new Set(words)];
}

/** `actions` has `opener(identity, children)`, which makes a row's link, and what the buttons do. */
export function listing(page, pattern, actions) {
  const { results, ids, layout } = page;
  const opener = (place, children) => actions.opener(identityOf(results[place], ids[place], layout), children);
  const view = { ...page, pattern, opener, actions };
  if (!layout.isDocuments) return table(view);
  return element("ol", { className: "documents" }, results.map((row, place) => documentItem(row, place, view)));
}

function documentItem(row, place, { ids, layout, isRanked, pattern, opener, actions }) {
  const address = layout.address && row[layout.address] ? asText(row[layout.address]) : "";
  const shownAddress = shortened(address.replace(/^https?:\/\//i, ""), 200);
  let room = FACTS_LENGTH;
  const facts = layout.shown.filter(({ name }) => {
    const text = row[name] === null ? "" : asText(row[name]);
    return text && text.length <= MAX_FACT_LENGTH && (room -= name.length + text.length + 3) >= 0;
  });
  const snippet = layout.indexed.has("markdown") ? withoutMarkdown(String(row._snippet ?? "")) : row._snippet;
  const title = highlighted(titleOf(row, layout) ?? `Row ${row._row}`, pattern);
  const like = { className: "like", tabIndex: -1, onclick: () => actions.findLike(ids[place]) };
  const isAddressCut = address.length > layout.maxChars;
  return element(
    "li",
    {},
    element("div", { className: "address" }, isAddressCut ? shownAddress : linked(address, shownAddress)),
    element("h2", { dir: "auto" }, opener(place, title)),
    isRanked && snippet && element("p", { className: "snippet", dir: "auto" }, marked(snippetPieces(snippet))),
    element(
      "div",
      { className: "facts" },
      facts.map((column) => fact(column, row[column.name], actions.narrow)),
      layout.indexed.size > 0 && element("button", like, "more like this"),
      isRanked && element("span", { className: "score", title: "Score" }, scoreOf(row)),
    ),
  );
}

function scoreOf(row) {
  const score = Number(asText(row._score));
  // Fused scores are all below 0.04.
  return score.toFixed(Math.abs(score) < 0.1 ? 4 : 2);
}

function fact(column, value, narrow) {
  const filter = offeredEquality(column, value);
  const properties = { disabled: !filter, title: filter ?? "", tabIndex: -1, onclick: () => narrow(filter) };
  return element("button", properties, element("bdi", {}, shortened(column.name, 40)), element("bdi", {}, asText(value)));
}

function table({ results: rows, layout, isRanked, sort, pattern, opener, actions }) {
  // A snippet would only repeat a column that is shown whole.
  const isShort = (name) => rows.every((row) => asText(row[name]).length <= MAX_CELL_LENGTH);
  const isWhole = (name) => layout.shown.some((column) => column.name === name) && isShort(name);
  const hasSnippet = isRanked && ![...layout.indexed].every(isWhole);
  const matched = layout.shown.filter((column) => isRanked && layout.indexed.has(column.name));
  // The columns that matched come first, but for long ones, which the snippet speaks for.
  const leading = matched.filter((column) => !hasSnippet || isShort(column.name));
  const columns = [...leading, ...layout.shown.filter((column) => !leading.includes(column))];
  const classOf = (column) => (/^(u?int|float|decimal)/i.test(column.type) ? "number" : "");
  const cell = (row, column) => {
    const value = row[column.name];
    if (value === null) return element("td", { className: `null ${classOf(column)}` }, "null");
    const text = highlighted(shortened(asText(value), MAX_CELL_LENGTH), matched.includes(column) ? pattern : null);
    return element("td", { className: classOf(column) }, element("bdi", {}, text));
  };
  const line = (row, place) => {
    const link = opener(place, [asText(row._row)]);
    const onclick = (event) => event.target !== link && getSelection().isCollapsed && link.click();
    return element(
      "tr",
      { onclick },
      element("td", { className: "number" }, link),
      isRanked && element("td", { className: "number score" }, scoreOf(row)),
      hasSnippet && element("td", { className: "snippet", dir: "auto" }, marked(snippetPieces(row._snippet))),
      columns.map((column) => cell(row, column)),
    );
  };
  const columnHead = (column) => {
    const properties = { className: classOf(column), title: column.type };
    const text = shortened(column.name, 60);
    return layout.sortable.includes(column) ? sortingHead(column, properties, text, sort, actions) : element("th", properties, text);
  };
  const head = element(
    "tr",
    {},
    element("th", { className: "number" }, "row"),
    isRanked && element("th", { className: "number" }, "score"),
    hasSnippet && element("th", {}, "match"),
    columns.map(columnHead),
  );
  const body = element("tbody", {}, rows.map(line));
  return element("div", { className: "table" }, element("table", {}, element("thead", {}, head), body));
}
