// The legend, whose boxes turn layers on and off.

function swatch(draw) {
  const canvas = html("canvas", { width: 54, height: 48, class: "swatch", "aria-hidden": true });
  const context = canvas.getContext("2d");
  context.setTransform(3, 0, 0, 3, 27, 24);
  draw(context);
  return canvas;
}

function lineSwatch(colour, width, dashes = []) {
  return swatch((context) => {
    context.setLineDash(dashes);
    context.moveTo(-9, 0);
    context.lineTo(9, 0);
    paint(context, colour, colour, width);
  });
}

const entry = (...content) => html("span", {}, ...content);

function ramp(labels, colours, widths) {
  return Object.entries(labels).map(([grade, label]) =>
    entry(lineSwatch(colours[grade - 1], 1.8 * widths[grade - 1]), label),
  );
}

function drawLegend(map, trips, shown, onChange) {
  const { colours, widths } = map;
  const toggle = (layer, ...content) => {
    const box = html("input", { type: "checkbox", name: layer });
    box.checked = shown[layer];
    box.addEventListener("change", () => {
      shown[layer] = box.checked;
      onChange();
    });
    return html("label", {}, box, ...content);
  };
  const dot = (radius, colour) => swatch((c) => disc(c, 0, 0, radius, colour, "white", 1));

  const points = map.newSites ? [entry(dot(7, colours.site), `${map.siteLabel}, by rank`)] : [];
  for (const [layer, { label, x }] of Object.entries(map.points).reverse()) {
    const mark = swatch((context) => MARKS[layer](context, 0, 0, 1, colours));
    if (["stayers", "unserved"].includes(layer) && trips && !trips.arePoints) continue;
    if (x.length) points.push(toggle(layer, mark, label));
  }
  if (map.roads.from.length) points.push(entry(lineSwatch(colours.road, 2), "Road"));
  const badge = swatch((context) => coverBadge(context, 0, 0, "n", colours));
  points.push(html("span", { id: "hidden-sites" }, badge, "Sites hidden under a mark"));

  const lines = [];
  if (trips?.arePoints) {
    const text = trips.origins.x.length ? "To the people whom it serves" : "No people to show for it";
    lines.push(entry(lineSwatch(colours.trips[2], 2), text));
  } else if (trips) {
    const grades = ramp(trips.labels, colours.trips, widths);
    lines.push(entry(`Its customers' trips:${grades.length ? "" : " none to show"}`), ...grades);
    if (trips.origins.x.length) lines.push(entry(dot(3, colours.ink), "Start"));
    if (trips.turnOffs.length) lines.push(entry(lineSwatch(colours.ink, 1, [3, 3]), "Turn-off"));
  } else if (Object.keys(map.demand.labels).length) {
    lines.push(toggle("demand", "Demand, in trips along the road:"));
    lines.push(...ramp(map.demand.labels, colours.demand, widths));
  }
  byId("legend").replaceChildren(html("div", {}, ...points), html("div", {}, ...lines));
}
