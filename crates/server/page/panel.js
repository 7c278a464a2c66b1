// The side panel's counts. They are asked for after the list has come, so that they never hold it up.

import { explained, post } from "./api.js";
import { choiceOf, joined } from "./clauses.js";
import { FACET_VALUES, facet } from "./facet.js";
import { histogram } from "./histogram.js";
import { element, part } from "./nodes.js";
import { source } from "./source.js";
import { countedColumns } from "./survey.js";

/** Counting reads every match, so it waits for a pause in the typing. */
const PAUSE_MS = 120;
/** As in the style sheet: from this width, the panel stands beside the list. */
const beside = matchMedia("(min-width: 60rem)");

const panel = part("panel");
/** What the list was asked for by, and the actions for the panel's buttons; null while there is no list. */
let wanted = null;
/** The counts that are shown or on their way. */
let counted = { name: null, abort: new AbortController() };

/** `matches` has the parameters that choose the list's rows, and the `fingerprint` of its data. */
export function showCounts(matches, actions) {
  wanted = { matches, actions };
  update();
}

export function clearCounts() {
  wanted = null;
  update();
}

/** Opens the panel, and moves the cursor to its first control. */
export function enterPanel() {
  panel.open = true;
  panelControls()[0]?.focus();
}

export function panelControls() {
  return [...panel.querySelectorAll("select, button:enabled:not([tabindex='-1'])")].filter((it) => it.offsetParent);
}

function update() {
  const name = wanted && panel.open && !panel.hidden ? JSON.stringify(wanted.matches) : null;
  if (name === counted.name) return;
  counted.abort.abort();
  counted = { name, abort: new AbortController() };
  part("counts").ariaBusy = String(name !== null);
  if (name === null) return part("counts").replaceChildren();
  const { signal } = counted.abort;
  setTimeout(() => signal.aborted || load(wanted, signal), PAUSE_MS);
}

async function load({ matches, actions }, signal) {
  let sections;
  try {
    sections = await fetchSections(matches, actions, signal);
  } catch (error) {
    if (signal.aborted) return;
    // The next list asks again, even if it has the same matches.
    counted.name = undefined;
    sections = [element("p", { role: "status" }, `No counts. ${explained(error)}`)];
  }
  if (!signal.aborted) fill(sections);
}

async function fetchSections({ q, where, like_id, retrieval, vector }, actions, signal) {
  const { facets, histograms } = await countedColumns(source, signal);
  const names = (columns) => columns.map((column) => column.name);
  const shared = { q, like_id, retrieval, vector, k: 0, facet_k: FACET_VALUES, suggest: false };

  // A column with a chosen value is counted without that choice, so that its other values can still be added.
  const chosen = facets.filter((column) => choiceOf(where, column).chosen.length > 0);
  const others = facets.filter((column) => !chosen.includes(column));
  const searches = chosen.map((it) => ({ ...shared, where: joined(choiceOf(where, it).rest), facet: [it.name] }));
  if (others.length + histograms.length > 0) {
    searches.push({ ...shared, where, facet: names(others), histogram: names(histograms) });
  }
  const answers = searches.length > 0 ? await post("search", searches, signal) : [];

  const of = (kind, column) => answers.flatMap((answer) => answer[kind] ?? []).filter((it) => it.column === column.name);
  const drawn = (column) => histogram(column, of("histograms", column)[0], where, actions);
  const isTime = (column) => /^(Date|Timestamp)/.test(column.type);
  return [
    ...histograms.filter(isTime).map(drawn),
    ...facets.map((column) => facet(column, of("facets", column), where, actions)),
    ...histograms.filter((column) => !isTime(column)).map(drawn),
  ];
}

/** The cursor stays on the button of the same name, or else in the same section. */
function fill(sections) {
  const counts = part("counts");
  const focused = counts.contains(document.activeElement) ? document.activeElement : null;
  const column = focused?.closest("section").dataset.column;
  counts.replaceChildren(...sections.filter(Boolean));
  counts.ariaBusy = "false";
  if (!focused) return;
  const inSection = panelControls().filter((it) => it.closest("section")?.dataset.column === column);
  (inSection.find((it) => it.name === focused.name) ?? inSection[0] ?? panelControls()[0])?.focus();
}

panel.open = beside.matches;
beside.addEventListener("change", () => (panel.open = beside.matches));
panel.addEventListener("toggle", update);
