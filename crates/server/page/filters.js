// Names and values, written as a filter reads them.

import { ExactNumber } from "./api.js";

const KEYWORDS = new Set([
  ..."and or not in is null like ilike between true false match escape".split(" "),
  ..."select distinct from date time timestamp nan".split(" "),
]);
const BINARY_TYPE = /^(Dictionary\(\w+, )?(Large|FixedSize)?Binary/;
/** The types that can only be tested with IS NULL. */
const UNORDERED_TYPE = /^(Interval|Union|Map|Struct|\w*List)/;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** A text box cannot hold a line break, and a long filter is of no use in one. */
const SHORT_LINE = /^[^\0\r\n]{0,200}$/;

/** A column's name, as `columns` and `where` read it. */
export function quoted(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A value as the server printed it, as a literal of the column's type. */
export function literal(column, value) {
  if (typeof value !== "string") return String(value);
  if (!BINARY_TYPE.test(column.type) || UUID.test(value)) return `'${value.replaceAll("'", "''")}'`;
  const hex = [...atob(value)].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0"));
  return `X'${hex.join("")}'`;
}

/** A column's name, in quotes only if a filter needs them. */
export function nameInFilter({ name }) {
  return /^[a-z_][a-z0-9_]*$/.test(name) && !KEYWORDS.has(name) ? name : quoted(name);
}

/** The filter that keeps the rows in which `column` has this value, which is not nested. */
export function equality(column, value) {
  const name = nameInFilter(column);
  return value === null ? `${name} IS NULL` : `${name} = ${literal(column, value)}`;
}

/** The same, to offer for the filter box; `null` if there is none that fits there. */
export function offeredEquality(column, value) {
  const isNested = typeof value === "object" && !(value instanceof ExactNumber);
  const hasLiteral = value === null || (!isNested && !UNORDERED_TYPE.test(column.type) && SHORT_LINE.test(value));
  return hasLiteral && SHORT_LINE.test(column.name) ? equality(column, value) : null;
}
