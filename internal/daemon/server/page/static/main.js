// Asks the daemon, and keeps the page up to date. The address's fragment holds the search.

import { Chart } from "./chart.js";
import { byId, el, patch } from "./dom.js";
import { describeFindings } from "./findings.js";
import { clock, setClock } from "./format.js";
import { notices, panels } from "./panels.js";
import { badge, hostLayers, hostValues } from "./parts.js";

/** @typedef {import("./panels.js").Notice} Notice */

const refreshMillis = 2000;
const longestRestMillis = 30000;
const typingMillis = 200;
const patienceMillis = 10000;

const queryBox = /** @type {HTMLInputElement} */ (byId("query"));
const hostsChart = new Chart(byId("hosts-chart"), "Hosts", hostLayers);
const jobsChart = new Chart(byId("jobs-chart"), "Pending jobs", [
  { name: "No host to be had", tone: "unplaced" },
  { name: "Host found", tone: "coming" },
  { name: "Cannot borrow", tone: "leaving" },
]);
let span = "10m";
/** When the daemon last answered, in seconds. */
let answeredAt = 0;

/**
 * Asks a question again and again while the page can be seen. The function that
 * it returns asks at once, and drops the answer that is still awaited.
 * @template T
 * @param {number} restFactor The rest between two is at least so many times what the last one took.
 * @param {() => string | null} path Null where there is nothing to ask.
 * @param {(answer: T) => void} show
 * @param {(why: string) => void} fail
 */
function poll(restFactor, path, show, fail) {
  let timer = 0;
  let current = new AbortController();
  async function ask() {
    clearTimeout(timer);
    current.abort();
    const own = (current = new AbortController());
    const target = path();
    if (target === null || document.hidden) return;
    const began = performance.now();
    timer = setTimeout(() => own.abort(), patienceMillis);
    try {
      // The page's own address may have a password in it, which fetch refuses.
      const response = await fetch(new URL(target, location.origin + location.pathname), { signal: own.signal });
      if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
      show(await response.json());
    } catch (error) {
      if (own === current) fail(own.signal.aborted || !(error instanceof Error) ? "no answer in time" : error.message);
    }
    if (own !== current) return;
    clearTimeout(timer);
    timer = setTimeout(ask, Math.max(refreshMillis, Math.min(restFactor * (performance.now() - began), longestRestMillis)));
  }
  document.addEventListener("visibilitychange", ask);
  return ask;
}

/**
 * @param {"good" | Notice["tone"]} tone
 * @param {string} word
 * @param {Notice[]} list
 */
function showHealth(tone, word, list) {
  patch(byId("health"), [badge(tone, word)]);
  patch(byId("notices"), list.map((n) => el(`p.notice.${n.tone}`, el("b", n.title), el("span", n.text))));
  document.title = [tone !== "good" && word, byId("cluster").textContent, "ebroker"].filter(Boolean).join(" · ");
}

/** @param {import("./types.js").Status} status */
function showStatus({ cluster, time, standby, state }) {
  setClock(time);
  answeredAt = Date.now() / 1000;
  patch(byId("cluster"), [cluster]);
  byId("state").hidden = !state;
  byId("state").classList.remove("stale");
  if (!state) {
    showHealth("plain", "Standby", [{ tone: "plain", title: "Standing by", text: standby }]);
    return;
  }
  const list = notices(state);
  const gravest = list[0]?.tone ?? "good";
  showHealth(gravest, { good: "Running", plain: "Dry run", warn: "Needs a look", bad: "In trouble" }[gravest], list);
  for (const [id, panel] of Object.entries(panels)) patch(byId(id), panel(state));

  const { history: { points, stepSeconds }, demand } = state;
  hostsChart.show(points.map((p) => ({ at: p.at, values: p.hosts })), stepSeconds, hostValues(state.total));
  jobsChart.show(points.flatMap((p) => (p.jobs ? [{ at: p.at, values: p.jobs }] : [])), stepSeconds,
    demand && [demand.unplaced.count, demand.placed.count, demand.ineligible.count]);
}

/** @param {string} why */
function showSilence(why) {
  byId("state").classList.add("stale");
  const shown = answeredAt > 0 ? ` What you see is from ${clock(answeredAt, 1)}.` : "";
  showHealth("bad", "No answer", [{ tone: "bad", title: "The daemon does not answer", text: `${why}.${shown}` }]);
}

const query = () => queryBox.value.trim();
const askStatus = poll(0, () => `status.json?span=${span}`, showStatus, showSilence);
// A search visits every host, so it is repeated less often where there are many.
const askSearch = poll(200, () => (query() ? `search.json?${new URLSearchParams({ q: query() })}` : null),
  (/** @type {import("./types.js").Findings} */ found) => {
    setClock(found.time);
    showFindings(describeFindings(found));
  },
  (why) => showFindings([el("p.empty", `The search failed: ${why}.`)]));

/** @param {import("./dom.js").Child[]} children */
function showFindings(children) {
  patch(byId("findings"), children);
  byId("findings").hidden = children.length === 0;
}

function search() {
  if (!query()) showFindings([]);
  askSearch();
}

function followAddress() {
  queryBox.value = new URLSearchParams(`q=${location.hash.slice(1)}`).get("q") ?? "";
  scrollTo(0, 0);
  search();
}

/**
 * Keeps a choice for the next visit, where the browser allows that.
 * @param {string} name
 * @param {string} [value] Without it, the choice is only read.
 */
function remember(name, value) {
  try {
    if (value) localStorage.setItem(name, value);
    return localStorage.getItem(name);
  } catch {
    return null;
  }
}

/** @param {string | null} wanted */
function chooseSpan(wanted) {
  const buttons = [...byId("spans").querySelectorAll("button")];
  span = (buttons.find((b) => b.value === wanted) ?? buttons[0]).value;
  for (const b of buttons) b.setAttribute("aria-pressed", String(b.value === span));
  remember("span", span);
  askStatus();
}

/** @param {boolean} dark */
function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
function followTheme() {
  const chosen = remember("theme");
  setDark(chosen === "dark" || (chosen !== "light" && systemDark.matches));
}
systemDark.addEventListener("change", followTheme);
byId("theme").addEventListener("click", () => {
  const dark = !document.documentElement.classList.contains("dark");
  remember("theme", dark === systemDark.matches ? "system" : dark ? "dark" : "light");
  setDark(dark);
});

let typing = 0;
queryBox.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", `#${encodeURIComponent(query())}`);
    search();
  }, typingMillis);
});
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== queryBox && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    queryBox.select();
    queryBox.focus();
  }
});
byId("spans").addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && chooseSpan(target.value));

followTheme();
chooseSpan(remember("span"));
followAddress();
