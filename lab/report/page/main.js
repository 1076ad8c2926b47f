function showHeader({name, version, axes, runs}) {
  const varied = axes.map((axis, index) => `${axis} (${distinct(runs.map((run) => run.labels[index])).length})`);
  byId("name").textContent = name;
  byId("summary").textContent = runs.length > 1 ? `${counted(runs.length, "run")}: ${varied.join(" × ")}` : runs[0]?.description ?? "";
  const isLive = runs.some((run) => run.live);
  if (isLive) byId("brand").textContent = "weft live report";
  byId("caveat").hidden = isLive;
  byId("live-caveat").hidden = !isLive;
  byId("model-caveat").hidden = !runs.some((run) => run.totals?.transport === "infiniband");
  byId("version").textContent = `Written by weft ${version}. Charts by Chart.js ${Chart.version}, under the MIT licence.`;
}

// Returns what to call when a run has been selected.
function startSelectors({axes, runs}, select) {
  const choices = axes.map((_, axis) => distinct(runs.map((run) => run.labels[axis])));
  const menus = choices.map((labels) => html("select", {}, labels.map((label) => html("option", {}, label))));
  const chosen = (axis) => choices[axis][menus[axis].selectedIndex];
  menus.forEach((menu, changed) => {
    // An interrupted sweep lacks some combinations.
    menu.onchange = () => select(runs.find((run) => run.labels.every((label, axis) => label === chosen(axis)))
      ?? runs.find((run) => run.labels[changed] === chosen(changed)));
  });
  byId("selectors").append(...menus.map((menu, axis) => html("label", {class: "field"}, axes[axis], menu)));
  byId("selectors").hidden = false;
  return (run) => menus.forEach((menu, axis) => { menu.selectedIndex = choices[axis].indexOf(run.labels[axis]); });
}

function startPage(report) {
  const {runs, topologies} = report;
  showHeader(report);
  byId("selected").hidden = runs.length === 0;
  if (runs.length === 0) return;

  const study = arrange(report);
  const views = [(run) => showRun(study, topologies, run)];
  let selected;
  const show = (run) => {
    if (run === selected) return;
    selected = run;
    for (const view of views) view(run);
  };
  const select = (run) => {
    show(run);
    location.replace(`#run=${runs.indexOf(run)}`);
  };
  const showLinkedRun = () => show(runs[Number(/^#run=(\d+)$/.exec(location.hash)?.[1])] ?? runs.find((run) => run.totals) ?? runs[0]);
  if (runs.length > 1) views.unshift(startComparison(study, select), startSelectors(study, select));

  addEventListener("hashchange", showLinkedRun);
  addEventListener("scroll", () => { byId("tooltip").hidden = true; });
  narrowScreen.addEventListener("change", () => selected.totals && showFabric(topologies, selected));
  showLinkedRun();
}

startPage(JSON.parse(byId("data").textContent));
