// Writing the names of the main streets in view.

const STREET_FONT = 10.5;
const PIXELS_A_STREET = 26000; // of the map's area
const STREET_CLEARANCE = 17;

// Each street once, where its name covers no other and no chosen site. Returns the names.
function drawStreets(context, view, map) {
  const { names, street, x, y, degrees } = map.streets;
  const taken = placed(view, "sites", map.sites).filter(({ index }) => index < map.newSites);
  // The foot of the map is the scale bar's.
  const isClear = (letter) =>
    Math.min(letter.x, letter.y, view.width - letter.x, view.height - letter.y - 28) > 8 &&
    taken.every((other) => Math.hypot(other.x - letter.x, other.y - letter.y) > STREET_CLEARANCE);
  const named = new Set();
  const most = (view.width * view.height) / PIXELS_A_STREET;
  for (let i = 0; i < x.length && named.size < most; i++) {
    const name = names[street[i]];
    if (named.has(name) || !view.shows(x[i], y[i], 0)) continue;
    const [left, top] = [view.screenX(x[i]), view.screenY(y[i])];
    const angle = (-degrees[i] * Math.PI) / 180;
    const letters = Array.from(name, (_, letter) => {
      const along = 0.58 * STREET_FONT * (letter - (name.length - 1) / 2);
      return { x: left + along * Math.cos(angle), y: top + along * Math.sin(angle) };
    });
    if (!letters.every(isClear)) continue;
    taken.push(...letters);
    named.add(name);
    context.save();
    context.translate(left, top);
    context.rotate(angle);
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
    haloText(context, name, 0, 0, { ...map.colours, ink: map.colours.street }, `${STREET_FONT}px`);
    context.restore();
  }
  return [...named];
}
