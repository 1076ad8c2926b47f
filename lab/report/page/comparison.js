const mostBars = 120;

const allDone = ({totals}) => totals !== undefined && totals.flows_done === totals.flows_total;
const timeOf = ({totals}) => totals.finish_us - totals.start_us;
const ofAJob = ({totals}, figureOf) => totals.jobs.map(figureOf).find(isFigure);
const whenAnyDone = ({totals}, key) => (totals.flows_done > 0 ? totals.fct_us[key] : null);

function meanDeliveredRate({detail}) {
  const {time_us: times = [], delivered_gbps: rates} = detail?.timeline ?? {};
  if (times.length < 2) return rates?.[0];
  const spans = times.map((time, index) => (index > 0 ? time - times[index - 1] : times[1] - time));
  return sum(spans.map((span, index) => span * rates[index])) / sum(spans);
}

function stateOf(run) {
  if (!run.totals) return "error";
  const {ended, flows_failed: failed, verified} = run.totals;
  if (ended !== "stuck" && (failed > 0 || verified?.errors > 0)) return "failed";
  return ended === "duration" ? "cut short" : ended;
}

const wentWrong = (run) => ["error", "failed", "stuck"].includes(stateOf(run));

// Those with a title can be charted. A run that stopped early would win by time, so it has no bar for that.
// A real program's flow is idle for much of its life, so a live run has no figures of flows' times.
const measures = [
  {heading: "time", title: "Time", show: asTime, of: timeOf, needsAllDone: true},
  {heading: "× ideal", title: "Time as a multiple of the ideal", show: asFactor, isFactor: true, simulatedOnly: true,
   of: (run) => (allDone(run) ? timeOf(run) / Math.max(1e-3, run.totals.ideal_us - run.totals.start_us) : null)},
  {heading: "delivered", title: "Mean rate into all hosts", show: asRate, of: meanDeliveredRate, higherIsBetter: true,
   onlyIfCut: true, simulatedOnly: true},
  {heading: "flow p50", title: "Median flow completion time", show: asTime, of: (run) => whenAnyDone(run, "p50"),
   simulatedOnly: true},
  {heading: "flow p99", title: "99th percentile flow completion time", show: asTime, of: (run) => whenAnyDone(run, "p99"),
   simulatedOnly: true},
  {heading: "slowdown p99", title: "99th percentile slowdown", show: asFactor, isFactor: true, simulatedOnly: true,
   of: ({totals}) => totals.slowdown.p99},
  {heading: "bus GB/s", title: "Bus bandwidth in GB/s", show: asNumber, higherIsBetter: true,
   of: (run) => ofAJob(run, (job) => job.collectives[0]?.busbw_gbytes)},
  {heading: "step", title: "Mean step time", show: asTime, of: (run) => ofAJob(run, (job) => job.step_us?.mean)},
  {heading: "as RDMA", show: asBytes, of: ({live}) => live?.rdma_bytes, evenIfZero: true},
  {heading: "otherwise", show: asBytes, of: ({live}) => live?.other_bytes, evenIfZero: true},
  {heading: "pauses", show: asCount, of: ({totals}) => totals.pauses},
  {heading: "credit wait", show: asTime, of: ({totals}) => totals.credit_wait_us},
  {heading: "ECN marks", show: asCount, of: ({totals}) => totals.ecn_marked},
  {heading: "drops + trims", show: asCount, of: ({totals}) => sum(Object.values(totals.drops ?? {})) + totals.trims},
  {heading: "resent", show: asCount, of: ({totals}) => totals.retransmits + totals.edge_retransmits},
];

const measureCalled = (heading) => measures.find((measure) => measure.heading === heading);
const figureOf = (measure, run) => (run.totals ? measure.of(run) : null);

function scoreOf(measure, runs) {
  const counting = measure.needsAllDone ? runs.filter(allDone) : runs;
  return median(counting.map((run) => figureOf(measure, run)).filter(isFigure));
}

function measuresOf(runs) {
  const anyCut = runs.some((run) => run.totals && !allDone(run));
  const shows = (measure, run) => !(run.live && measure.simulatedOnly)
    && (measure.evenIfZero ? isFigure(figureOf(measure, run)) : figureOf(measure, run) > 0);
  return measures.filter((measure) => (anyCut || !measure.onlyIfCut) && runs.some((run) => shows(measure, run)));
}

// The last axis other than the seed is what is compared. The other axes make scenarios.
function arrange({axes, runs}) {
  const settings = [...axes.keys()].filter((axis) => axes[axis] !== "seed");
  const seriesAxis = settings.at(-1) ?? axes.length - 1;
  const scenarioAxes = settings.slice(0, -1);
  const seriesOf = (run) => run.labels[seriesAxis] ?? "this run";
  const scenarioLabels = (run) => scenarioAxes.map((axis) => run.labels[axis]);
  const series = distinct(runs.map(seriesOf));
  const colours = new Map(series.map((name, index) => [name, colourAt(index, series.length)]));
  const scenarios = [...groupBy(runs, (run) => JSON.stringify(scenarioLabels(run))).values()].map((members) =>
    ({labels: scenarioLabels(members[0]), runs: members, bySeries: groupBy(members, seriesOf)}));
  const scenarioOf = (run) => scenarios.find((scenario) => scenario.runs.includes(run));
  // A bare number says nothing without its key.
  const named = (axis, label) => (/^(\d|true$|false$)/.test(label) ? `${axes[axis]} ${label}` : label);
  const scenarioName = (scenario) => scenario.labels.map((label, index) => named(scenarioAxes[index], label));
  return {axes, runs, seriesAxis, scenarioAxes, series, colours, scenarios, seriesOf, scenarioOf, named, scenarioName};
}

function firstMeasure(runs, offered) {
  const ran = runs.filter((run) => run.totals);
  const mostlyDone = 2 * ran.filter((run) => allDone(run) || wentWrong(run)).length >= ran.length;
  const wanted = (mostlyDone ? ["× ideal", "delivered"] : ["delivered", "flow p99"]).map(measureCalled);
  return wanted.find((measure) => offered.includes(measure)) ?? offered[0];
}

function runRow(study, run, columns, showsState) {
  const labels = run.labels.map((label, axis) => (axis === study.seriesAxis
    ? html("td", {class: "series"}, swatch(study.colours.get(label)), label)
    : html("td", {class: "scenario"}, label)));
  if (!run.totals) return html("tr", {tabindex: 0}, labels, html("td", {class: "error", colspan: columns.length + 1}, run.error));
  const state = showsState ? html("td", {class: wentWrong(run) ? "bad" : ""}, stateOf(run)) : [];
  return html("tr", {tabindex: 0}, labels, columns.map((column) => figureCell(column.of(run), column.show)), state);
}

function fillRunsTable(study, columns, select) {
  const showsState = study.runs.some((run) => stateOf(run) !== "done");
  const rows = new Map(study.runs.map((run) => [run, runRow(study, run, columns, showsState)]));
  for (const [run, row] of rows) {
    row.onclick = () => select(run);
    row.onkeydown = (event) => { if (event.key === "Enter") select(run); };
  }
  const headings = html("tr", {}, study.axes.map((axis) => html("th", {}, axis)),
    columns.map((column) => html("th", {class: "number"}, column.heading)), showsState ? html("th", {}, "state") : []);
  byId("runs").replaceChildren(html("thead", {}, headings),
    ...study.scenarios.map((scenario) => html("tbody", {}, scenario.runs.map((run) => rows.get(run)))));
  return rows;
}

function markBest(study, rows, measure) {
  for (const {runs} of study.scenarios) {
    const scores = runs.map((run) => (wentWrong(run) ? null : scoreOf(measure, [run])));
    const best = (measure.higherIsBetter ? Math.max : Math.min)(...scores.filter(isFigure));
    const allAlike = scores.every((score) => score === best);
    runs.forEach((run, index) => rows.get(run).classList.toggle("best", !allAlike && scores[index] === best));
  }
}

function scenariosAround(study, run) {
  const room = Math.max(1, Math.floor(mostBars / study.series.length));
  const first = room * Math.floor(study.scenarios.indexOf(study.scenarioOf(run)) / room);
  return study.scenarios.slice(first, first + room);
}

const idealLine = {
  id: "idealLine",
  beforeDatasetsDraw({ctx: context, chartArea: area, scales, options}) {
    const upright = options.indexAxis === "y";
    const at = (upright ? scales.x : scales.y).getPixelForValue(1);
    context.save();
    context.strokeStyle = "#5b6675";
    context.setLineDash([4, 4]);
    context.beginPath();
    context.moveTo(...(upright ? [at, area.top] : [area.left, at]));
    context.lineTo(...(upright ? [at, area.bottom] : [area.right, at]));
    context.stroke();
    context.restore();
  },
};

// Each dataset keeps, in `cells`, the runs behind each of its bars.
function barsOf(study, scenarios, measure) {
  const dataset = (label, backgroundColor, cells) =>
    ({label, backgroundColor, cells, data: cells.map((runs) => scoreOf(measure, runs)), maxBarThickness: 90,
      categoryPercentage: 0.86, barPercentage: 0.92});
  if (scenarios.length === 1) {
    const cells = study.series.map((name) => scenarios[0].bySeries.get(name) ?? []);
    return {labels: study.series, datasets: [dataset("", [...study.colours.values()], cells)]};
  }
  return {
    labels: scenarios.map((scenario) => study.scenarioName(scenario).map((label) => shortened(label, 32))),
    datasets: study.series.map((name) =>
      dataset(name, study.colours.get(name), scenarios.map((scenario) => scenario.bySeries.get(name) ?? []))),
  };
}

function comparisonNote(study, scenarios, measure) {
  const sentences = [`${measure.title}; ${measure.higherIsBetter ? "higher" : "lower"} is better.`];
  if (measure.isFactor) sentences.push("The dashed line is the ideal.");
  if (study.runs.length > study.scenarios.length * study.series.length) sentences.push("Bars are medians over seeds.");
  if (scenarios.length < study.scenarios.length) {
    const shown = scenarios.length === 1 ? study.scenarioName(scenarios[0]).join(", ") : scenarios.length;
    sentences.push(`Of ${counted(study.scenarios.length, "scenario")}, showing ${shown}; choose a row for others.`);
  }
  return sentences.join(" ");
}

function showComparisonChart(study, scenarios, measure, select) {
  const data = barsOf(study, scenarios, measure);
  const barCount = data.labels.length * data.datasets.length;
  const sideways = narrowScreen.matches && barCount <= mostBars;
  const barText = (dataset, index) => {
    const runs = dataset.cells[index];
    const lacking = runs.filter((run) => !isFigure(scoreOf(measure, [run])));
    if (lacking.length === runs.length) return runs.length === 0 || runs.every(allDone) ? "" : stateOf(runs[0]);
    return measure.show(dataset.data[index]).replace("×", "") + (lacking.length > 0 ? "*" : "");
  };
  const values = valueAxis(measure.isFactor ? (value) => asNumber(value) + "×" : measure.show, {grace: "12%"});
  const categories = {grid: {display: false}, ticks: {color: "#1b2430", font: {size: sideways ? 11 : 12}}};
  if (scenarios.length === 1) categories.title = {display: true, text: study.axes[study.seriesAxis]};
  const hasGaps = data.datasets.some((dataset) => dataset.cells.some((_, index) => barText(dataset, index).endsWith("*")));
  byId("comparison-note").textContent =
    comparisonNote(study, scenarios, measure) + (hasGaps ? " * leaves out seeds that did not finish." : "");
  byId("comparison-chart").style.height = sideways ? `${140 + 17 * barCount}px` : "";
  showChart("comparison-chart", {
    type: "bar",
    data,
    options: {
      layout: {padding: {right: sideways ? 20 : 0}},
      indexAxis: sideways ? "y" : "x",
      scales: sideways ? {x: values, y: categories} : {x: categories, y: values},
      // Choosing a run can replace this chart, which must first finish with the click.
      onClick: (_, [bar]) => bar && setTimeout(select, 0, data.datasets[bar.datasetIndex].cells[bar.index][0]),
      plugins: {
        legend: {...legendFor(data.datasets), position: "top", align: "start", labels: {color: "#1b2430", font: {size: 12}}},
        tooltip: {callbacks: {
          title: ([item]) => [data.labels[item.dataIndex]].flat().join(", "),
          label: ({dataset, raw}) => [dataset.label, measure.show(raw)].filter(Boolean).join(": "),
        }},
      },
    },
    plugins: [barLabels(barText), ...(measure.isFactor ? [idealLine] : [])],
  });
}

// Returns what to call when a run has been selected.
function startComparison(study, select) {
  byId("comparison").hidden = false;
  const columns = measuresOf(study.runs);
  const rows = fillRunsTable(study, columns, select);
  const offered = columns.filter((measure) => measure.title && isFigure(scoreOf(measure, study.runs)));
  const menu = byId("measure");
  menu.append(...offered.map((measure) => html("option", {}, measure.title)));
  menu.selectedIndex = offered.indexOf(firstMeasure(study.runs, offered));
  menu.parentNode.hidden = offered.length === 0;

  let scenarios = [];
  const draw = () => {
    const measure = offered[menu.selectedIndex];
    if (!measure) return showNoChart("comparison-chart", "No run has a result to compare.");
    markBest(study, rows, measure);
    showComparisonChart(study, scenarios, measure, select);
  };
  menu.onchange = draw;
  narrowScreen.addEventListener("change", draw);

  return (run) => {
    byId("runs").querySelector("[aria-current]")?.removeAttribute("aria-current");
    rows.get(run).setAttribute("aria-current", "true");
    if (scenarios.includes(study.scenarioOf(run))) return;
    scenarios = scenariosAround(study, run);
    draw();
  };
}
