// The panels of the status.

import { el } from "./dom.js";
import { count, money, plural, since } from "./format.js";
import { holdText } from "./holds.js";
import { bar, errorList, heading, holdList, hostsBar, hostsOf, link, partOf, table, templateTable } from "./parts.js";

/** @typedef {import("./types.js").State} State */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{tone: "warn" | "bad" | "plain", title: string, text: string}} Notice */

/** The share of a budget at which the daemon warns. */
const warningShare = 0.8;

const periods = { hosts: "hosts", hour: "an hour", day: "today", month: "this month" };

/**
 * @param {string} provider
 * @param {import("./types.js").Hold} hold One that stops all of its launches.
 */
function stoppedTitle(provider, hold) {
  if (hold.class === "link") return `The hosts of provider ${provider} cannot be reached`;
  return `Provider ${provider} is ${hold.stage === "trial" ? "on trial" : "held"}`;
}

/**
 * What an administrator should know before all else, the gravest first.
 * @param {State} s
 */
export function notices(s) {
  /** @type {Notice[]} */
  const all = [];
  /** @type {(when: unknown, tone: Notice["tone"], title: string, text: string) => void} */
  const add = (when, tone, title, text) => void (when && all.push({ tone, title, text }));
  add(s.stuck, "bad", "The daemon's loop does not answer", `Its last step was ${since(s.steppedAt)} ago. See its log.`);
  add(s.outage, "bad", "The store cannot be written", s.outage);
  add(s.scheduler.failure, "bad", "The scheduler cannot be observed", s.scheduler.failure);
  for (const p of s.providers) {
    add(p.failure, "bad", `Provider ${p.name} cannot be read`, p.failure);
    for (const hold of p.holds.shown) add(hold.stopsLaunches && !hold.part && !p.failure, "bad", stoppedTitle(p.name, hold), holdText(hold));
  }
  for (const p of s.providers) {
    add(p.strays, "warn", `Provider ${p.name} has ${plural(p.strays, "stray")}`, "They have this cluster's name and another owner, and are left running. Search for “stray”.");
  }
  for (const { name, limits } of s.policies) {
    for (const l of limits) {
      add((l.of === "day" || l.of === "month") && l.used >= warningShare * l.cap, "warn",
        `The budget of policy ${name} is ${l.used < l.cap ? "nearly spent" : "spent"}`, `${money(l.used)} of ${money(l.cap)} ${periods[l.of]}`);
    }
  }
  const paused = [s.launchesPaused && "launches", s.returnsPaused && "returns"].filter(Boolean).join(" and ");
  add(paused, "warn", `An administrator has paused ${paused}`, "“ebadmin rc resume” ends the pause.");
  add(s.dryRun, "plain", "This is a dry run", "It launches and returns nothing.");
  return all;
}

/** @param {State} s */
function figures({ total: t, demand: d }) {
  /** @type {(name: string, value: string, remark: string, picture?: Child) => HTMLElement} */
  const figure = (name, value, remark, picture) => el("div.card.figure", el("h2", name), el("strong", value), picture, el("span.faint", remark));
  const priced = t.month + t.rate > 0 || t.unpriced === 0;
  return [
    figure("Borrowed hosts", count(hostsOf(t)), `${count(t.busy)} busy, ${count(t.idle)} idle`, hostsBar(t, 0)),
    figure("Slots in use", t.slots > 0 ? `${Math.floor((100 * t.usedSlots) / t.slots)}%` : "–", `${count(t.usedSlots)} of ${count(t.slots)}`,
      bar([{ value: t.usedSlots, tone: "busy" }], t.slots)),
    d ? figure("Pending jobs", count(d.placed.count + d.unplaced.count + d.ineligible.count), `${count(d.unplaced.count)} with no host to be had`,
      bar([{ value: d.unplaced.count, tone: "unplaced" }, { value: d.placed.count, tone: "coming" }, { value: d.ineligible.count, tone: "leaving" }], 0))
      : figure("Pending jobs", "–", "not known"),
    figure("Spending per hour", priced ? money(t.rate) : "–", t.unpriced > 0 ? `leaves out ${plural(t.unpriced, "host")} with no price` : "at the templates' prices"),
    figure("Spent today", priced ? money(t.today) : "–", priced ? `${money(t.month)} this month` : "no template has a price"),
  ];
}

/** @param {State} s */
function reasons({ demand: d }) {
  const title = heading("Why jobs wait");
  if (!d) return [title, el("p.empty", "Not known until the scheduler has been observed.")];
  /** @type {(tone: string, text: string) => HTMLElement} */
  const reason = (tone, text) => el("div.reason", el(`i.dot.${tone}`), el("span", text));
  /** @type {Child[][]} */
  const rows = d.reasons.map((r) => [count(r.count), reason(r.ineligible ? "leaving" : "unplaced", r.text), r.since && since(r.since), link(r.example)]);
  const others = d.reasons.reduce((n, r) => n - r.count, d.unplaced.count + d.ineligible.count);
  if (others > 0) rows.push([count(others), reason("leaving", "other reasons; search for a job to see its own"), "", ""]);
  if (d.placed.count > 0) rows.push([count(d.placed.count), reason("coming", "a host has room for them, or is on its way"), "", ""]);
  return [title, rows.length > 0 ? table([">Jobs", "Reason", ">Longest", ">Such as"], rows) : el("p.empty", "No job is pending.")];
}

/** @param {State} s */
const waiting = (s) => [...reasons(s), s.setAside.total > 0 && heading("Jobs set aside"), ...holdList(s.setAside)];

/** @param {State} s */
function spending({ policies, accounts }) {
  const limits = policies.flatMap(({ name, limits }) => limits.map((l) => {
    const amount = l.of === "hosts" ? count : money;
    const whose = [l.whose.provider, l.whose.templateId, l.whose.account].filter(Boolean).join(", ");
    return [
      el("span", name, whose && el("span.faint", `, fullest for ${whose}`)),
      el("div.gauge", bar([{ value: l.used, tone: l.used >= warningShare * l.cap ? "unplaced" : "busy" }], l.cap),
        el("span", amount(l.used), el("span.faint", ` / ${amount(l.cap)} ${periods[l.of]}`))),
    ];
  }));
  return [
    heading("Spending and policies", "estimates, for compute alone"),
    accounts.total === 0 ? el("p.empty", "Nothing has been spent this month.")
      : table([partOf(accounts) ? `Account (${partOf(accounts)})` : "Account", ">Hosts", ">Per hour", ">Today", ">This month"],
        accounts.shown.map(({ name, tally: t }) => [link(name), count(hostsOf(t)), money(t.rate), money(t.today), money(t.month)])),
    limits.length > 0 && table(["Policy", "Use"], limits),
  ];
}

/** @param {State} s */
function providers({ scheduler, providers }) {
  /** @type {(r: import("./types.js").Reading, kind: string, ...rest: Child[]) => HTMLElement} */
  const source = (r, kind, ...rest) => el("li",
    el("div.line", el(`i.dot.${r.failure ? "bad" : r.at ? "good" : "leaving"}`), el("b", r.name), el("span.faint", kind),
      el("time.faint", r.at ? `${r.failure ? "failing; last read" : "read"} ${since(r.at)} ago` : r.failure ? "failing" : "not read yet")),
    ...rest);
  return [heading("Scheduler and providers"), el("ul.sources",
    source(scheduler, "scheduler"),
    ...providers.map((p) => source(p, `${plural(hostsOf(p.tally), "host")}${p.tally.rate > 0 ? `, ${money(p.tally.rate)} an hour` : ""}${p.retired ? ", removed" : ""}`,
      ...holdList(p.holds))))];
}

/** @type {Record<string, (s: State) => Child[]>} By the ID of the element that each fills. */
export const panels = {
  figures,
  waiting,
  spending,
  providers,
  templates: ({ templates }) => [
    heading("Templates", partOf(templates) ? `${partOf(templates)}; search for the rest` : "in the order tried"),
    templates.total > 0 ? templateTable(templates.shown) : el("p.empty", "None is configured."),
  ],
  errors: ({ errors }) => [heading("Errors", "newest first"), errors.total > 0 ? errorList(errors.shown) : el("p.empty", "None so far.")],
};
