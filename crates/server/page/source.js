// What is being served. It can change at any time: its rows, its columns and its index.

import { call } from "./api.js";
import { layoutOf } from "./layout.js";
import { counted, part } from "./nodes.js";
import { canEmbed } from "./retrieval.js";

/** The last answer of `/stats`, and the layout for it. */
export const source = { stats: null, layout: null };

export function isServing() {
  return source.stats.fingerprint !== null;
}

export async function loadSource(signal) {
  const stats = await call("stats", {}, signal);
  source.stats = stats;
  part("name").textContent = stats.name;
  part("about").textContent = isServing() ? about(stats) : "not available";
  // The boxes stay as they are while the source is away.
  if (source.layout && !isServing()) return;
  source.layout = layoutOf(stats);
  part("query").placeholder = `Search ${[...source.layout.indexed].join(", ") || "by meaning"}`;
  part("query-box").hidden = source.layout.indexed.size === 0 && !canEmbed(stats);
  part("panel").hidden = source.layout.sortable.length + source.layout.categories.length === 0;
  document.body.classList.toggle("wide", !source.layout.isDocuments);
}

function about(stats) {
  const figures = [counted(stats.rows, "row"), counted(stats.columns.length, "column")];
  if (stats.files > 1) figures.push(counted(stats.files, "file"));
  return figures.join(" · ");
}
