// Decides which columns the panel counts. A type does not tell a language from a checksum, so it looks at some rows.

import { call } from "./api.js";
import { quoted } from "./filters.js";

const SAMPLE_ROWS = 100;
/** Its multiples spread evenly over the rows, and fall in step with no pattern in them. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;
/** A column of whole numbers with no more values than this holds codes, such as a status, and not amounts. */
const FEW_VALUES = 12;
/** A column is worth counting if this share of its values in the sample repeat an earlier one. */
const MIN_REPEATS = 0.1;
/** A longer value is no label. The server cuts it, and it then counts as one that never repeats. */
const MAX_CHARS = 100;
const MAX_FACETS = 6;
const MAX_HISTOGRAMS = 3;

/** The last survey, and the fingerprint of the data that it is of. */
let surveyed = {};

/** The columns to show as `facets` and as `histograms`. */
export async function countedColumns({ stats, layout }, signal) {
  if (surveyed.fingerprint !== stats.fingerprint) {
    const rows = layout.categories.length > 0 ? await sample(stats, layout.categories, signal) : [];
    const facets = layout.categories.filter((column) => isFacet(column, rows, layout));
    const histograms = layout.amounts.filter((column) => !facets.includes(column));
    const columns = { facets: facets.slice(0, MAX_FACETS), histograms: histograms.slice(0, MAX_HISTOGRAMS) };
    surveyed = { columns, fingerprint: stats.fingerprint };
  }
  return surveyed.columns;
}

async function sample(stats, columns, signal) {
  const k = Math.min(SAMPLE_ROWS, stats.limits.max_k);
  const spread = Array.from({ length: k }, (_, step) => Math.floor(((step * GOLDEN_RATIO) % 1) * stats.rows));
  // A stored column of that name hides the rows' numbers.
  const canSpread = stats.rows > k && !stats.columns.some((column) => column.name === "_row");
  const where = canSpread ? `_row IN (${spread.join(",")})` : undefined;
  const names = columns.map((column) => quoted(column.name)).join(",");
  return (await call("rows", { where, k, columns: names, max_chars: MAX_CHARS }, signal)).results;
}

function isFacet(column, rows, layout) {
  const values = rows.flatMap((row) => row[column.name] ?? []).map(String);
  const labels = values.filter((value) => value.length <= MAX_CHARS);
  const distinct = new Set(labels).size;
  if (layout.amounts.includes(column) && distinct > FEW_VALUES) return false;
  return labels.length - distinct >= Math.max(1, MIN_REPEATS * values.length);
}
