// The text in the search box: its unfinished last word, and the words to mark.

import { call } from "./api.js";

const OPERATORS = ["AND", "OR", "NOT"];
/** A word, a prefix or a phrase, with any sign, field and brackets before it. */
const CLAUSE = /(NOT\s+|-)?[+(]*(?:([^\s:"]+):)?(?:["“]([^"”]+)["”]|([^\s()]+))/gu;
/** What may follow a word or a phrase: a distance, and a boost. */
const MODIFIERS = /(~\d*)?(\^[\d.]+)?$/;

/** The last word, if it may still be being typed and adds to the matches. */
function unfinishedWord(q) {
  const [last, before] = q.split(/\s+/).reverse();
  const word = last.replace(/^[+(]+/, "");
  const isSought = !word.startsWith("-") && before !== "NOT" && !OPERATORS.includes(word);
  return isSought && !/[~^]/.test(word) && /[\p{L}\p{N}][\p{L}\p{M}\p{N}]+$/u.test(word) ? word : null;
}

/**
 * A word that is still being typed finds nothing, so such a last word is taken as a prefix. If no word starts with it
 * either, it is rather misspelt, and the answer with its suggestion stands.
 */
export async function search(parameters, signal) {
  const { q, retrieval, where } = parameters;
  const word = unfinishedWord(q);
  /** The answer for the query with this `ending`, and whether its last word finds anything by itself. */
  const ask = async (ending) => {
    const lastWord = { q: `${word}${ending}`, retrieval, where, k: 0, count: true, suggest: false };
    const counting = word && word !== q && call("search", lastWord, signal);
    const [answer, alone] = await Promise.all([call("search", { ...parameters, q: `${q}${ending}` }, signal), counting]);
    return { answer, isFound: (alone || answer).total > 0 };
  };
  const typed = await ask("");
  if (!word || typed.isFound) return typed.answer;
  // A prefix that stands for too many words is refused.
  const wider = await ask("*").catch(() => typed);
  return wider.isFound && wider.answer.total > 0 ? wider.answer : typed.answer;
}

/** The words, prefixes (with their `*`) and phrases that `q` looks for in every field. */
export function soughtWords(q) {
  // Inside such a group, a word's role cannot be told without parsing.
  if (/(-|:|NOT\s+)\(/.test(q)) return [];
  const clauses = [...q.matchAll(CLAUSE)].filter(([, exclusion, field]) => !exclusion && !field);
  const words = clauses.map(([, , , phrase, word]) => phrase ?? word.replace(MODIFIERS, ""));
  return words.filter((word) => !OPERATORS.includes(word) && /[\p{L}\p{N}]/u.test(word));
}
