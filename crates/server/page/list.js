// Asks for the page of rows that the address names, and shows it, or why there is none.

import { pageOf } from "./address.js";
import { address, call, explained } from "./api.js";
import { offeredEquality, quoted } from "./filters.js";
import { isSameLayout } from "./layout.js";
import { showExample, showSuggestion } from "./leads.js";
import { asText, counted, element, part, wordPattern } from "./nodes.js";
import { clearCounts, showCounts } from "./panel.js";
import { search, soughtWords } from "./query.js";
import { listing, markedWords } from "./results.js";
import { canEmbed, retrievalOf, showRetrieval } from "./retrieval.js";
import { showSortMenu } from "./sort.js";
import { isServing, loadSource, source } from "./source.js";

/** An answer that takes longer than this is visibly waited for. A quicker one causes no flicker. */
const PATIENCE_MS = 300;
/** How often a page is asked for again because the columns changed meanwhile. */
const RETRIES = 2;
/** The statuses that a change of the source can cause. */
const CHANGE_STATUSES = [400, 503];

/** The list that is shown or on its way. `done` never rejects. */
let listed = newList(null);
/** The fingerprint of the data that the filter box's example is from. */
let exampleSource;

/** Its `fingerprint` is that of its rows: undefined until they come, and null if the source was away. */
function newList(name) {
  return { name, done: null, pattern: null, fingerprint: undefined, abort: new AbortController() };
}

export const openers = () => [...document.querySelectorAll("a.opener")];

/** Shows the list for `state`, unless it is there already and need not be `fresh`. */
export function showList(state, actions, { fresh = false } = {}) {
  const name = JSON.stringify([state.q, state.like, state.retrieval, state.where, state.sort, pageOf(state)]);
  if (name === listed.name && !fresh) return;
  listed.abort.abort();
  listed = newList(name);
  showExample(state.like);
  showRetrieval(state, source.stats);
  showSortMenu(state.sort, source.layout, Boolean(state.like || state.q?.trim()));
  listed.done = load(listed, state, actions);
}

/** The pattern of the words that are marked in the list, once that has come. */
export async function listedPattern() {
  await listed.done;
  return listed.pattern;
}

/** Whether the source has changed since the list came. */
export function isBehind() {
  return listed.fingerprint !== undefined && listed.fingerprint !== source.stats.fingerprint;
}

/** Whether the list is empty because the source was away. */
export function awaitsSource() {
  return listed.fingerprint === null;
}

async function load(mine, state, actions) {
  const waiting = setTimeout(() => mine === listed && showWaiting(true), PATIENCE_MS);
  try {
    const page = await fetchPage(state, mine.abort.signal);
    if (mine !== listed) return;
    mine.pattern = page.isRanked ? wordPattern(markedWords(page.results), soughtWords(page.query)) : null;
    mine.fingerprint = page.fingerprint;
    complain(null);
    showPage(page, state, mine.pattern, actions);
  } catch (error) {
    if (mine !== listed) return;
    mine.name = null;
    complain(error);
    showSuggestion(null);
    clearCounts();
    if (!isServing()) {
      mine.fingerprint = null;
      part("results").replaceChildren();
      part("pages").hidden = true;
    }
    if (error.status === 401) actions.askForToken();
  } finally {
    clearTimeout(waiting);
    if (mine === listed) showWaiting(false);
  }
}

/** The server's answer, with the layout that it was asked for in, which is that of the source as it is now. */
async function fetchPage(state, signal, retries = RETRIES) {
  const { layout } = source;
  const like_id = state.like || undefined;
  const hasSnippets = layout.indexed.size > 0;
  const q = (hasSnippets || canEmbed(source.stats)) && !like_id && state.q?.trim() ? state.q : undefined;
  const sort = state.sort || undefined;
  const isRanked = Boolean(q || like_id);
  const route = isRanked || sort ? "search" : "rows";
  const k = layout.pageSize;
  const { isByVector, ...method } = isRanked ? retrievalOf(state, source.stats) : {};
  const shared = { q, like_id, ...method, where: state.where, sort, k, offset: (pageOf(state) - 1) * k, count: true };
  const columns = [...new Set(isRanked && hasSnippets ? ["_snippet", ...layout.fetched] : layout.fetched)].map(quoted).join(",");
  const parameters = { ...shared, columns, ids: true, max_chars: layout.maxChars };

  const [outcome] = await Promise.allSettled([q && !isByVector ? search(parameters, signal) : call(route, parameters, signal)]);
  const { value: answer, reason: error } = outcome;
  const mayHaveChanged = answer ? answer.fingerprint !== source.stats.fingerprint : CHANGE_STATUSES.includes(error.status);
  if (mayHaveChanged) await loadSource(signal);
  if (retries > 0 && !isSameLayout(layout, source.layout)) return fetchPage(state, signal, retries - 1);
  if (!answer) throw error;
  const matches = { q: q && answer.query, like_id, ...method, where: state.where, fingerprint: answer.fingerprint };
  return { ...answer, layout, isRanked, isByVector, sort, matches, link: address(route, { ...shared, q: matches.q }) };
}

export function showWaiting(isWaiting) {
  part("waiting").hidden = !isWaiting;
  part("results").ariaBusy = String(isWaiting);
}

export function complain(error) {
  part("problem").hidden = !error;
  part("problem").textContent = error ? explained(error) : "";
  part("results").classList.toggle("outdated", Boolean(error));
  part("changed").hidden = true;
}

function showPage(page, state, pattern, actions) {
  const { results, total, matches, layout, isRanked } = page;
  const took = Number(String(page.took_ms));
  const isPartial = !layout.isDocuments && layout.shown.length < layout.columns.length;
  part("summary").replaceChildren(
    element("b", {}, isRanked ? counted(total, ...(page.isByVector ? ["best match", "best matches"] : ["match", "matches"])) : counted(total, "row")),
    matches.q && matches.q !== state.q ? ` for ${matches.q}` : "",
    ` in ${took.toFixed(took < 10 ? 2 : 0)} ms`,
    isPartial ? ` · ${layout.shown.length} of ${counted(layout.columns.length, "column")} shown; open a row for all` : "",
  );

  const hadFocus = part("list").contains(document.activeElement) && !part("pages").contains(document.activeElement);
  showSuggestion(page.suggestion, actions);
  showSortMenu(state.sort, layout, isRanked);
  showCounts(matches, actions);
  const empty = element("p", { className: "empty" }, advice(page, state));
  part("results").replaceChildren(results.length > 0 ? listing(page, pattern, actions) : empty);
  if (hadFocus) openers()[0]?.focus({ preventScroll: true });

  const number = pageOf(state);
  const pages = Math.ceil(total / layout.pageSize);
  part("pages").hidden = pages <= 1 && number === 1;
  part("position").textContent = `Page ${number.toLocaleString("en")} of ${Math.max(pages, 1).toLocaleString("en")}`;
  part("previous").disabled = number === 1;
  part("next").disabled = number >= pages || number * layout.pageSize > source.stats.limits.max_offset;
  part("as-json").href = page.link;
  if (exampleSource !== page.fingerprint) part("filter").placeholder = exampleFilter(results, layout);
  exampleSource = page.fingerprint;
}

function advice({ total, isRanked }, state) {
  if (total > 0) return "There are fewer pages than that.";
  if (state.where) return "Nothing passes. Try a wider filter.";
  if (state.like) return "No other row is like it.";
  return isRanked ? "Nothing matches. Try other words." : "Nothing here.";
}

/** A filter that is true of these rows, on a column whose values repeat. */
function exampleFilter(rows, layout) {
  const distinct = (name) => new Set(rows.map((row) => asText(row[name]))).size;
  const isShort = ({ name }) => typeof rows[0]?.[name] === "string" && rows[0][name].length < 16;
  const [column] = layout.shown.filter(isShort).filter(({ name }) => distinct(name) < rows.length);
  const example = column && offeredEquality(column, rows[0][column.name]);
  return example ? `e.g. ${example}` : "a SQL condition";
}
