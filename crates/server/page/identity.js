// How an address names one row, whatever happens to the source afterwards.
//
// Neither `_row` nor a sort key will do: the first moves, and many rows share the second. An id names the same row or
// none. Only in a keyed collection does a row live on when its file is rewritten: there the key names it.

import { call } from "./api.js";
import { equality } from "./filters.js";
import { asText } from "./nodes.js";

export function identityOf(row, id, layout) {
  const text = (column) => (column && row[column.name] !== null ? asText(row[column.name]) : undefined);
  return { id, key: text(layout.key), chunk: text(layout.chunk) };
}

/**
 * The `rows` that an address names, none if they are gone; whether they `moved`, and were found by key instead; and the
 * present `id` of the row, if that is known.
 */
export async function find({ id, key, chunk }, layout, signal) {
  if (id === undefined) return { rows: await get({ key }, signal), moved: false };
  const same = await get({ id }, signal);
  if (same.length > 0 || key === undefined || !layout.key) return { rows: same, moved: false, id };

  const conditions = [equality(layout.key, key)];
  if (layout.chunk) conditions.push(equality(layout.chunk, chunk ?? null));
  const { results, ids } = await call("rows", { where: conditions.join(" AND "), k: 1, ids: true }, signal);
  return { rows: results, moved: true, id: ids[0] };
}

async function get(parameters, signal) {
  try {
    return (await call("get", parameters, signal)).results;
  } catch (error) {
    if (error.status === 404) return [];
    throw error;
  }
}
