// What the panels and the search results share.

import { el, having, svg } from "./dom.js";
import { count, plural, price, since } from "./format.js";
import { holdText, stageName } from "./holds.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./types.js").Tally} Tally */

export const hostLayers = [
  { name: "Busy", tone: "busy" },
  { name: "Idle", tone: "idle" },
  { name: "On the way in", tone: "coming" },
  { name: "On the way out", tone: "leaving" },
];

/** @param {Tally} t */
export const hostValues = (t) => [t.busy, t.idle, t.launching + t.booting, t.draining + t.returning];

/** @param {Tally} t */
export const hostsOf = (t) => hostValues(t).reduce((a, b) => a + b);

/**
 * A link that searches.
 * @param {string} query
 */
export const link = (query, text = query) => having({ href: `#${encodeURIComponent(query)}` }, el("a", text));

/**
 * @param {string} title
 * @param {Child} [remark]
 */
export const heading = (title, remark) => el("div.heading", el("h2", title), remark && el("span.faint", remark));

/** @param {import("./types.js").Some<unknown>} list */
export const partOf = (list) => list.total > list.shown.length && `${count(list.shown.length)} of ${count(list.total)}`;

/**
 * @param {string[]} columns A name that begins with ">" is that of a column of numbers.
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  /** @type {(tag: string, i: number, content: Child) => HTMLElement} */
  const cell = (tag, i, content) => el(columns[i].startsWith(">") ? `${tag}.number` : tag, content);
  return el("div.scroll", el("table",
    el("thead", el("tr", ...columns.map((name, i) => cell("th", i, name.replace(">", ""))))),
    el("tbody", ...rows.map((row) => el("tr", ...row.map((content, i) => cell("td", i, content)))))));
}

/**
 * @param {{value: number, tone: string}[]} parts
 * @param {number} whole
 */
export function bar(parts, whole) {
  const full = Math.max(whole, parts.reduce((a, p) => a + p.value, 0)) || 1;
  let x = 0;
  return svg("svg", { class: "bar", viewBox: "0 0 100 1", preserveAspectRatio: "none", "aria-hidden": "true" }, ...parts.map(({ value, tone }) => {
    const width = (100 * value) / full;
    return svg("rect", { class: tone, x: (x += width) - width, width, height: 1 });
  }));
}

/**
 * @param {Tally} tally
 * @param {number} whole
 */
export const hostsBar = (tally, whole) => bar(hostValues(tally).map((value, i) => ({ value, tone: hostLayers[i].tone })), whole);

/**
 * @param {"good" | "warn" | "bad" | "plain"} tone
 * @param {string} text
 */
export const badge = (tone, text) => el(`span.badge.${tone}`, text);

/** @param {import("./types.js").Hold} hold */
const holdBadge = (hold) => badge(hold.stopsLaunches ? "warn" : "plain", stageName(hold));

/** @param {import("./types.js").Some<import("./types.js").Hold>} holds */
export const holdList = (holds) => [
  ...holds.shown.map((hold) => el("p.hold", holdBadge(hold), el("span.faint", hold.part && `${hold.part}: `, holdText(hold)))),
  partOf(holds) && el("p.hold.faint", `That is ${partOf(holds)} holds; “ebadmin rc view -c holds” gives all.`),
];

/** @param {import("./types.js").Template} t */
function prospects(t) {
  if (t.removed) return [badge("plain", "Removed"), "its hosts stay until they drain"];
  if (t.hold) return [holdBadge(t.hold), holdText(t.hold)];
  if (t.closed) return [badge("warn", "Closed"), t.closed];
  if (t.available === 0) return [badge("plain", "Full"), t.bound];
  return [badge("good", "Open"), t.available !== null && `${count(t.available)} more, by ${t.bound}`];
}

/** @param {import("./types.js").Template[]} templates */
export function templateTable(templates) {
  return table(["Template", ">Priority", ">Slots", ">Price", "Hosts", "For sale"], templates.map((t) => {
    const [state, why] = prospects(t);
    return [
      link(t.name),
      !t.removed && t.priority,
      !t.removed && (t.gpus > 0 ? `${t.slots}, ${plural(t.gpus, "GPU")}` : t.slots),
      t.price === null ? "–" : price(t.price),
      el("div.gauge", hostsBar(t.tally, t.maxNumber), el("span", count(hostsOf(t.tally)), !t.removed && el("span.faint", ` / ${count(t.maxNumber)}`))),
      el("div", el("div.prospects", state, el("span.faint", why)), ...holdList(t.holds)),
    ];
  }));
}

/** The classes of error that pass by themselves. */
const passing = ["capacity", "throttle", "transient", "reclaimed"];

/** @param {import("./types.js").Failure[]} errors */
export function errorList(errors) {
  return el("ol.errors", ...errors.map((e) => having({ "data-key": e.id }, el("li",
    el("div.line",
      badge(passing.includes(e.class) ? "warn" : "bad", e.class),
      el("b", e.code),
      e.count > 1 && el("span.faint", `×${count(e.count)}`),
      having({ datetime: e.time, title: new Date(e.time).toLocaleString("en-GB") }, el("time.faint", `${since(e.time)} ago`))),
    el("p", e.message),
    el("div.line.faint", e.templateId ? link(`${e.provider}/${e.templateId}`) : e.provider, e.instanceId && link(e.instanceId))))));
}
