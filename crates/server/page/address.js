// The page's state lives in its address: `q` or `like`, `retrieval`, `where`, `sort` and `page`, and an open row's `id`, `key` and `chunk`.

import { address } from "./api.js";

export function stateNow() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/** The address of the present list, with no open row, after `changes`. */
export function addressWith(changes) {
  const { q, like, retrieval, where, sort, page } = stateNow();
  return address(location.pathname, { q, like, retrieval, where, sort, page, ...changes });
}

export function pageOf(state) {
  return Math.max(1, Number.parseInt(state.page) || 1);
}

export function hasOpenRow(state) {
  return state.id !== undefined || state.key !== undefined;
}
