// The order of the list: the panel's menu, and the heads of a table.

import { quoted } from "./filters.js";
import { element, part, shortened } from "./nodes.js";

/** The words for a column's two orders, by its type. */
const ORDER_NAMES = [
  [/^(Date|Timestamp)/, "oldest first", "newest first"],
  [/Utf8/, "A to Z", "Z to A"],
  [/./, "lowest first", "highest first"],
];

/** The values of `sort` for a column: ascending, and descending. */
function ordersOf({ name }) {
  const column = /^\w+$/.test(name) ? name : quoted(name);
  return [column, `${column}:desc`];
}

export function showSortMenu(sort, layout, isRanked) {
  const choices = [["", isRanked ? "best match" : "stored order"]];
  for (const column of layout.sortable) {
    const [, ...words] = ORDER_NAMES.find(([type]) => type.test(column.type));
    choices.push(...ordersOf(column).map((order, place) => [order, `${shortened(column.name, 40)}, ${words[place]}`]));
  }
  // An address may name an order that is not offered.
  if (sort && !choices.some(([order]) => order === sort)) choices.push([sort, shortened(sort, 40)]);

  // New options would close the menu if it is open.
  const menu = part("sort");
  const shown = [...menu.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(shown) !== JSON.stringify(choices)) {
    menu.replaceChildren(...choices.map(([value, text]) => element("option", { value }, text)));
  }
  menu.value = sort ?? "";
}

/** A table's head that sorts by its column: up, then down, then not at all. */
export function sortingHead(column, properties, text, sort, actions) {
  const cycle = [...ordersOf(column), undefined];
  const place = sort ? cycle.indexOf(sort) : -1;
  const button = element("button", { tabIndex: -1, onclick: () => actions.sortBy(cycle[place + 1]) }, text);
  return element("th", { ...properties, ariaSort: ["ascending", "descending"][place] ?? null }, button);
}
