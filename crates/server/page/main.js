// Joins the parts: what the user does changes the address, and the page shows what the address says.

import { addressWith, pageOf, stateNow } from "./address.js";
import { WRONG_TOKEN, forgetToken, hasToken, rememberToken } from "./api.js";
import { clausesOf, joined } from "./clauses.js";
import { showRecord } from "./dialog.js";
import { firstBox, onKey } from "./keys.js";
import { awaitsSource, complain, isBehind, showList, showWaiting } from "./list.js";
import { element, part } from "./nodes.js";
import { retrievalOf } from "./retrieval.js";
import { isServing, loadSource, source } from "./source.js";

const TYPING_PAUSE_MS = 40;
const FILTER_PAUSE_MS = 350;
const WATCH_PAUSE_MS = 2000;

let typing;

const actions = {
  /** The link that opens a row. */
  opener(identity, children) {
    const href = addressWith(identity);
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      clearTimeout(typing);
      history.pushState({ isAboveList: true }, "", addressWith(identity));
      show();
    };
    const link = element("a", { className: "opener", href, onclick }, children);
    link.dataset.id = identity.id;
    return link;
  },

  narrow(clause) {
    actions.refilter((filter) => joined([...clausesOf(filter).filter((other) => other !== clause), clause]));
  },

  /** Replaces the filter by what `change` makes of it. */
  refilter(change) {
    part("filter").value = change(part("filter").value);
    go();
  },

  sortBy(sort) {
    go({ sort: sort || undefined });
  },

  searchFor(q) {
    part("query").value = q;
    go();
  },

  /** The example takes the place of the query, and the most similar rows come first. */
  findLike(id) {
    part("query").value = "";
    go({ like: id, sort: undefined });
    scrollTo(0, 0);
  },

  refresh() {
    showList(stateNow(), actions, { fresh: true });
  },

  askForToken() {
    complain(hasToken() ? WRONG_TOKEN : null);
    forgetToken();
    part("controls").hidden = true;
    part("sign-in").hidden = false;
    part("token").focus();
    part("token").select();
  },
};

function show(options) {
  clearTimeout(typing);
  const state = stateNow();
  document.title = state.q ? `${state.q} · ${source.stats.name}` : source.stats.name;
  showList(state, actions, options);
  showRecord(state, actions);
}

/** The address of the first page for what is in the boxes, after `changes`. A query ends a search by example. */
function typedAddress(changes) {
  const q = part("query").value || undefined;
  const like = q ? undefined : stateNow().like;
  return addressWith({ q, like, where: part("filter").value || undefined, page: undefined, ...changes });
}

/** A step that Back undoes, unlike typing. */
function go(changes) {
  history.pushState(null, "", typedAddress(changes));
  show();
}

function submit(options) {
  history.replaceState(null, "", typedAddress());
  show(options);
}

function turn(step) {
  const page = pageOf(stateNow()) + step;
  history.pushState(null, "", addressWith({ page: page > 1 ? page : undefined }));
  show();
  scrollTo(0, 0);
}

function restore() {
  const state = stateNow();
  part("query").value = state.q ?? "";
  part("filter").value = state.where ?? "";
  show();
}

async function start() {
  showWaiting(true);
  try {
    await loadSource();
  } catch (error) {
    return error.status === 401 ? actions.askForToken() : complain(error);
  } finally {
    showWaiting(false);
  }
  part("sign-in").hidden = true;
  part("controls").hidden = false;
  firstBox().focus();
  restore();
}

/** Keeps the counts true. New rows are only offered: a list that moved by itself would make clicks go astray. */
async function watch() {
  if (source.stats && !document.hidden && part("sign-in").hidden) {
    // A failure shows when the user next asks for something.
    await loadSource().catch(() => {});
    if (isBehind() && (awaitsSource() || !isServing())) actions.refresh();
    else part("changed").hidden = !isBehind();
  }
  setTimeout(watch, WATCH_PAUSE_MS);
}

/** A model takes longer than an index, and may charge for each query, so it waits until the typing stops. */
function pauseAfter(id) {
  return id === "query" && !retrievalOf(stateNow(), source.stats).isByVector ? TYPING_PAUSE_MS : FILTER_PAUSE_MS;
}

for (const id of ["query", "filter"]) {
  part(id).addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(submit, pauseAfter(id));
  });
  part(id).addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && submit({ fresh: true }));
}
part("previous").onclick = () => turn(-1);
part("next").onclick = () => turn(1);
part("sort").onchange = () => actions.sortBy(part("sort").value);
part("retrieval").onchange = (event) => go({ retrieval: event.target.value });
part("drop-example").onclick = () => {
  go({ like: undefined });
  firstBox().focus();
};
part("changed").onclick = actions.refresh;
part("sign-in").onsubmit = (event) => {
  event.preventDefault();
  if (rememberToken(part("token").value.trim())) start();
  else complain(WRONG_TOKEN);
};
addEventListener("keydown", (event) => onKey(event, actions));
addEventListener("popstate", () => source.stats && restore());
start();
setTimeout(watch, WATCH_PAUSE_MS);
