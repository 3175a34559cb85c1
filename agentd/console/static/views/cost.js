// What was spent: by day and model in a chart, and by model and by agent in tables.

import { nudge, poll } from "../link/poll.js";
import { callAll } from "../link/rpc.js";
import { h, redraw } from "../ui/dom.js";
import { count, money, percent, plural, tokens } from "../ui/format.js";
import { empty, failure, loading, page, stat } from "../ui/parts.js";

const RANGES = [7, 30, 90];
const COLOURS = 5; // the last is shared by all the smaller models
const DAY = 86_400_000;
let days = 30;

const dayName = (day) =>
  new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function costView(signal) {
  const body = h("div.cards", loading());
  const ranges = h("div.segments", { role: "group", "aria-label": "Range" });

  function choose(range) {
    days = range;
    const button = (own) =>
      h(
        "button",
        { "aria-pressed": String(own === days), "data-key": own, onclick: () => (choose(own), nudge()) },
        `${own} days`,
      );
    redraw(ranges, days, () => RANGES.map(button));
  }

  async function look() {
    const requests = [["day", "model"], ["model"], ["agent"]].map((by) => ["usage/report", { days, by }]);
    const reports = await callAll(requests, signal);
    redraw(body, reports, () => drawReports(...reports));
  }

  choose(days);
  poll(look, 10_000, signal, (error) =>
    redraw(body, error.message, () => failure("The cost cannot be read", error)),
  );
  return { element: page("Cost", ranges, body) };
}

function drawReports(daily, models, agents) {
  const { calls, unpriced_calls: unpriced, usage, cache_hit_rate } = daily.total;
  if (!calls)
    return empty("cost", "Nothing was spent", `No model has been called since ${dayName(daily.since)}.`);
  // With no price at all, tokens are the only measure there is.
  const measure = usage.cost_usd
    ? { name: "Cost", of: (row) => row.usage.cost_usd ?? 0, show: money }
    : { name: "Tokens", of: (row) => row.usage.input_tokens + row.usage.output_tokens, show: count };
  const ranked = ({ rows }) => rows.toSorted((one, other) => measure.of(other) - measure.of(one));
  const names = ranked(models)
    .filter(measure.of)
    .map((row) => row.model);
  return [
    h(
      "div.stats",
      stat("Spent", money(usage.cost_usd), `since ${dayName(daily.since)}`),
      stat("Model calls", count(calls), unpriced ? `${plural(unpriced, "call")} unpriced` : "all priced"),
      stat("Tokens", tokens(usage), `${count(usage.output_tokens)} of output`),
      stat("Cache hits", percent(cache_hit_rate), "of input tokens"),
    ),
    chart(daily, names, measure),
    table("Model", ranked(models), (row) => row.model || "(unknown)"),
    table("Agent", ranked(agents), (row) => row.agent ?? "(none)"),
  ];
}

/** To a number whose half is round too. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((factor) => factor * power >= value);
}

function chart({ since, until, rows }, names, measure) {
  const colourOf = (model) => Math.min(names.indexOf(model), COLOURS - 1);
  const length = (Date.parse(until) - Date.parse(since)) / DAY + 1;
  const dates = Array.from({ length }, (_, n) =>
    new Date(Date.parse(since) + n * DAY).toISOString().slice(0, 10),
  );
  const stacks = dates.map((day) =>
    rows
      .filter((row) => row.day === day && measure.of(row))
      .sort((a, b) => colourOf(a.model) - colourOf(b.model)),
  );
  const top = roundUp(Math.max(...stacks.map((stack) => sum(stack.map(measure.of)))));
  const readout = h("span.tally");
  const column = (stack, place) => {
    const label = `${dayName(dates[place])}: ${measure.show(sum(stack.map(measure.of)))}`;
    const tell = () => (readout.textContent = label);
    const piece = (row) =>
      h("span", {
        "data-series": colourOf(row.model),
        "--size": `${(measure.of(row) / top) * 100}%`,
        title: `${row.model}: ${measure.show(measure.of(row))}`,
      });
    const reachable = {
      role: "img",
      "aria-label": label,
      tabindex: stack.length ? 0 : null,
      "data-key": dates[place],
    };
    return h("div.day", { ...reachable, onpointerenter: tell, onfocus: tell }, stack.map(piece));
  };
  const key = (name, place) =>
    h(
      "span.key",
      { "data-series": place },
      place === COLOURS - 1 && names.length > COLOURS ? "Others" : name || "(unknown)",
    );
  return h(
    "section.panel.chart",
    h("header", h("h2", `${measure.name} by day`, h("small", " UTC")), readout),
    h(
      "div.plot",
      h(
        "div.scale",
        [1, 0.5, 0].map((part) => h("span", measure.show(top * part))),
      ),
      h("div.days", stacks.map(column)),
      h(
        "div.dates",
        [0, length >> 1, length - 1].map((place) => h("span", dayName(dates[place]))),
      ),
    ),
    h("div.legend", names.slice(0, COLOURS).map(key)),
  );
}

function table(title, rows, nameOf) {
  const cells = (row) => [
    nameOf(row),
    count(row.calls),
    count(row.usage.input_tokens),
    count(row.usage.output_tokens),
    percent(row.cache_hit_rate),
    money(row.usage.cost_usd),
  ];
  const head = h(
    "tr",
    [title, "Calls", "Input", "Output", "Cached", "Cost"].map((name) => h("th", name)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      cells(row).map((cell) => h("td", cell)),
    ),
  );
  return h("section.panel", h("table.grid.numbers", h("thead", head), h("tbody", body)));
}
