// The two lines that can stand above the list: "did you mean", and the row that the list is like.

import { addressWith } from "./address.js";
import { call } from "./api.js";
import { quoted } from "./filters.js";
import { part } from "./nodes.js";
import { titleOf } from "./results.js";
import { source } from "./source.js";

/** The id of the row that is named as the example. */
let example;

export function showSuggestion(suggestion, actions) {
  part("suggestion").hidden = !suggestion;
  if (!suggestion) return;
  const link = part("suggested");
  link.textContent = suggestion;
  link.href = addressWith({ q: suggestion, page: undefined });
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    actions.searchFor(suggestion);
  };
}

export async function showExample(id) {
  part("example").hidden = !id;
  if (id === example) return;
  example = id;
  if (!id) return;
  part("example-title").textContent = "one row";
  const { layout } = source;
  const columns = [layout.title, layout.address, "_row"].filter(Boolean).map(quoted).join(",");
  // If the row is gone, the list says so.
  const row = (await call("get", { id, columns }).catch(() => null))?.results[0];
  if (row && id === example) part("example-title").textContent = titleOf(row, layout) ?? `row ${row._row}`;
}
