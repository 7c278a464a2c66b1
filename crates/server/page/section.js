// The frame of one column's part of the panel.

import { element, shortened } from "./nodes.js";

/** `clear` takes the column's clauses out of the filter. Without it there is no such button. */
export function section(column, clear, ...children) {
  const name = shortened(column.name, 60);
  const button = clear && element("button", { className: "clear", name: "clear", ariaLabel: `Clear ${name}`, onclick: clear }, "clear");
  const node = element("section", {}, element("header", {}, element("h3", { dir: "auto" }, name), button), ...children);
  node.dataset.column = column.name;
  return node;
}
