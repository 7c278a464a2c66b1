// The text in the search box: its unfinished last word, and the words to mark.

import { call } from "./api.js";

const OPERATORS = ["AND", "OR", "NOT"];
/** A word, a prefix or a phrase, with any sign, field and brackets before it. */
const CLAUSE = /(NOT\s+|-)?[+(]*(?:([^\s:"]+):)?(?:["“]([^"”]+)["”]|([^\s()]+))/gu;

/** The last word, if it may still be being typed and adds to the matches. */
function unfinishedWord(q) {
  const [last, before] = q.split(/\s+/).reverse();
  const word = last.replace(/^[+(]+/, "");
  const isSought = !word.startsWith("-") && before !== "NOT" && !OPERATORS.includes(word);
  return isSought && /[\p{L}\p{N}][\p{L}\p{M}\p{N}]+$/u.test(word) ? word : null;
}

/** A word that is still being typed finds nothing, so such a last word is taken as a prefix. */
export async function search(parameters, signal) {
  const { q, where } = parameters;
  const word = unfinishedWord(q);
  const counting = word && word !== q && call("search", { q: word, where, k: 0, count: true }, signal);
  const [answer, alone] = await Promise.all([call("search", parameters, signal), counting]);
  if (!word || (alone || answer).total > 0) return answer;
  // A prefix that stands for too many words is refused.
  const wider = await call("search", { ...parameters, q: `${q}*` }, signal).catch(() => answer);
  return wider.total > 0 ? wider : answer;
}

/** The words, prefixes (with their `*`) and phrases that `q` looks for in every field. */
export function soughtWords(q) {
  // Inside such a group, a word's role cannot be told without parsing.
  if (/(-|:|NOT\s+)\(/.test(q)) return [];
  const clauses = [...q.matchAll(CLAUSE)].filter(([, exclusion, field]) => !exclusion && !field);
  const words = clauses.map(([, , , phrase, word]) => phrase ?? word);
  return words.filter((word) => !OPERATORS.includes(word) && /[\p{L}\p{N}]/u.test(word));
}
