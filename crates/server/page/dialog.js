// The panel that shows the row that the address names.

import { addressWith, hasOpenRow, stateNow } from "./address.js";
import { explained } from "./api.js";
import { find } from "./identity.js";
import { listedPattern } from "./list.js";
import { asText, element, part, shortened } from "./nodes.js";
import { record } from "./record.js";
import { titleOf } from "./results.js";
import { source } from "./source.js";

const GONE = "This row is gone: it was deleted, or its file was replaced or merged. The list now shows what there is.";
const MOVED = "The data has changed since this row was listed. This is the row that has its key now.";

const dialog = part("record");
let opening = new AbortController();
/** Whether a click has begun since the panel opened. The rest of a double click on a hit is not meant for the panel. */
let hasOwnClick = false;

export async function showRecord(state, actions) {
  opening.abort();
  if (!hasOpenRow(state)) return dialog.close();
  opening = new AbortController();
  const { signal } = opening;
  fill("", element("p", { className: "empty waiting", role: "status" }, "Waiting for the server…"));
  if (!dialog.open) {
    hasOwnClick = false;
    dialog.showModal();
  }
  try {
    const [{ rows, moved, id }, pattern] = await Promise.all([find(state, source.layout, signal), listedPattern()]);
    if (signal.aborted) return;
    if (rows.length === 0 || moved) actions.refresh();
    if (rows.length === 0) return fill("Row not found", element("p", { className: "empty", role: "alert" }, GONE));
    const notice = moved && element("p", { className: "notice", role: "status" }, MOVED);
    fill(heading(rows[0]), notice, ...rows.map((row) => record(row, source.layout, pattern, actions)));
    part("record-like").hidden = !id || source.layout.indexed.size === 0;
    part("record-like").onclick = () => actions.findLike(id);
  } catch (error) {
    if (!signal.aborted) fill("Row not shown", element("p", { className: "empty", role: "alert" }, explained(error)));
  }
}

function heading(row) {
  const name = [source.stats.key, ...Object.keys(row)].find((name) => name !== null && Object.hasOwn(row, name));
  return titleOf(row, source.layout) ?? (name === undefined ? "Row" : shortened(`${name}: ${asText(row[name])}`, 120));
}

function fill(title, ...body) {
  part("record-title").textContent = title;
  part("record-like").hidden = true;
  part("record-body").replaceChildren(...body.filter(Boolean));
  part("record-body").scrollTop = 0;
}

function ignoreRestOfDoubleClick(event) {
  if (event.detail <= 1) hasOwnClick = true;
  if (hasOwnClick) return;
  event.preventDefault();
  event.stopPropagation();
}

/** Closing undoes the step that opened the row, so that Back then leaves the list and does not lead to it again. */
function onClose() {
  if (dialog.open || !hasOpenRow(stateNow())) return;
  opening.abort();
  if (history.state?.isAboveList) history.back();
  else history.replaceState(null, "", addressWith({}));
}

dialog.addEventListener("mousedown", ignoreRestOfDoubleClick, { capture: true });
dialog.addEventListener("click", ignoreRestOfDoubleClick, { capture: true });
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", onClose);
part("close").addEventListener("click", () => dialog.close());
