// Decides from `/stats` which columns a list asks for, and what part each plays.

import { quoted } from "./filters.js";

const TITLES = ["title", "headline", "subject", "name"];
const ADDRESSES = ["url", "uri", "link", "path"];
/** In a keyed collection, the column that tells the rows of one key apart. */
const CHUNK = "chunk";
const MAX_FACTS = 24;
const MAX_TABLE_COLUMNS = 100;
/** Proxies commonly refuse an address of more than 8 KiB. */
const MAX_NAMES_LENGTH = 4000;
/** With larger rows than this, reading their long values would hold up every page. */
const MAX_ROW_BYTES = 200_000;
/** How much of each value is asked for. A document's address has to be whole to be a link. */
const MAX_CHARS = { documents: 2000, table: 200 };
const TABLE_ROWS = 25;
/** So many columns are looked at for facets. */
const MAX_CATEGORIES = 24;
const CATEGORY_TYPE = /^((Large)?List\((non-null )?)?(Dictionary\(\w+, )?((Large)?Utf8|Boolean|U?Int)/;
const AMOUNT_TYPE = /^(U?Int|Float|Decimal|Date|Timestamp)/;
const SORTABLE_TYPE = /^(Dictionary\(\w+, )?((Large)?Utf8|Boolean|U?Int|Float|Decimal|Date|Time|Duration)/;
/** How such numbers are spread says nothing about the rows. */
const ID_NAME = /(^|_)id$/i;

export function layoutOf(stats) {
  const hasLargeRows = stats.bytes > stats.rows * MAX_ROW_BYTES;
  const readable = stats.columns.filter((column) => !(column.blob && hasLargeRows));
  const named = (names) => names.map((name) => readable.find((it) => it.name.toLowerCase() === name)).find(Boolean);
  const indexed = new Set(stats.index?.map((field) => field.name));
  const title = named(TITLES);
  const address = named(ADDRESSES);
  const isDocuments = Boolean(address || indexed.has(title?.name));
  const key = stats.columns.find((column) => column.name === stats.unique_key);
  const chunk = key && stats.columns.find((column) => column.name === CHUNK && column !== key);

  const isFact = (column) => !column.blob && column !== title && column !== address && !indexed.has(column.name);
  const shown = isDocuments ? firstOf(readable.filter(isFact), MAX_FACTS) : firstOf(readable, MAX_TABLE_COLUMNS);
  const fetched = [title, address, key, chunk, ...shown].filter(Boolean).map((column) => column.name);
  const short = stats.columns.filter((column) => !column.blob);
  const countable = short.filter((column) => ![title, address, key].includes(column));
  return {
    columns: stats.columns,
    isDocuments,
    title: title?.name,
    address: address?.name,
    key,
    chunk,
    shown,
    indexed,
    sortable: short.filter((column) => SORTABLE_TYPE.test(column.type)).slice(0, MAX_TABLE_COLUMNS),
    categories: firstOf(countable.filter((column) => CATEGORY_TYPE.test(column.type)), MAX_CATEGORIES),
    amounts: countable.filter((column) => AMOUNT_TYPE.test(column.type) && !ID_NAME.test(column.name)),
    fetched: [...new Set(["_row", ...fetched])],
    maxChars: isDocuments ? MAX_CHARS.documents : MAX_CHARS.table,
    pageSize: isDocuments ? stats.limits.default_k : Math.min(TABLE_ROWS, stats.limits.max_k),
  };
}

export function isSameLayout(one, other) {
  const spelled = (layout) => JSON.stringify([layout, [...layout.indexed]]);
  return one === other || spelled(one) === spelled(other);
}

/** Up to `count` of the columns, as far as their names fit in a request. */
function firstOf(columns, count) {
  let room = MAX_NAMES_LENGTH;
  return columns.slice(0, count).filter(({ name }) => {
    room -= encodeURIComponent(`${quoted(name)},`).length;
    return room >= 0;
  });
}
