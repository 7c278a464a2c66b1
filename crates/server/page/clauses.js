// The filter as clauses joined by AND, so that the panel can find, add and remove its own among those that were typed.

import { equality, nameInFilter } from "./filters.js";

/** A string, a quoted name, a word, or any one character. */
const TOKEN = /'[^']*'|"[^"]*"|[\p{L}\p{N}_.]+|./gsu;
/** What `literal` writes. */
const LITERAL = /^(X?('[^']*')+|[\w.+-]+)$/;

/** The parts of `filter` between each `keyword` that stands outside all quotes and brackets. */
function splitAt(keyword, filter) {
  const parts = [""];
  let depth = 0;
  for (const [token] of filter.matchAll(TOKEN)) {
    if (token === "(") depth += 1;
    if (token === ")") depth -= 1;
    if (depth === 0 && token.toUpperCase() === keyword) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

/** A BETWEEN comes apart too, which does no harm: no half of it is ever removed, and `joined` mends it. */
export function clausesOf(filter = "") {
  return splitAt("OR", filter).length > 1 ? [`(${filter.trim()})`] : splitAt("AND", filter);
}

export function joined(clauses) {
  return clauses.join(" AND ");
}

function isComparison(text, column, operators) {
  const starts = operators.map((operator) => `${nameInFilter(column)} ${operator} `);
  return starts.some((start) => text.startsWith(start) && LITERAL.test(text.slice(start.length)));
}

/** The equalities in `clause`, if all that it does is to choose among values of `column`. */
function choicesIn(clause, column) {
  const choices = splitAt("OR", clause.replace(/^\((.*)\)$/s, "$1"));
  const isChoice = (text) => text === equality(column, null) || isComparison(text, column, ["="]);
  return choices.every(isChoice) ? choices : [];
}

/** The equalities by which `filter` has `chosen` values of `column`, and the `rest` of its clauses. */
export function choiceOf(filter, column) {
  const clauses = clausesOf(filter);
  const place = clauses.findIndex((clause) => choicesIn(clause, column).length > 0);
  if (place < 0) return { chosen: [], rest: clauses };
  return { chosen: choicesIn(clauses[place], column), rest: clauses.toSpliced(place, 1) };
}

/** `filter`, with the equality `choice` added to those of its column, or taken from them. */
export function toggled(filter, column, choice) {
  const { chosen, rest } = choiceOf(filter, column);
  const now = chosen.includes(choice) ? chosen.filter((other) => other !== choice) : [...chosen, choice];
  return joined([...rest, ...(now.length > 1 ? [`(${now.join(" OR ")})`] : now)]);
}

/** The `bounds` that `filter` sets on `column`, and the `rest` of its clauses. */
export function rangeOf(filter, column) {
  const isBound = (clause) => isComparison(clause, column, [">=", "<"]);
  const clauses = clausesOf(filter);
  return { bounds: clauses.filter(isBound), rest: clauses.filter((clause) => !isBound(clause)) };
}
