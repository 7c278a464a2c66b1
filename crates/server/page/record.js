// One whole row: its short values as a list, and then its long ones.

import { equality } from "./api.js";
import { asText, element, highlighted, linked } from "./nodes.js";

const LONG_TEXT = 200;

export function record(row, columns, layout, words, actions) {
  const texts = columns.map(({ name }) => ({ name, value: row[name], text: asText(row[name], 2) }));
  const isLong = ({ text }) => text.length > LONG_TEXT || text.includes("\n");
  const shown = ({ name, text }) => highlighted(text, layout.indexed.has(name) ? words : []);
  const entry = (field) => {
    const filter = equality(field.name, field.value);
    const link = linked(field.text);
    const narrow = { className: "narrow", title: filter, onclick: () => actions.narrow(filter) };
    return element(
      "div",
      {},
      element("dt", {}, field.name),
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
  const list = element("dl", {}, texts.filter((field) => !isLong(field)).map(entry));
  return element("article", {}, list, texts.filter(isLong).map(section));
}
