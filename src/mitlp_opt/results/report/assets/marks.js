// Drawing the points of the map, and its scale bar.

const FONT = "system-ui, sans-serif";
const DISC = 10;
const TRIANGLE = [[0, -1.4], [1.2, 0.8], [-1.2, 0.8]];
const MOST_NAMED = 12;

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

function line(context, x, y, toX, toY, colour, width) {
  context.beginPath();
  context.moveTo(x, y);
  context.lineTo(toX, toY);
  paint(context, colour, colour, width);
}

function cross(context, x, y, half, colour, width) {
  for (const side of [-half, half]) line(context, x - half, y + side, x + half, y - side, colour, width);
}

// A new site is round, a facility square and a rival three-cornered. One that closes is struck out.
function siteMark(context, x, y, radius, kind, colour, colours, text = "") {
  const outline = [kind === "closed" ? colours.closed : colours.ink, radius > 6 ? 1.6 : 0.7];
  if (kind === "closed") cross(context, x, y, 1.55 * radius, colours.closed, 2.5);
  context.beginPath();
  if (kind === "new") context.arc(x, y, radius, 0, 2 * Math.PI);
  else if (kind !== "rival") context.rect(x - 0.9 * radius, y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
  else for (const [across, down] of TRIANGLE) context.lineTo(x + across * radius, y + down * radius);
  context.closePath();
  if (radius > 6 && kind !== "closed") paint(context, "white", "white", 4.5);
  paint(context, colour, ...outline);
  Object.assign(context, { fillStyle: inkOn(colour, colours), textAlign: "center", textBaseline: "middle" });
  context.font = `bold ${text.length < 3 ? 11 : 9}px ${FONT}`;
  if (text) context.fillText(text, x, y + 0.5);
}

function inkOn(colour, colours) {
  const [red, green] = [1, 3].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return red + 2 * green > 430 ? colours.ink : "white";
}

function drawMoves(context, view, { moves, sites, colours }) {
  for (const ends of moves) {
    const [[x, y], [toX, toY]] = ends.map((site) => [view.screenX(sites.x[site]), view.screenY(sites.y[site])]);
    const back = Math.atan2(y - toY, x - toX);
    const at = (length, turn) => [toX + length * Math.cos(back + turn), toY + length * Math.sin(back + turn)];
    if (Math.hypot(toX - x, toY - y) < 2 * DISC) continue;
    for (const from of [[x, y], at(DISC + 11, 0.22), at(DISC + 11, -0.22)]) {
      line(context, ...from, ...at(DISC + 2, 0), colours.ink, 1.8);
    }
  }
}

// The mark of each of the payload's `points`, from the lowest up. The legend draws them too.
const MARKS = {
  stayers(context, x, y, size, colours) {
    context.fillStyle = colours.demand[3];
    context.fillRect(x - 2 * size, y - 2 * size, 4 * size, 4 * size);
  },
  candidates(context, x, y, size, colours) {
    disc(context, x, y, 2.8 * size, "white", colours.candidate, 1.2 * size);
  },
  excluded(context, x, y, size, colours) {
    cross(context, x, y, 4 * size, colours.ink, 1.8);
  },
  rivals(context, x, y, size, colours) {
    context.beginPath();
    context.moveTo(x, y - 6 * size);
    context.lineTo(x + 5.5 * size, y + 4 * size);
    context.lineTo(x - 5.5 * size, y + 4 * size);
    context.closePath();
    paint(context, colours.rival, "white", 0.8 * size);
  },
  existing(context, x, y, size, colours, radius = 5, { kind, colour } = { colour: colours.existing }) {
    siteMark(context, x, y, radius || 3 * size, kind, radius ? colour : "#ffffff", colours);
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
function drawMarks(context, view, map, shown, sites) {
  return Object.entries(MARKS).flatMap(([layer, mark]) => {
    const points = shown[layer] ? placed(view, layer, map.points[layer]) : [];
    const size = points.length > 120 ? 0.65 : 1;
    const { radii } = map.points[layer];
    for (const point of points) {
      if (radii) point.radius = radii[point.index] / map.radiusSteps;
      mark(context, point.x, point.y, size, map.colours, point.radius, sites[map.newSites + point.index]);
    }
    // An existing facility is selected like a chosen site, and is numbered after them.
    const asSite = (point) => ({ ...point, layer: "sites", index: map.newSites + point.index });
    return layer === "existing" ? points.map(asSite) : points;
  });
}

// A site gets its mark unless that would cover a better site's. Returns them, topmost first.
function drawSites(context, view, map, sites, selected, taken) {
  const { colours } = map;
  const points = placed(view, "sites", map.sites).filter(({ index }) => sites[index].mark || index === selected);
  points.sort((a, b) => (b.index === selected) - (a.index === selected));
  const [marked, plain] = [[], []];
  // Many numbers would bury the selected site's trips.
  const longest = points[0]?.index === selected && points.length > MOST_NAMED ? 0 : 3;
  for (const point of points) {
    const covers = (other) => Math.hypot(other.x - point.x, other.y - point.y) < 2 * DISC;
    const hasRoom = sites[point.index].mark.length <= longest && !marked.some(covers);
    (hasRoom || point.index === selected ? marked : plain).push(point);
  }
  for (const { index, x, y } of plain) siteMark(context, x, y, 4.5, sites[index].kind, sites[index].colour, colours);
  taken.push(...marked.map(({ x, y }) => ({ x, y, halfWidth: DISC, halfHeight: DISC })));
  for (const { index, x, y } of marked.toReversed()) {
    const { kind, colour, mark } = sites[index];
    const [radius, fill] = index === selected ? [DISC + 3, colours.ink] : [DISC - 1, colour];
    siteMark(context, x, y, radius, kind, fill, colours, mark);
  }
  for (const site of marked) {
    const { index, x, y } = site;
    const beneath = plain.filter((point) => Math.hypot(point.x - x, point.y - y) < DISC);
    const shift = index === selected ? DISC + 2 : DISC - 1;
    Object.assign(site, { covered: beneath.map((point) => point.index), radius: DISC });
    if (beneath.length) coverBadge(context, x + shift, y + shift, beneath.length, colours);
  }
  // Where the map has places, the facilities' names would crowd those out.
  const isNamed = ({ index }) => points.length <= MOST_NAMED && (!map.places || (index < map.newSites && view.width > 500));
  for (const point of marked.filter((each) => each.index === selected || isNamed(each))) {
    label(context, view, colours, point, sites[point.index].short, NAME_SIZE, AROUND_A_SITE, taken);
  }
  return [...marked, ...plain];
}

function coverBadge(context, x, y, count, colours) {
  Object.assign(context, { font: `bold 8px ${FONT}`, textAlign: "center", textBaseline: "middle" });
  const width = context.measureText(`+${count}`).width + 4;
  context.beginPath();
  context.roundRect(x - width / 2, y - 5, width, 10, 5);
  paint(context, "white", colours.ink, 1);
  context.fillStyle = colours.ink;
  context.fillText(`+${count}`, x, y + 0.5);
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
  haloText(context, label, (left + right) / 2, y - 11, map.colours);
  return label;
}
