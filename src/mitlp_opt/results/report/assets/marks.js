// Drawing the points of the map, and its scale bar.

const FONT = "system-ui, sans-serif";
const DISC = 10;
const MOST_NAMED = 12;
const NAME_SIZE = "600 12px";

function paint(context, fillColour, strokeColour, width) {
  Object.assign(context, { fillStyle: fillColour, strokeStyle: strokeColour, lineWidth: width });
  context.fill();
  context.stroke();
}

function disc(context, x, y, radius, fillColour, strokeColour, width) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  paint(context, fillColour, strokeColour, width);
}

// The mark of each of the payload's `points`, from the lowest up. The legend draws them too.
const MARKS = {
  stayers(context, x, y, size, colours) {
    context.fillStyle = colours.demand[3];
    context.fillRect(x - 2 * size, y - 2 * size, 4 * size, 4 * size);
  },
  people(context, x, y, size, colours, radius = 5) {
    disc(context, x, y, radius, `${colours.demand[3]}77`, "white", 0.5);
  },
  candidates(context, x, y, size, colours) {
    disc(context, x, y, 2.8 * size, "white", colours.candidate, 1.2 * size);
  },
  excluded(context, x, y, size, colours) {
    context.beginPath();
    for (const side of [-4 * size, 4 * size]) {
      context.moveTo(x - 4 * size, y + side);
      context.lineTo(x + 4 * size, y - side);
    }
    paint(context, colours.ink, colours.ink, 1.8);
  },
  rivals(context, x, y, size, colours) {
    context.beginPath();
    context.moveTo(x, y - 6 * size);
    context.lineTo(x + 5.5 * size, y + 4 * size);
    context.lineTo(x - 5.5 * size, y + 4 * size);
    context.closePath();
    paint(context, colours.rival, "white", 0.8 * size);
  },
  existing(context, x, y, size, colours, radius = 5) {
    const half = radius || 3 * size;
    context.beginPath();
    context.rect(x - half, y - half, 2 * half, 2 * half);
    paint(context, ...(radius ? [colours.existing, "white"] : ["white", colours.existing]), 0.9);
  },
  unserved(context, x, y, size, colours, radius = 5) {
    disc(context, x, y, radius, `${colours.unserved}55`, colours.unserved, 0.7);
  },
};

// The points of a layer that are on screen, in pixels.
function placed(view, layer, { x, y }) {
  const points = [];
  for (let index = 0; index < x.length; index++) {
    if (!view.shows(x[index], y[index], DISC)) continue;
    points.push({ layer, index, x: view.screenX(x[index]), y: view.screenY(y[index]) });
  }
  return points;
}

// Returns what was drawn, for pointing at.
function drawMarks(context, view, map, shown) {
  return Object.entries(MARKS).flatMap(([layer, mark]) => {
    const points = shown[layer] ? placed(view, layer, map.points[layer]) : [];
    const size = points.length > 120 ? 0.65 : 1;
    const { radii } = map.points[layer];
    for (const point of points) {
      if (radii) point.radius = radii[point.index] / map.radiusSteps;
      mark(context, point.x, point.y, size, map.colours, point.radius);
    }
    // An existing facility is selected like a chosen site, and is numbered after them.
    const asSite = (point) => ({ ...point, layer: "sites", index: map.newSites + point.index });
    return layer === "existing" ? points.map(asSite) : points;
  });
}

// A site gets its number unless that would cover a better site's. Returns them, topmost first.
function drawSites(context, view, map, sites, selected) {
  const { site: colour, ink } = map.colours;
  const isDrawn = ({ index }) => index < map.newSites || index === selected;
  const points = placed(view, "sites", map.sites).filter(isDrawn);
  points.sort((a, b) => (b.index === selected) - (a.index === selected));
  const [numbered, plain] = [[], []];
  // Many numbers would bury the selected site's trips.
  const lastRank = points[0]?.index === selected && points.length > MOST_NAMED ? -1 : 998;
  for (const point of points) {
    const covers = (other) => Math.hypot(other.x - point.x, other.y - point.y) < 2 * DISC;
    const hasRoom = point.index <= lastRank && !numbered.some(covers);
    (hasRoom || point.index === selected ? numbered : plain).push(point);
  }
  for (const { x, y } of plain) disc(context, x, y, 4.5, colour, "white", 1);
  const taken = numbered.map(({ x, y }) => ({ x, y, halfWidth: DISC, halfHeight: DISC }));
  for (const point of numbered) {
    if (point.index !== selected && points.length > MOST_NAMED) continue;
    nameSite(context, view, map.colours, point, sites[point.index].name, taken, point.index === selected);
  }
  for (const { index, x, y } of numbered.toReversed()) {
    const radius = index === selected ? DISC + 3 : DISC;
    disc(context, x, y, radius, index === selected ? ink : colour, "white", 1.5);
    Object.assign(context, { fillStyle: "white", textAlign: "center" });
    context.font = `bold ${index < 99 ? 11 : 9}px ${FONT}`;
    context.fillText(index < map.newSites ? index + 1 : "■", x, y + 0.5);
  }
  for (const site of numbered) {
    const { index, x, y } = site;
    const beneath = plain.filter((point) => Math.hypot(point.x - x, point.y - y) < DISC);
    const shift = index === selected ? DISC + 2 : DISC - 1;
    Object.assign(site, { covered: beneath.map((point) => point.index), radius: DISC });
    if (beneath.length) coverBadge(context, x + shift, y + shift, beneath.length, map.colours);
  }
  return [...numbered, ...plain];
}

// At the first place round its disc that is clear of the boxes in `taken`, which it then joins.
// With no such place, only the selected site is named.
function nameSite(context, view, colours, { x, y }, name, taken, isSelected) {
  const short = name.length > 24 ? `${name.slice(0, 23)}…` : name;
  Object.assign(context, { font: `${NAME_SIZE} ${FONT}`, textAlign: "center", textBaseline: "middle" });
  const [halfWidth, halfHeight] = [context.measureText(short).width / 2, 7];
  const sides = [[1, -1], [-1, -1], [1, 1], [-1, 1], [0, -1.7], [0, 1.7]];
  const middle = Math.max(halfWidth + 2, Math.min(x, view.width - halfWidth - 2));
  const places = sides.map(([across, down]) => ({
    x: across ? x + across * (DISC + 4 + halfWidth) : middle,
    y: y + down * (DISC + 2),
    halfWidth,
    halfHeight,
  }));
  const inView = places.filter((box) =>
    Math.min(box.x, view.width - box.x) >= halfWidth && Math.min(box.y, view.height - box.y) >= halfHeight);
  const isClear = (box) => taken.every((other) =>
    Math.abs(box.x - other.x) >= halfWidth + other.halfWidth ||
    Math.abs(box.y - other.y) >= halfHeight + other.halfHeight);
  const box = inView.find(isClear) ?? (isSelected ? inView[0] ?? places[0] : null);
  if (!box) return;
  taken.push(box);
  haloText(context, short, box.x, box.y, colours);
}

function coverBadge(context, x, y, count, colours) {
  Object.assign(context, { font: `bold 8px ${FONT}`, textAlign: "center", textBaseline: "middle" });
  const width = context.measureText(`+${count}`).width + 4;
  context.beginPath();
  context.roundRect(x - width / 2, y - 5, width, 10, 5);
  paint(context, "white", colours.site, 1);
  context.fillStyle = colours.site;
  context.fillText(`+${count}`, x, y + 0.5);
}

function haloText(context, text, x, y, colours, size = NAME_SIZE) {
  Object.assign(context, { font: `${size} ${FONT}`, lineJoin: "round", lineWidth: 4 });
  Object.assign(context, { strokeStyle: colours.ground, fillStyle: colours.ink });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

// It is part of the canvas, so that it stays true when a printer scales the map.
function drawScaleBar(context, view, map) {
  const metresAPixel = map.metresPerUnit / view.scale;
  const metres = roundBelow(130 * metresAPixel);
  const [left, right, y] = [14, 14 + metres / metresAPixel, view.height - 14];
  context.beginPath();
  for (const corner of [[left, y - 5], [left, y], [right, y], [right, y - 5]]) {
    context.lineTo(...corner);
  }
  for (const [strokeStyle, lineWidth] of [[map.colours.ground, 5], [map.colours.ink, 1.5]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
  const label = metres >= 1000 ? `${grouped(metres / 1000)} km` : `${+metres.toPrecision(1)} m`;
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  haloText(context, label, (left + right) / 2, y - 11, map.colours);
  return label;
}
