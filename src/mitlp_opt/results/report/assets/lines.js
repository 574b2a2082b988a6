// Drawing water, roads, demand and the selected site's trips.

const ROADS_A_STROKE = 200; // the time to fill one path grows faster than its length

// The roads of each grade. Without `roads`, `grades` has an entry for every road.
function byGrade(grades, roads) {
  const groups = Array.from({ length: 6 }, () => []);
  grades.forEach((grade, i) => groups[grade].push(roads ? roads[i] : i));
  return groups;
}

function strokeRoads(context, view, map, roads, colour, width) {
  const { x, y } = map.nodes;
  const { from, to } = map.roads;
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.lineCap = width > 1.5 ? "round" : "butt";
  context.beginPath();
  let drawn = 0;
  for (const road of roads) {
    const [a, b] = [from[road], to[road]];
    const ax = view.screenX(x[a]), ay = view.screenY(y[a]);
    const bx = view.screenX(x[b]), by = view.screenY(y[b]);
    if (Math.max(ax, bx) < 0 || Math.min(ax, bx) > view.width) continue;
    if (Math.max(ay, by) < 0 || Math.min(ay, by) > view.height) continue;
    context.moveTo(ax, ay);
    context.lineTo(bx, by);
    if (++drawn % ROADS_A_STROKE === 0) {
      context.stroke();
      context.beginPath();
    }
  }
  context.stroke();
}

// `paths` are by kind: lakes, their islands, rivers and streams.
function drawWater(context, view, paths, colours) {
  inMapUnits(context, view, () => {
    [colours.water, colours.ground, 1.8, 0.8].forEach((style, kind) => {
      if (!paths.has(kind)) return;
      const isArea = typeof style === "string";
      Object.assign(context, { strokeStyle: colours.river, lineWidth: (isArea ? 0.6 : style) / view.scale });
      if (isArea) Object.assign(context, { fillStyle: style }).fill(paths.get(kind), "evenodd");
      context.stroke(paths.get(kind));
    });
  });
}

// In pixels. Roads are as wide as lets them cover a like share of any map, as in `road_width`.
function roadWidth(view, { nodes: { x, y }, roads: { from, to } }) {
  let length = 0;
  from.forEach((a, road) => {
    if (view.shows(x[a], y[a], 0)) length += Math.hypot(x[a] - x[to[road]], y[a] - y[to[road]]);
  });
  return Math.min(Math.max((0.08 * view.width * view.height) / (length * view.scale), 0.4), 1.5);
}

function drawLines(context, view, map, demand, trips, shown) {
  const { colours, widths } = map;
  const thickness = roadWidth(view, map);
  const stroke = (roads, colour, width) =>
    strokeRoads(context, view, map, roads, colour, width * thickness);
  demand.forEach((roads, grade) => {
    if (grade === 0 || !shown.demand || trips) stroke(roads, map.areas.owner.length ? `${colours.ink}60` : colours.road, 1);
    else stroke(roads, colours.demand[grade - 1], widths[grade - 1]);
  });
  if (!trips) return;
  const boost = Math.max(1.4, 1.1 / thickness);
  trips.roads.slice(1).forEach((roads, i) => stroke(roads, colours.trips[i], boost * widths[i]));

  const { x, y } = map.nodes;
  const site = [view.screenX(map.sites.x[trips.site]), view.screenY(map.sites.y[trips.site])];
  const joinToSite = (east, north) => {
    context.beginPath();
    context.moveTo(view.screenX(east), view.screenY(north));
    context.lineTo(...site);
    context.stroke();
  };
  if (trips.arePoints) {
    context.strokeStyle = colours.ink;
    context.lineWidth = trips.origins.x.length > 60 ? 0.3 : 1.2;
    trips.origins.x.forEach((east, i) => joinToSite(east, trips.origins.y[i]));
    return;
  }
  context.strokeStyle = colours.ink;
  context.lineWidth = 1;
  context.setLineDash([3, 3]);
  for (const node of trips.turnOffs) joinToSite(x[node], y[node]);
  context.setLineDash([]);
  context.fillStyle = colours.ink;
  const { x: xs, y: ys } = trips.origins;
  const radius = xs.length > 300 ? Math.max(0.8, thickness) : Math.max(1.8, 1.8 * thickness);
  for (let i = 0; i < xs.length; i++) {
    context.beginPath();
    context.arc(view.screenX(xs[i]), view.screenY(ys[i]), radius, 0, 2 * Math.PI);
    context.fill();
  }
}
