// The switch between searching by words, by meaning, and by both. It shows only if the server can embed a query.

import { part } from "./nodes.js";

/** The values of `retrieval` that the source allows, the default first. None if only words can be searched for. */
function choicesOf(stats) {
  if (!stats.embedder || stats.vectors.length === 0) return [];
  return stats.index ? ["hybrid", "text", "vector"] : ["vector"];
}

export function canEmbed(stats) {
  return choicesOf(stats).length > 0;
}

/** The parameters of a search that the state's choice comes to. With several columns of vectors, it takes the first. */
export function retrievalOf(state, stats) {
  const choices = choicesOf(stats);
  const retrieval = choices.includes(state.retrieval) ? state.retrieval : choices[0];
  const isByVector = retrieval !== undefined && retrieval !== "text";
  return { retrieval, vector: isByVector && stats.vectors.length > 1 ? stats.vectors[0].column : undefined, isByVector };
}

export function showRetrieval(state, stats) {
  part("retrieval").hidden = choicesOf(stats).length < 2;
  const { retrieval } = retrievalOf(state, stats);
  for (const input of part("retrieval").querySelectorAll("input")) input.checked = input.value === retrieval;
}
