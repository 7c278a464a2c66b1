// A page of rows: a list if they look like documents, and otherwise a table.

import { equality } from "./api.js";
import { asText, element, highlighted, linked, marked, shortened, snippetPieces, withoutMarkdown } from "./nodes.js";

const TITLES = ["title", "headline", "subject", "name"];
const ADDRESSES = ["url", "uri", "link", "path"];
const MAX_COLUMNS = 24;
const MAX_FACT_LENGTH = 28;
/** About as many characters as fit on a line. */
const FACTS_LENGTH = 100;

/** Decides from `/stats` which columns to ask for, and what part each plays. */
export function layoutOf(stats) {
  const short = stats.columns.filter((column) => !column.blob);
  const named = (names) => names.map((name) => short.find((column) => column.name.toLowerCase() === name)).find(Boolean);
  const indexed = new Set(stats.index?.map((field) => field.name));
  const [title, address] = [named(TITLES), named(ADDRESSES)];
  const isDocuments = Boolean(address || indexed.has(title?.name));
  const first = short.slice(0, MAX_COLUMNS);
  const shown = isDocuments ? first.filter((column) => ![title, address].includes(column) && !indexed.has(column.name)) : first;
  const fetched = [title?.name, address?.name, stats.key, ...shown.map((column) => column.name)];
  return {
    isDocuments,
    title: title?.name,
    address: address?.name,
    shown,
    indexed,
    fetched: [...new Set(["_row", ...fetched.filter((name) => typeof name === "string")])],
  };
}

export function titleOf(row, layout) {
  const name = [layout.title, layout.address].find((name) => name !== undefined && row[name]);
  return name === undefined ? undefined : shortened(asText(row[name]), 300);
}

/** The words that the server marked in any of the snippets. */
export function markedWords(rows) {
  const words = rows.flatMap((row) => snippetPieces(row._snippet).filter((piece, place) => piece && place % 2));
  return [...new Set(words)];
}

/** `actions` has `opener(row, children)`, which makes a row's link, and `narrow(filter)`. */
export function listing(rows, layout, actions) {
  const words = markedWords(rows);
  return layout.isDocuments
    ? element("ol", { className: "documents" }, rows.map((row) => documentItem(row, layout, words, actions)))
    : table(rows, layout, words, actions);
}

function documentItem(row, layout, words, actions) {
  const address = layout.address && row[layout.address] ? asText(row[layout.address]) : "";
  let room = FACTS_LENGTH;
  const facts = layout.shown.filter(({ name }) => {
    const text = row[name] === null ? "" : asText(row[name]);
    return text && text.length <= MAX_FACT_LENGTH && (room -= name.length + text.length + 3) >= 0;
  });
  const snippet = layout.indexed.has("markdown") ? withoutMarkdown(String(row._snippet ?? "")) : row._snippet;
  const title = highlighted(titleOf(row, layout) ?? `Row ${row._row}`, words);
  return element(
    "li",
    {},
    element("div", { className: "address" }, linked(address, shortened(address.replace(/^https?:\/\//i, ""), 200))),
    element("h2", { dir: "auto" }, actions.opener(row, title)),
    snippet && element("p", { className: "snippet", dir: "auto" }, marked(snippetPieces(snippet))),
    element(
      "div",
      { className: "facts" },
      facts.map(({ name }) => fact(name, row[name], actions)),
      "_score" in row && element("span", { className: "score", title: "BM25F score" }, scoreOf(row)),
    ),
  );
}

function scoreOf(row) {
  return Number(asText(row._score)).toFixed(2);
}

function fact(name, value, actions) {
  const filter = equality(name, value);
  const properties = { disabled: !filter, title: filter ?? "", tabIndex: -1, onclick: () => actions.narrow(filter) };
  return element("button", properties, element("bdi", {}, shortened(name, 40)), element("bdi", {}, asText(value)));
}

function table(rows, layout, words, actions) {
  const isRanked = "_score" in rows[0];
  // A snippet would only repeat a column that is shown whole.
  const isWhole = (name) => layout.shown.some((it) => it.name === name) && rows.every((row) => asText(row[name]).length <= 120);
  const hasSnippet = isRanked && ![...layout.indexed].every(isWhole);
  const matched = layout.shown.filter((column) => isRanked && layout.indexed.has(column.name));
  const columns = [...matched, ...layout.shown.filter((column) => !matched.includes(column))];
  const classOf = (column) => (/^(u?int|float|decimal)/i.test(column.type) ? "number" : "");
  const cell = (row, column) => {
    const value = row[column.name];
    if (value === null) return element("td", { className: `null ${classOf(column)}` }, "null");
    const text = highlighted(shortened(asText(value), 120), matched.includes(column) ? words : []);
    return element("td", { className: classOf(column) }, element("bdi", {}, text));
  };
  const line = (row) => {
    const link = actions.opener(row, [asText(row._row)]);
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
  const head = element(
    "tr",
    {},
    element("th", { className: "number" }, "row"),
    isRanked && element("th", { className: "number" }, "score"),
    hasSnippet && element("th", {}, "match"),
    columns.map((column) => element("th", { className: classOf(column), title: column.type }, shortened(column.name, 60))),
  );
  const body = element("tbody", {}, rows.map(line));
  return element("div", { className: "table" }, element("table", {}, element("thead", {}, head), body));
}
