// Writing the names of sites, places and streets. Each joins the boxes that are `taken`, and is
// left out if it would cover one.

const NAME_SIZE = "600 12px";
const PLACE_SIZES = ["11.5px", "600 13px"];
const STREET_FONT = 10.5;
const PIXELS_A_LABEL = 22000; // of the map's area, for a street; places may be denser
const AROUND_A_SITE = [[1, -1], [-1, -1], [1, 1], [-1, 1], [0, -1.7], [0, 1.7]];
const AROUND_A_PLACE = [[0, 1.4], [0, -1.4], [1, 0], [-1, 0]];

function haloText(context, text, x, y, colours, size = NAME_SIZE) {
  Object.assign(context, { font: `${size} ${FONT}`, lineJoin: "round", lineWidth: 3 });
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  Object.assign(context, { strokeStyle: `${colours.ground}d0`, fillStyle: colours.ink });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function isFree(view, box, taken) {
  const { x, y, halfWidth, halfHeight } = box;
  const isApart = (other) =>
    Math.abs(x - other.x) >= halfWidth + other.halfWidth ||
    Math.abs(y - other.y) >= halfHeight + other.halfHeight;
  const isInside = Math.min(x, view.width - x) >= halfWidth && Math.min(y, view.height - y) >= halfHeight;
  return isInside && taken.every(isApart);
}

// At the first of `sides` that is free. Returns whether there was one.
function label(context, view, colours, { x, y }, text, size, sides, taken) {
  context.font = `${size} ${FONT}`;
  const halfWidth = context.measureText(text).width / 2 + 2;
  const middle = Math.max(halfWidth, Math.min(x, view.width - halfWidth));
  const boxes = sides.map(([across, down]) => ({
    x: across ? x + across * (DISC + 2 + halfWidth) : middle,
    y: y + down * (DISC + 2),
    halfWidth,
    halfHeight: 7,
  }));
  const box = boxes.find((each) => isFree(view, each, taken));
  if (!box) return false;
  taken.push(box);
  haloText(context, text, box.x, box.y, colours, size);
  return true;
}

// Returns the names. The most important come first.
function drawPlaces(context, view, { places, colours }, taken) {
  const named = [];
  for (const point of places ? placed(view, "places", places) : []) {
    if (named.length > (2.5 * view.width * view.height) / PIXELS_A_LABEL) break;
    const [name, size] = [places.names[point.index], PLACE_SIZES[places.isTown[point.index]]];
    const sides = places.isTown[point.index] ? [...AROUND_A_PLACE, [0, 2.2], [0, -2.2]] : AROUND_A_PLACE;
    if (label(context, view, colours, point, name, size, sides, taken)) named.push(name);
  }
  return named;
}

// Each main street once, in the room that so many `places` leave. Returns the names.
function drawStreets(context, view, { streets, colours }, taken, places) {
  const named = new Set();
  const most = (view.width * view.height) / PIXELS_A_LABEL - 2 * places;
  for (const { index, x, y } of streets ? placed(view, "streets", streets) : []) {
    if (named.size >= most) break;
    const name = streets.names[streets.street[index]];
    if (named.has(name)) continue;
    const angle = (-streets.degrees[index] * Math.PI) / 180;
    const letters = Array.from(name, (_, letter) => {
      const along = 0.58 * STREET_FONT * (letter - (name.length - 1) / 2);
      return { x: x + along * Math.cos(angle), y: y + along * Math.sin(angle), halfWidth: 7, halfHeight: 7 };
    });
    if (!letters.every((letter) => isFree(view, letter, taken))) continue;
    taken.push(...letters);
    named.add(name);
    context.save();
    context.translate(x, y);
    context.rotate(angle);
    haloText(context, name, 0, 0, { ...colours, ink: colours.street }, `${STREET_FONT}px`);
    context.restore();
  }
  return [...named];
}
