// The keyboard's shortcuts.

import { openers } from "./list.js";
import { part } from "./nodes.js";
import { source } from "./source.js";

const SCROLL_STEP = 160;

/** The box that has the cursor at first. */
export function firstBox() {
  return part(source.layout.indexed.size > 0 ? "query" : "filter");
}

/** Scrolls a table that is wider than the window. Otherwise it turns the page. */
function sideways(direction) {
  const table = document.querySelector(".table");
  if (table && table.scrollWidth > table.clientWidth) table.scrollBy(direction * SCROLL_STEP, 0);
  else part(direction < 0 ? "previous" : "next").click();
}

export function onKey(event) {
  if (!source.layout || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || part("record").open) return;
  const place = openers().indexOf(document.activeElement);
  const anywhere = {
    ArrowDown: () => openers()[place + 1]?.focus(),
    ArrowUp: () => (openers()[place - 1] ?? firstBox()).focus(),
  };
  const outsideBoxes = {
    "/": () => {
      firstBox().focus();
      firstBox().select();
    },
    f: () => part("filter").focus(),
    p: () => part("previous").click(),
    n: () => part("next").click(),
    ArrowLeft: () => sideways(-1),
    ArrowRight: () => sideways(1),
  };
  const action = anywhere[event.key] ?? (event.target instanceof HTMLInputElement ? null : outsideBoxes[event.key]);
  if (!action) return;
  event.preventDefault();
  action();
}
