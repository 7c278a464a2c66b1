// The keyboard's shortcuts.

import { openers } from "./list.js";
import { part } from "./nodes.js";
import { enterPanel, panelControls } from "./panel.js";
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

/** What the arrows move through: the panel's controls if the cursor is there, or else any suggestion and the rows. */
function stops() {
  if (part("panel").contains(document.activeElement)) return panelControls();
  return part("suggestion").hidden ? openers() : [part("suggested"), ...openers()];
}

export function onKey(event, actions) {
  if (!source.layout || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (part("record").open) {
    if (event.key === "m" && !part("record-like").hidden) part("record-like").click();
    return;
  }
  // A menu has its own uses for arrows and letters.
  if (event.target instanceof HTMLSelectElement && event.key !== "/") return;
  const place = stops().indexOf(document.activeElement);
  const anywhere = {
    ArrowDown: () => stops()[place + 1]?.focus(),
    ArrowUp: () => (stops()[place - 1] ?? firstBox()).focus(),
  };
  const rowId = event.target.dataset?.id;
  const outsideBoxes = {
    "/": () => {
      firstBox().focus();
      firstBox().select();
    },
    f: () => part("filter").focus(),
    s: enterPanel,
    m: () => rowId && source.layout.indexed.size > 0 && actions.findLike(rowId),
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
