const transportNames = new Map([["roce", "RoCEv2"], ["uet", "Ultra Ethernet Transport"], ["infiniband", "InfiniBand-style, a model"]]);
const endings = new Map([
  ["cut short", "The run reached its duration"],
  ["stuck", "The run got stuck"],
  ["interrupted", "The run was interrupted"],
  ["failed", "Flows failed"],
]);
const mostJobRows = 500;
const maxQueuePairRows = 16;

function showNotices(run) {
  const notices = (run.warnings ?? []).map((text) => ["warning", text]);
  if (!run.totals) {
    notices.unshift(["problem", run.error]);
  } else {
    const {flows_done: done, flows_total: total, verified} = run.totals;
    if (verified?.errors > 0) notices.unshift(["problem", `Verification found ${counted(verified.errors, "error")}.`]);
    if (run.live && wentWrong(run)) notices.unshift(["problem", `${counted(run.totals.flows_failed, "queue pair")} failed.`]);
    if (!run.live && !allDone(run)) {
      const ending = endings.get(stateOf(run)) ?? "The run ended";
      notices.unshift([wentWrong(run) ? "problem" : "warning", `${ending}: ${asCount(done)} of ${counted(total, "flow")} finished.`]);
    }
    if (!run.detail) notices.push(["warning", "The page had no room for this run's timelines and topology. Run it alone to see them."]);
  }
  byId("run-notices").replaceChildren(...notices.map(([kind, text]) => html("p", {class: kind}, text)));
}

function showHeadlines(run) {
  byId("headlines").replaceChildren(...measuresOf([run]).map((measure) =>
    html("div", {}, html("dt", {}, measure.heading), html("dd", {}, measure.show(measure.of(run))))));
}

// A job has a row for each of its collectives, and its own figures on the first.
const jobColumns = [
  {heading: "job", text: ({job}) => job?.name},
  {heading: "pattern", text: ({job}) => (job?.pattern === job?.name ? "" : job.pattern)},
  {heading: "flows", show: asCount, of: ({job}) => job?.flows},
  {heading: "sent", show: asBytes, of: ({job}) => job?.bytes},
  {heading: "start", show: asTime, of: ({job}) => job?.start_us},
  {heading: "time", show: asTime, of: ({job}) => (isFigure(job?.finish_us) ? job.finish_us - job.start_us : null)},
  {heading: "step mean", show: asTime, of: ({job}) => job?.step_us?.mean},
  {heading: "step max", show: asTime, of: ({job}) => job?.step_us?.max},
  {heading: "collective", text: ({collective}) => collective && [collective.pattern, collective.algorithm].filter(Boolean).join(", ")},
  {heading: "ranks", show: asCount, of: ({collective}) => collective?.ranks},
  {heading: "groups", show: asCount, of: ({collective}) => collective?.groups},
  {heading: "size", show: asBytes, of: ({collective}) => collective?.bytes},
  {heading: "took", show: asTime, of: ({collective}) => collective?.time_us},
  {heading: "algorithm GB/s", show: asNumber, of: ({collective}) => collective?.algbw_gbytes},
  {heading: "bus GB/s", show: asNumber, of: ({collective}) => collective?.busbw_gbytes},
];

const queuePairColumns = [
  {heading: "host", text: (pair) => pair.host},
  {heading: "process", text: (pair) => `${pair.process} (${pair.pid})`},
  {heading: "queue pair", text: (pair) => `${pair.type} ${pair.qp}`},
  {heading: "peer", text: (pair) => pair.peer},
  {heading: "error", text: (pair) => pair.error},
  {heading: "completed", show: asBytes, of: (pair) => pair.bytes_completed},
  {heading: "received", show: asBytes, of: (pair) => pair.bytes_received},
  {heading: "goodput", show: asRate, of: (pair) => pair.goodput_bps / 1e9},
  {heading: "CNPs", show: asCount, of: (pair) => pair.cnps_received},
  {heading: "resent", show: asCount, of: (pair) => pair.retransmits},
  {heading: "timeouts", show: asCount, of: (pair) => pair.timeouts},
];

// A column with nothing in it is left out, and so is the card of a table with no rows.
function showTable(id, allColumns, all, maxRows) {
  const rows = all.slice(0, maxRows);
  const columns = allColumns.filter((column) => rows.some(column.text ?? column.of));
  const cell = (column, row) => (column.text ? html("td", {}, column.text(row) ?? "") : figureCell(column.of(row), column.show));
  const rest = all.length > rows.length
    ? html("tr", {}, html("td", {class: "note", colspan: columns.length}, `and ${asCount(all.length - rows.length)} more`)) : [];
  byId(`${id}-card`).hidden = rows.length === 0;
  byId(id).replaceChildren(
    html("thead", {}, html("tr", {}, columns.map((column) => html("th", {class: column.text ? "" : "number"}, column.heading)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, columns.map((column) => cell(column, row)))), rest));
}

function showJobs(jobs) {
  const all = jobs.flatMap((job) => [{job, collective: job.collectives[0]}, ...job.collectives.slice(1).map((collective) => ({collective}))]);
  showTable("jobs", jobColumns, all, mostJobRows);
}

// The runs that differ from this one only in what is compared: its nearest, if they are too many to tell apart.
function rivalsOf(study, run) {
  const rivals = study.runs.filter((other) =>
    other.totals && other.labels.every((label, axis) => axis === study.seriesAxis || label === run.labels[axis]));
  const first = Math.max(0, Math.min(rivals.indexOf(run) - mostLegendEntries / 2, rivals.length - mostLegendEntries));
  return rivals.slice(first, first + mostLegendEntries);
}

function showDistributions(study, run) {
  const curves = rivalsOf(study, run).map((rival) =>
    ({label: study.seriesOf(rival), colour: study.colours.get(study.seriesOf(rival)), selected: rival === run, run: rival}));
  const shared = run.labels.flatMap((label, axis) => (axis === study.seriesAxis ? [] : study.named(axis, label)));
  byId("distributions-note").textContent = curves.length === 1 ? ""
    : `By ${study.axes[study.seriesAxis]}${shared.length > 0 ? ", for " + shared.join(", ") : ""}. The thick line is the chosen run.`;
  showCompletion("completion-chart", curves);
  showSlowdown("slowdown-chart", curves);
}

function showTimelines({time_us: times, queues, flows, ...timeline}) {
  showTimeline("queue-chart", times, queues.map(({link, bytes}) => [link, bytes]), asBytes, "No sample found a queue.");
  showTimeline("link-chart", times, queues.map(({link, gbps}) => [link, gbps]), asRate, "They sent nothing.");
  showTimeline("delivered-chart", times, [["all hosts", timeline.delivered_gbps]], asRate, "Nothing was delivered.");
  showTimeline("flow-chart", times, flows.map(({name, gbps}) => [name, gbps]), asRate, "These flows delivered nothing.");
  showTimeline("held-chart", times, [["host links", timeline.held_host_links], ["links between switches", timeline.held_fabric_links]],
    asNumber, "No link was paused or waited for credit.");
}

function findingItem({kind, text, links}, highlight) {
  const item = html("li", {}, html("p", {class: "kind"}, kind.replace(/[_-]/g, " ")), html("p", {class: "text"}, text));
  if (!highlight || links.length === 0) return item;
  item.tabIndex = 0;
  item.onmouseenter = item.onfocus = () => highlight(links);
  item.onmouseleave = item.onblur = () => highlight([]);
  return item;
}

function showFabric(topologies, {detail, findings}) {
  const topology = topologies[detail?.topology];
  const highlight = topology && showTopology(topology, detail.wires);
  if (!topology) {
    byId("topology").replaceChildren(html("p", {class: "note"}, detail ? "This topology is too large to draw." : "The page had no room for this picture."));
  }
  const anyLinked = topology && findings.some(({links}) => links.length > 0);
  byId("findings-note").textContent = findings.length === 0 ? "Nothing stood out." : anyLinked ? "Point at a finding to see its links." : "";
  byId("findings").replaceChildren(...findings.map((finding) => findingItem(finding, highlight)));
}

function showRun(study, topologies, run) {
  const {totals, detail, live} = run;
  byId("run-title").textContent = run.labels.map((label, axis) => study.named(axis, label)).join(" · ") || "Result";
  byId("run-description").textContent = !totals ? ""
    : study.runs.length > 1 ? run.description : `${transportNames.get(totals.transport)} · seed ${totals.seed}`;
  if (live?.dilation > 1) byId("run-description").append(` · dilated ${asCount(live.dilation)} times`);
  showNotices(run);
  showHeadlines(run);
  showJobs(totals?.jobs ?? []);
  showTable("queue-pairs", queuePairColumns, live?.queue_pairs ?? [], maxQueuePairRows);
  byId("fabric").hidden = !totals;
  byId("distributions").hidden = !totals || Boolean(live);
  byId("flow-figure").hidden = Boolean(live);
  byId("held-figure").classList.toggle("wide", !live);
  byId("timelines").hidden = !detail;
  if (!totals) return;
  if (!live) showDistributions(study, run);
  if (detail) showTimelines(detail.timeline);
  showFabric(topologies, run);
}
