// A column's most frequent values. Each is a switch, and the rows that have any of the chosen values pass.

import { choiceOf, joined, toggled } from "./clauses.js";
import { offeredEquality } from "./filters.js";
import { asText, element, shortened } from "./nodes.js";
import { section } from "./section.js";

/** How many values are asked for, and how many are shown at first. */
export const FACET_VALUES = 30;
const FIRST_VALUES = 6;

/** The names of the columns that show all their values. */
const expanded = new Set();

/** `rows` are the column's part of an answer's `facets`. */
export function facet(column, rows, where, actions) {
  const { chosen } = choiceOf(where, column);
  if (rows.length === 0 && chosen.length === 0) return null;

  const items = rows.map(({ value, count }, place) => {
    // A filter cannot test the elements of a list.
    const choice = column.type.includes("List") ? null : offeredEquality(column, value);
    const isChosen = chosen.includes(choice);
    const onclick = () => actions.refilter((filter) => toggled(filter, column, choice));
    const text = value === "" ? "empty" : shortened(asText(value), 100);
    const button = element(
      "button",
      { name: choice ?? "", title: choice ?? "", disabled: !choice, ariaPressed: choice && String(isChosen), onclick },
      element("bdi", { className: value === null || value === "" ? "null" : "" }, text),
      element("span", { className: "count" }, count.toLocaleString("en")),
    );
    button.style.setProperty("--share", `${(100 * count) / rows[0].count}%`);
    return element("li", { className: place < FIRST_VALUES || isChosen ? "" : "further" }, button);
  });
  const list = element("ul", { className: "facet" }, items);
  const clear = () => actions.refilter((filter) => joined(choiceOf(filter, column).rest));
  return section(column, chosen.length > 0 && clear, list, rows.length > FIRST_VALUES && expander(column, list));
}

function expander({ name }, list) {
  const button = element("button", { className: "expander", name: "expander" });
  const show = () => {
    list.classList.toggle("expanded", expanded.has(name));
    button.ariaExpanded = String(expanded.has(name));
    button.textContent = expanded.has(name) ? "fewer" : "more";
  };
  button.onclick = () => {
    if (!expanded.delete(name)) expanded.add(name);
    show();
  };
  show();
  return button;
}
