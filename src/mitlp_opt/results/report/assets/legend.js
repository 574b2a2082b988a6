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

// The switch between ways to colour the people.
function drawViews(map, people, onChange) {
  const views = map.hasTrips && map.views.length ? [null, ...map.views] : map.views;
  const choices = views.map((view) => {
    const choice = html("input", { type: "radio", name: "view" });
    choice.checked = view === people.view;
    choice.addEventListener("change", () => onChange(view));
    return html("label", {}, choice, view?.name ?? "Trips");
  });
  byId("views").replaceChildren(...choices);
  byId("views").hidden = choices.length < 2;
}

function drawLegend(map, sites, people, trips, shown, onChange) {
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

  const marked = sites.filter(({ mark }, site) => mark && site < map.sites.x.length);
  const points = [...new Set(marked.map(({ kind }) => kind))].map((kind) => {
    const colour = people.isBySite ? "#ffffff" : marked.find((site) => site.kind === kind).colour;
    const mark = swatch((context) => siteMark(context, 0, 0, 6.1, kind, colour, colours));
    return entry(mark, map.kinds[kind] + (kind === "new" ? ", by rank" : ""));
  });
  if (map.moves.length) points.push(entry("→ Moves"));
  const isAround = trips && !trips.arePoints;
  if (map.crowds.x.some((_, crowd) => people.kindOf(crowd) === NOT_SERVED) && !isAround) {
    const mark = swatch((context) => unservedMark(context, 0, 0, 6, colours));
    points.push(toggle("unserved", mark, map.crowds.labels[1]));
  }
  for (const [layer, { label, x }] of Object.entries(map.points).reverse()) {
    const mark = swatch((context) => MARKS[layer](context, 0, 0, 1, colours));
    if (layer === "stayers" && (isAround || people.view)) continue;
    if (x.length) points.push(toggle(layer, mark, label));
  }
  if (map.roads.from.length) points.push(entry(lineSwatch(colours.road, 2), "Road"));
  if (map.water.owner.length) points.push(entry(lineSwatch(colours.river, 3), "Water"));
  const badge = swatch((context) => coverBadge(context, 0, 0, "n", colours));
  points.push(html("span", { id: "hidden-sites" }, badge, "Sites hidden under a mark"));

  const [lines, { view }] = [[], people];
  if (view?.labels && !isAround) {
    lines.push(entry(`${view.name}${view.unit && `, in ${view.unit}`}:`));
    lines.push(...view.labels.map((text, kind) => entry(dot(7, view.colours[kind]), text)));
  } else if ((view || (map.crowds.served && !map.hasTrips)) && !isAround) {
    const dots = (view?.colours.slice(0, 3) ?? [colours.demand[2]]).map((colour) => dot(6, colour));
    const site = view?.name.startsWith("Our") ? "our strongest site" : "the site that most go to";
    lines.push(entry(...dots, map.crowds.labels[0] + (view ? `, in the colour of ${site}` : "")));
  }
  if (trips?.arePoints) {
    const text = trips.origins.x.length ? "To the people whom it serves" : "No people to show for it";
    lines.push(entry(lineSwatch(colours.ink, 1), text));
  } else if (trips) {
    const grades = ramp(trips.labels, colours.trips, widths);
    lines.push(entry(`Its customers' trips:${grades.length ? "" : " none to show"}`), ...grades);
    if (trips.origins.x.length) lines.push(entry(dot(3, colours.ink), "Start"));
    if (trips.turnOffs.length) lines.push(entry(lineSwatch(colours.ink, 1, [3, 3]), "Turn-off"));
  } else if (Object.keys(map.demand.labels).length && !view) {
    lines.push(toggle("demand", "Demand, in trips along the road:"));
    lines.push(...ramp(map.demand.labels, colours.demand, widths));
  }
  byId("legend").replaceChildren(html("div", {}, ...lines), html("div", {}, ...points));
}
