// The page's state lives in its address: `q`, `where`, `page`, and an open row's `key` or `row`.

import { Refusal, address, call, equality, quoted, rememberToken } from "./api.js";
import { asText, counted, element, shortened } from "./nodes.js";
import { record } from "./record.js";
import { layoutOf, listing, markedWords, titleOf } from "./results.js";

const TYPING_PAUSE_MS = 40;
const FILTER_PAUSE_MS = 350;
const TABLE_ROWS = 25;

const part = (id) => document.getElementById(id);
const stateNow = () => Object.fromEntries(new URLSearchParams(location.search));

let stats, layout, pause;
let listed = { request: null, words: [], abort: new AbortController() };
let opening = new AbortController();

function addressWith(changes) {
  const { q, where, page } = stateNow();
  return address(location.pathname, { q, where, page, ...changes });
}

function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(changes));
  show();
}

const actions = {
  opener(row, children) {
    const hasKey = stats.key !== null && row[stats.key] !== null;
    const changes = hasKey ? { key: asText(row[stats.key]) } : { row: row._row, version: listed.version };
    // Rows can share a sort key. Its number tells this one from the others.
    if (hasKey && stats.version === null) changes.row = row._row;
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      go(changes);
    };
    return element("a", { className: "opener", href: addressWith(changes), onclick }, children);
  },

  narrow(filter) {
    const earlier = part("filter").value.trim();
    const kept = /\bor\b/i.test(earlier) ? `(${earlier})` : earlier;
    part("filter").value = kept && kept !== filter ? `${kept} AND ${filter}` : filter;
    submit({ replace: false });
  },
};

function submit(options) {
  clearTimeout(pause);
  go({ q: part("query").value || undefined, where: part("filter").value || undefined, page: undefined }, options);
}

function explained(error) {
  const message = error instanceof Refusal ? error.message : "the server does not answer";
  return message[0].toUpperCase() + message.slice(1);
}

function complain(error) {
  part("problem").hidden = !error;
  part("problem").textContent = error ? explained(error) : "";
  part("results").classList.toggle("outdated", Boolean(error));
  if (error?.status === 401) askForToken();
}

async function show() {
  const state = stateNow();
  document.title = state.q ? `${state.q} · ${stats.name}` : stats.name;
  await showResults(state);
  await showRecord(stateNow());
}

function pageSize() {
  return layout.isDocuments ? stats.limits.default_k : Math.min(TABLE_ROWS, stats.limits.max_k);
}

function pageOf(state) {
  return Math.max(1, Number.parseInt(state.page) || 1);
}

/** A word that is still being typed finds nothing, so it gets a second try as a prefix. */
async function search(parameters, signal) {
  const answer = await call("search", parameters, signal);
  if (answer.total > 0 || !/[\p{L}\p{N}]{2}$/u.test(parameters.q)) return answer;
  const wider = await call("search", { ...parameters, q: `${parameters.q}*` }, signal).catch(() => answer);
  return wider.total > 0 ? wider : answer;
}

async function showResults(state) {
  const q = stats.index && state.q?.trim() ? state.q : undefined;
  const [k, page] = [pageSize(), pageOf(state)];
  const columns = (q ? ["_snippet", ...layout.fetched] : layout.fetched).map(quoted).join(",");
  const parameters = { q, where: state.where, k, offset: (page - 1) * k, count: true, columns };
  const request = address(q ? "search" : "rows", parameters);
  if (request === listed.request) return;
  listed.abort.abort();
  const mine = (listed = { request, words: [], abort: new AbortController() });
  try {
    const answer = await (q ? search(parameters, mine.abort.signal) : call("rows", parameters, mine.abort.signal));
    if (mine !== listed) return;
    Object.assign(mine, { words: markedWords(answer.results), version: answer.version });
    complain(null);
    showAnswer(answer, state, q);
    part("as-json").href = address(q ? "search" : "rows", { ...parameters, q: answer.query, columns: undefined });
  } catch (error) {
    if (mine !== listed) return;
    mine.request = null;
    complain(error);
  }
}

function showAnswer({ results, total, took_ms, query }, state, q) {
  const [k, page] = [pageSize(), pageOf(state)];
  const took = Number(String(took_ms));
  part("summary").replaceChildren(
    element("b", {}, q ? counted(total, "match", "matches") : counted(total, "row")),
    query === q ? "" : ` for ${query}`,
    ` in ${took.toFixed(took < 10 ? 2 : 0)} ms`,
  );
  const advice = total > 0 ? "There are fewer pages than that." : state.where ? "Nothing passes. Try a wider filter." : "Nothing here.";
  const empty = element("p", { className: "empty" }, q && total === 0 && !state.where ? "Nothing matches. Try other words." : advice);
  const hadFocus = part("results").contains(document.activeElement);
  part("results").replaceChildren(results.length > 0 ? listing(results, layout, actions) : empty);
  if (hadFocus) openers()[0]?.focus({ preventScroll: true });
  const pages = Math.ceil(total / k);
  part("pages").hidden = pages <= 1 && page === 1;
  part("position").textContent = `Page ${page.toLocaleString("en")} of ${Math.max(pages, 1).toLocaleString("en")}`;
  part("previous").disabled = page === 1;
  part("next").disabled = page >= pages || page * k > stats.limits.max_offset;
  if (!part("filter").placeholder) part("filter").placeholder = exampleFilter(results);
}

/** A filter that is true of these rows, on a column whose values repeat. */
function exampleFilter(rows) {
  const distinct = (name) => new Set(rows.map((row) => asText(row[name]))).size;
  const isShort = ({ name }) => typeof rows[0]?.[name] === "string" && rows[0][name].length < 16;
  const [column] = layout.shown.filter(isShort).filter(({ name }) => distinct(name) < rows.length);
  const example = column && equality(column.name, rows[0][column.name]);
  return example ? `e.g. ${example}` : "a SQL condition";
}

async function showRecord({ key, row, version }) {
  opening.abort();
  if (key === undefined && row === undefined) return part("record").close();
  const { signal } = (opening = new AbortController());
  let title = key ?? `Row ${row}`;
  let body;
  try {
    const byRow = row !== undefined && key === undefined;
    const names = [...new Set(["_row", ...stats.columns.map((column) => column.name)])];
    const columns = byRow || row === undefined ? undefined : names.map(quoted).join(",");
    const { results } = await call("get", byRow ? { by: "_row", key: row, version } : { key, columns }, signal);
    const exact = results.filter((result) => String(result._row) === row);
    title = titleOf(exact[0] ?? results[0], layout) ?? title;
    body = (exact.length > 0 ? exact : results).map((result) => record(result, stats.columns, layout, listed.words, actions));
  } catch (error) {
    if (signal.aborted) return;
    body = [element("p", { className: "empty" }, explained(error))];
  }
  part("record-title").textContent = shortened(title, 300);
  part("record-body").replaceChildren(...body);
  if (!part("record").open) part("record").showModal();
  part("record-body").scrollTop = 0;
}

const openers = () => [...document.querySelectorAll("a.opener")];

function turn(step) {
  const page = pageOf(stateNow()) + step;
  go({ page: page > 1 ? page : undefined });
  scrollTo(0, 0);
}

function onKey(event) {
  if (!stats || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || part("record").open) return;
  const box = part(stats.index ? "query" : "filter");
  const place = openers().indexOf(document.activeElement);
  const anywhere = {
    ArrowDown: () => openers()[place + 1]?.focus(),
    ArrowUp: () => (openers()[place - 1] ?? box).focus(),
  };
  const outsideBoxes = {
    "/": () => (box.focus(), box.select()),
    f: () => part("filter").focus(),
    ArrowLeft: () => part("previous").click(),
    ArrowRight: () => part("next").click(),
  };
  const action = anywhere[event.key] ?? (event.target instanceof HTMLInputElement ? null : outsideBoxes[event.key]);
  if (!action) return;
  event.preventDefault();
  action();
}

function restore() {
  const state = stateNow();
  part("query").value = state.q ?? "";
  part("filter").value = state.where ?? "";
  return show();
}

function askForToken() {
  part("controls").hidden = true;
  part("sign-in").hidden = false;
  part("token").focus();
}

async function start(hasTriedToken) {
  try {
    stats = await call("stats");
  } catch (error) {
    return error.status === 401 && !hasTriedToken ? askForToken() : complain(error);
  }
  layout = layoutOf(stats);
  const files = stats.files > 1 && counted(stats.files, "file");
  const about = [counted(stats.rows, "row"), counted(stats.columns.length, "column"), files];
  part("name").textContent = stats.name;
  part("about").textContent = about.filter(Boolean).join(" · ");
  part("query").placeholder = `Search ${stats.index?.map((field) => field.name).join(", ")}`;
  part("query-box").hidden = !stats.index;
  part("sign-in").hidden = true;
  part("controls").hidden = false;
  document.body.classList.toggle("wide", !layout.isDocuments);
  part(stats.index ? "query" : "filter").focus();
  await restore();
}

for (const [id, delay] of [["query", TYPING_PAUSE_MS], ["filter", FILTER_PAUSE_MS]]) {
  part(id).addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(() => submit({ replace: true }), delay);
  });
  part(id).addEventListener("keydown", (event) => event.key === "Enter" && submit({ replace: true }));
}
part("previous").onclick = () => turn(-1);
part("next").onclick = () => turn(1);
part("close").onclick = () => part("record").close();
part("record").onclick = (event) => event.target === part("record") && part("record").close();
part("record").onclose = () => part("record").open || history.replaceState(null, "", addressWith({}));
part("sign-in").onsubmit = (event) => {
  event.preventDefault();
  rememberToken(part("token").value.trim());
  start(true);
};
addEventListener("keydown", onKey);
addEventListener("popstate", () => stats && restore());
start(false);
