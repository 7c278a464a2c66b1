// One whole row: its short values as a list, and then its long ones.

import { offeredEquality } from "./filters.js";
import { asText, element, highlighted, linked } from "./nodes.js";

const LONG_TEXT = 200;

export function record(row, layout, pattern, actions) {
  const fields = columnsOf(row, layout).map((it) => ({ ...it, value: row[it.name], text: asText(row[it.name], 2) }));
  const isLong = ({ text }) => text.length > LONG_TEXT || text.includes("\n");
  const shown = ({ name, text }) => highlighted(text, layout.indexed.has(name) ? pattern : null);
  const entry = (field) => {
    const filter = field.type && offeredEquality(field, field.value);
    const link = linked(field.text);
    const narrow = { className: "narrow", title: filter, onclick: () => actions.narrow(filter) };
    return element(
      "div",
      {},
      element("dt", { dir: "auto" }, field.name),
      element(
        "dd",
        { className: field.value === null ? "null" : "" },
        element("bdi", {}, link === field.text ? shown(field) : link),
        filter && element("button", narrow, "filter"),
      ),
    );
  };
  const section = (field) =>
    element("section", {}, element("h3", {}, field.name), element("pre", { dir: "auto" }, shown(field)));
  const list = element("dl", {}, fields.filter((field) => !isLong(field)).map(entry));
  return element("article", {}, list, fields.filter(isLong).map(section));
}

/** The row's own columns, since it may be newer than the layout. The layout has their order and their types. */
function columnsOf(row, layout) {
  const known = new Set(layout.columns.map((column) => column.name));
  const added = Object.keys(row).filter((name) => !known.has(name));
  return [...layout.columns.filter((column) => Object.hasOwn(row, column.name)), ...added.map((name) => ({ name }))];
}
