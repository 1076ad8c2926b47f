const narrowScreen = matchMedia("(max-width: 800px)");
const mostLegendEntries = 12;

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.color = "#5b6675";
Chart.defaults.borderColor = "#eceff3";
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.font.size = 11;
Object.assign(Chart.defaults.plugins.legend.labels, {boxWidth: 10, boxHeight: 10});

function emptiedPlot(id) {
  const frame = byId(id);
  const canvas = frame.querySelector("canvas");
  if (canvas) Chart.getChart(canvas).destroy();
  frame.replaceChildren();
  return frame;
}

function showNoChart(id, reason) {
  const frame = emptiedPlot(id);
  frame.classList.add("empty");
  frame.textContent = reason;
}

function showChart(id, configuration) {
  const frame = emptiedPlot(id);
  frame.classList.remove("empty");
  const canvas = html("canvas", {role: "img", "aria-label": frame.parentNode.querySelector("h2, h3").textContent});
  frame.append(canvas);
  new Chart(canvas, configuration);
}

function valueAxis(show, more = {}) {
  const ticks = {maxTicksLimit: 7, maxRotation: 0, includeBounds: false, callback: (value) => show(value)};
  return {type: "linear", beginAtZero: true, ticks, ...more};
}

function legendFor(datasets) {
  return {display: datasets.length > 1 && datasets.length <= mostLegendEntries, position: "bottom"};
}

function line(label, colour, data, more = {}) {
  return {label, data, borderColor: colour, backgroundColor: colour, borderWidth: 1.5, pointRadius: data.length > 1 ? 0 : 3, ...more};
}

function showLines(id, datasets, {x, y, showX, showY, mode}) {
  const callbacks = {
    title: ([item]) => showX(item.parsed.x),
    label: (item) => `${item.dataset.label}: ${showY(item.parsed.y)}`,
  };
  showChart(id, {
    type: "line",
    data: {datasets},
    options: {
      parsing: false,
      interaction: {mode, intersect: false},
      scales: {x, y},
      plugins: {legend: legendFor(datasets), tooltip: {callbacks}},
    },
  });
}

// `series` is a list of [name, values].
function showTimeline(id, times, series, show, whenFlat) {
  if (!series.some(([, values]) => values.some((value) => value > 0))) return showNoChart(id, whenFlat);
  const datasets = series.map(([name, values], index) =>
    line(name, colourAt(index), values.map((y, sample) => ({x: times[sample], y}))));
  const x = valueAxis(asMoment, {beginAtZero: false, max: times.at(-1)});
  showLines(id, datasets, {x, y: valueAxis(show), showX: asMoment, showY: show, mode: "index"});
}

// `curves` is a list of {label, colour, selected, run}.
function showCompletion(id, curves) {
  const drawn = curves.filter(({run}) => run.detail?.completion.length > 0);
  if (drawn.length === 0) {
    const anyDone = curves.some(({run}) => run.totals.flows_done > 0);
    return showNoChart(id, anyDone ? "The page had no room for these times." : "No flow finished.");
  }
  const datasets = drawn.map(({label, colour, selected, run}) => {
    const points = run.detail.completion.map(([x, y]) => ({x, y}));
    return line(label, colour, [{x: points[0].x, y: 0}, ...points], {stepped: "before", borderWidth: selected ? 3 : 1.5});
  });
  const times = datasets.flatMap(({data}) => [data[0].x, data.at(-1).x]);
  const spansDecades = Math.min(...times) > 0 && largest(times) > 50 * Math.min(...times);
  const onDecades = (value) => (/^1e/.test(value.toExponential()) ? asTime(value) : null);
  const x = spansDecades ? {type: "logarithmic", ticks: {maxRotation: 0, callback: onDecades}} : valueAxis(asMoment);
  showLines(id, datasets, {x, y: valueAxis(asShare, {max: 1}), showX: asTime, showY: asShare, mode: "nearest"});
}

function showSlowdown(id, curves) {
  const limitOf = (bucket) => bucket.up_to_bytes ?? Infinity;
  const bucketsOf = (run) => run.totals.slowdown.by_size.filter((bucket) => bucket.flows > 0);
  const limits = distinct(curves.flatMap(({run}) => bucketsOf(run).map(limitOf))).sort((a, b) => a - b);
  if (limits.length === 0) return showNoChart(id, "Only finished flows that carry a single message have a slowdown.");
  const datasets = curves.map(({label, colour, run}) => {
    const buckets = limits.map((limit) => bucketsOf(run).find((bucket) => limitOf(bucket) === limit));
    return {label, buckets, backgroundColor: colour, maxBarThickness: 72, data: buckets.map((bucket) => bucket?.p99 ?? null)};
  });
  const describe = ({dataset, dataIndex}) => {
    const {p50, p99, flows} = dataset.buckets[dataIndex];
    return `${dataset.label}: p99 ${asFactor(p99)}, p50 ${asFactor(p50)}, ${counted(flows, "flow")}`;
  };
  showChart(id, {
    type: "bar",
    data: {labels: limits.map((limit) => (limit === Infinity ? "largest flows" : `up to ${asBytes(limit)}`)), datasets},
    options: {
      layout: {padding: {top: 16}},
      scales: {x: {grid: {display: false}}, y: valueAxis((value) => asNumber(value) + "×", {grace: "8%"})},
      plugins: {legend: legendFor(datasets), tooltip: {callbacks: {label: describe}}},
    },
    plugins: [barLabels((dataset, index) => (isFigure(dataset.data[index]) ? asFactor(dataset.data[index]) : ""))],
  });
}

// Writes at the end of each bar, and turns the text where the bars are too thin for it.
function barLabels(textOf) {
  return {
    id: "barLabels",
    afterDatasetsDraw(chart) {
      const context = chart.ctx;
      context.save();
      context.font = `10px ${Chart.defaults.font.family}`;
      context.textBaseline = "middle";
      const labels = chart.getSortedVisibleDatasetMetas().flatMap((meta) => meta.data.map((bar, index) => {
        const dataset = chart.data.datasets[meta.index];
        const text = textOf(dataset, index);
        return {bar, text, length: context.measureText(text).width, missing: !isFigure(dataset.data[index])};
      }));
      const allFit = labels.every(({bar, length, missing}) => missing || length <= bar.width + 3);
      for (const {bar, text, length, missing} of labels) {
        if (!text || (bar.horizontal ? bar.height : bar.width) < 8) continue;
        const turned = !bar.horizontal && (!allFit || length > bar.width + 3);
        context.save();
        context.fillStyle = missing ? "#b3261e" : "#1b2430";
        if (bar.horizontal) context.translate((missing ? chart.chartArea.left : bar.x) + 4, bar.y);
        else context.translate(bar.x, (missing ? chart.chartArea.bottom : bar.y) - (turned ? 4 : 8));
        if (turned) context.rotate(-Math.PI / 2);
        context.fillText(text, bar.horizontal || turned ? 0 : -length / 2, 0);
        context.restore();
      }
      context.restore();
    },
  };
}
