// Each step is [the highest per mille that it covers, its colour].
const shadings = [
  {key: "load", title: "Load", note: "Share of the run that each link was busy, in its busier direction.",
   steps: [[0, "#e1e5eb"], [200, "#b9dcc9"], [400, "#6cc0c0"], [600, "#2f97c1"], [800, "#2260a8"], [1000, "#10205e"]]},
  {key: "held", title: "Pause and credit wait", note: "Share of the run that each link was held, in its worse direction.",
   steps: [[0, "#e1e5eb"], [10, "#f7d577"], [50, "#f9a93f"], [200, "#ee6c25"], [500, "#cc2a1c"], [1000, "#750b20"]]},
];

const nameWidth = (name) => 6.2 * name.length + 8;

function linksOf({links}) {
  return Array.from({length: links.length / 2}, (_, index) => ({index, from: links[2 * index], to: links[2 * index + 1]}));
}

// `links` has the sender of each wire, and wires 2n and 2n + 1 are the two directions of one link.
function wireName({names, links, parallel_names}, wire) {
  return parallel_names?.[wire] ?? `${names[links[wire]]}-${names[links[wire ^ 1]]}`;
}

// A host is drawn beside the other hosts of its first NIC's switch, whatever their numbers.
function hostsBySwitch({tiers}, links) {
  const switchOf = new Map(links.flatMap(({from, to}) => [[from, to], [to, from]]).reverse());
  const hosts = [...tiers.keys()].filter((node) => tiers[node] === 0);
  const groups = groupBy(hosts, (host) => switchOf.get(host));
  return new Map([...groups].sort(([a], [b]) => a - b));
}

function placeInTiers(rows, hostGroups, width) {
  const height = Math.max(1, rows.length) * (rows.length > 2 ? 95 : 120) + 50;
  const places = new Map();
  const spread = (nodes, left, span, level) => nodes.forEach((node, index) => {
    const room = span / nodes.length;
    places.set(node, {x: left + room * (index + 0.5), y: height - 26 - level * (height - 50) / Math.max(1, rows.length), room});
  });
  const share = width / hostGroups.size;
  [...hostGroups.values()].forEach((hosts, index) => spread(hosts, share * (index + 0.06), share * 0.88, 0));
  rows.forEach((nodes, index) => spread(nodes, 0, width, index + 1));
  return {places, height, isRing: false};
}

function placeInRing(switches, hostGroups, width) {
  const height = Math.min(width, 360);
  const sector = 2 * Math.PI / switches.length;
  const places = new Map();
  const put = (node, angle, radius, arc) => places.set(node,
    {x: width / 2 + radius * Math.sin(angle), y: height / 2 - radius * Math.cos(angle), room: radius * arc});
  switches.forEach((node, index) => {
    put(node, index * sector, height * 0.28, sector);
    const hosts = hostGroups.get(node) ?? [];
    const arc = 0.7 * sector / hosts.length;
    hosts.forEach((host, place) => put(host, index * sector + arc * (place - (hosts.length - 1) / 2), height / 2 - 26, arc));
  });
  return {places, height, isRing: true};
}

// A straight link within a tier would run through the switches between its ends.
function bowed(from, to) {
  const rise = Math.min(20, Math.abs(to.x - from.x) / 4);
  return Array.from({length: 13}, (_, step) =>
    ({x: from.x + (to.x - from.x) * step / 12, y: from.y - rise * Math.sin(Math.PI * step / 12)}));
}

function layOut(topology, width) {
  const {tiers} = topology;
  const links = linksOf(topology);
  const hostGroups = hostsBySwitch(topology, links);
  const switches = [...tiers.keys()].filter((node) => tiers[node] !== 0);
  const rows = [...groupBy(switches, (node) => tiers[node])].sort(([a], [b]) => a - b).map(([, nodes]) => nodes);
  const inOneTier = ({from, to}) => tiers[from] === tiers[to];
  const isFlat = rows.length === 1 && switches.length > 2 && links.some(inOneTier)
    && [...hostGroups.keys()].every((node) => tiers[node] > 0);
  const layout = isFlat ? placeInRing(switches, hostGroups, width) : placeInTiers(rows, hostGroups, width);
  for (const link of links) {
    const ends = [layout.places.get(link.from), layout.places.get(link.to)];
    link.points = inOneTier(link) && !layout.isRing ? bowed(...ends) : ends;
    link.names = [wireName(topology, 2 * link.index), wireName(topology, 2 * link.index + 1)];
  }
  return {...layout, links, width};
}

const pathOf = (links) => links.map(({points}) => "M" + points.map(({x, y}) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")).join("");

function drawNodes({names, tiers}, {places, height: pictureHeight}) {
  // A tier with only some of its names would look as if the others had none.
  const crowdedTiers = new Set([...places].filter(([node, {room}]) => nameWidth(names[node]) > room - 2).map(([node]) => tiers[node]));
  return [...places].flatMap(([node, {x, y, room}]) => {
    const isNamed = !crowdedTiers.has(tiers[node]);
    if (tiers[node] === 0) {
      const dot = svg("circle", {class: "host", cx: x, cy: y, r: Math.min(4, Math.max(0.7, room * 0.36))});
      return isNamed ? [dot, svg("text", {x, y: y < pictureHeight / 2 ? y - 14 : y + 14}, names[node])] : [dot];
    }
    const width = isNamed ? nameWidth(names[node]) : Math.min(14, room * 0.7);
    const height = isNamed ? 18 : Math.max(5, width);
    const box = svg("rect", {class: "switch", x: x - width / 2, y: y - height / 2, width, height, rx: Math.min(3, width / 4)});
    return isNamed ? [box, svg("text", {x, y}, names[node])] : [box];
  });
}

function distanceToLink(point, {points}) {
  let nearest = Infinity;
  for (let index = 1; index < points.length; ++index) {
    const start = points[index - 1];
    const [dx, dy] = [points[index].x - start.x, points[index].y - start.y];
    const along = Math.min(1, Math.max(0, ((point.x - start.x) * dx + (point.y - start.y) * dy) / (dx * dx + dy * dy || 1)));
    nearest = Math.min(nearest, Math.hypot(start.x + along * dx - point.x, start.y + along * dy - point.y));
  }
  return nearest;
}

// The last wins a tie, because it is the one drawn on top.
function nearestWithin(reach, items, distanceTo) {
  let found;
  for (const item of items) {
    const distance = distanceTo(item);
    if (distance <= reach) [found, reach] = [item, distance];
  }
  return found;
}

function describeLink(link, wires) {
  return link.names.map((name, direction) => {
    const wire = 2 * link.index + direction;
    const facts = [`${asShare(wires.load[wire] / 1000)} busy`];
    if (wires.held[wire]) facts.push(`${asShare(wires.held[wire] / 1000)} held`);
    if (wires.peak_queue[wire]) facts.push(`queue up to ${asBytes(wires.peak_queue[wire])}`);
    if (wires.marks[wire]) facts.push(counted(wires.marks[wire], "mark"));
    if (wires.drops[wire]) facts.push(counted(wires.drops[wire], "drop"));
    return `${name}: ${facts.join(", ")}`;
  }).join("\n");
}

function showTooltip(text, {clientX, clientY}) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  tooltip.textContent = text;
  tooltip.style.left = `${Math.max(4, Math.min(clientX + 12, document.documentElement.clientWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${Math.max(4, clientY - tooltip.offsetHeight - 10)}px`;
}

function legendOf({steps}) {
  return html("div", {class: "legend"}, steps.map(([max, colour], index) =>
    html("span", {}, swatch(colour), index === 0 ? "never" : `≤ ${max / 10}%`)));
}

// One path for each colour, and no element for each link, keeps tens of thousands of links quick.
function drawPicture(topology, wires, layout, shading) {
  const valueOf = ({index}) => Math.max(wires[shading.key][2 * index], wires[shading.key][2 * index + 1]);
  const coolestFirst = [...layout.links].sort((a, b) => valueOf(a) - valueOf(b));
  const byStep = groupBy(coolestFirst, (link) => shading.steps.find(([max]) => valueOf(link) <= max));
  const thickness = Math.min(3, Math.max(0.35, 16 / Math.sqrt(layout.links.length)));
  const paths = [...byStep].map(([[, colour], links]) => {
    const isRare = valueOf(links[0]) > 0 && links.length <= 16;
    return svg("path", {d: pathOf(links), stroke: colour, "stroke-width": isRare ? Math.max(2, thickness) : thickness});
  });
  const highlight = svg("path", {class: "highlight"});
  const pointedAt = svg("path", {class: "highlight", "stroke-width": 3});
  const picture = svg("svg", {viewBox: `0 0 ${layout.width} ${layout.height}`, role: "img", "aria-label": shading.title},
    svg("g", {class: "links"}, paths), highlight, pointedAt, drawNodes(topology, layout));

  picture.onpointermove = picture.onpointerdown = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    const node = nearestWithin(7, layout.places, ([, {x, y}]) => Math.hypot(x - point.x, y - point.y));
    const link = node ? undefined : nearestWithin(6, coolestFirst, (each) => distanceToLink(point, each));
    pointedAt.setAttribute("d", pathOf(link ? [link] : []));
    showTooltip(node ? topology.names[node[0]] : link ? describeLink(link, wires) : "", event);
  };
  picture.onpointerleave = (event) => {
    if (event.pointerType === "touch") return;
    pointedAt.setAttribute("d", "");
    showTooltip("", event);
  };
  const caption = html("figcaption", {}, html("h3", {}, shading.title), html("p", {class: "note"}, shading.note));
  return {
    figure: html("figure", {}, caption, picture, legendOf(shading)),
    emphasise(links) {
      picture.classList.toggle("dimmed", links.length > 0);
      highlight.setAttribute("d", pathOf(links));
      highlight.setAttribute("stroke-width", links.length <= 32 ? 3 : 2 * thickness);
    },
  };
}

// Returns a function that highlights the links with the given names.
function showTopology(topology, wires) {
  const frame = byId("topology");
  const layout = layOut(topology, Math.max(280, frame.clientWidth - 32));
  const pictures = shadings.map((shading) => drawPicture(topology, wires, layout, shading));
  frame.replaceChildren(...pictures.map(({figure}) => figure));
  return (names) => {
    const wanted = new Set(names);
    const links = layout.links.filter((link) => link.names.some((name) => wanted.has(name)));
    for (const picture of pictures) picture.emphasise(links);
  };
}
