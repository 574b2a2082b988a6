// The people on the map, in the colours of the chosen view. A crowd is a circle, or its polygon.

const NOT_SERVED = -1;
const MOST_JOINED = 300; // crowds; lines from more would hide the map

// A path in map units for each owner of some of the lines.
function pathsOf({ x, y, starts, owner }) {
  const paths = new Map();
  owner.forEach((each, line) => {
    const path = paths.get(each) ?? paths.set(each, new Path2D()).get(each);
    path.moveTo(x[starts[line]], y[starts[line]]);
    for (let i = starts[line] + 1; i < starts[line + 1]; i++) path.lineTo(x[i], y[i]);
  });
  return paths;
}

function inMapUnits(context, view, draw) {
  context.save();
  context.transform(view.scale, 0, 0, -view.scale, view.screenX(0), view.screenY(0));
  context.lineJoin = "round";
  draw();
  context.restore();
}

function unservedMark(context, x, y, radius, colours) {
  disc(context, x, y, radius, colours.unserved, "white", 0.8);
  if (radius > 3) cross(context, x, y, 0.42 * radius, "white", Math.min(2, radius / 3.5));
}

class People {
  constructor(map, sites) {
    Object.assign(this, { map, sites, crowds: map.crowds, areas: pathsOf(map.areas) });
    this.view = map.hasTrips ? null : map.views[0] ?? null;
    this.probe = document.createElement("canvas").getContext("2d");
  }

  get isBySite() {
    return Boolean(this.view) && !this.view.labels;
  }

  kindOf(crowd) {
    return this.view ? this.view.kind[crowd] : crowd < this.crowds.served ? null : NOT_SERVED;
  }

  colourOf(crowd) {
    const [kind, { colours }] = [this.kindOf(crowd), this.map];
    return kind === NOT_SERVED ? colours.unserved : this.view?.colours[kind] ?? colours.demand[2];
  }

  isShown(crowd, shown) {
    return this.kindOf(crowd) === NOT_SERVED ? shown.unserved : Boolean(this.view) || !this.map.hasTrips;
  }

  // Beside a selected site, the others' catchments fade.
  strength(crowd, selected) {
    return selected === null || !this.isBySite || this.kindOf(crowd) === selected ? 1 : 0.3;
  }

  drawAreas(context, view, shown, selected) {
    inMapUnits(context, view, () => {
      Object.assign(context, { strokeStyle: "white", lineWidth: 0.4 / view.scale });
      for (const [crowd, path] of this.areas) {
        if (!this.isShown(crowd, shown)) continue;
        context.globalAlpha = (this.kindOf(crowd) === NOT_SERVED ? 1 : 0.8) * this.strength(crowd, selected);
        context.fillStyle = this.colourOf(crowd);
        context.fill(path);
        context.stroke(path);
      }
    });
  }

  // The small lie on the large, and the unserved on all. Returns what was drawn, for pointing at.
  drawCircles(context, view, shown, selected) {
    const { map, crowds } = this;
    const span = view.scale * Math.max(map.focus[2] - map.focus[0], map.focus[3] - map.focus[1]);
    const growth = Math.min(Math.max((span / 700) ** 0.6, 0.5), 2.5) / map.radiusSteps;
    const isUnserved = ({ index }) => this.kindOf(index) === NOT_SERVED;
    const points = placed(view, "crowds", crowds)
      .filter(({ index }) => !this.areas.has(index) && this.isShown(index, shown));
    for (const point of points) point.radius = crowds.radii[point.index] * growth;
    points.sort((a, b) => isUnserved(a) - isUnserved(b) || b.radius - a.radius);
    const isJoined = this.isBySite && selected === null && !map.hasTrips && crowds.x.length <= MOST_JOINED;
    for (const { index, x, y } of isJoined ? points : []) {
      const site = this.kindOf(index);
      if (site === NOT_SERVED || site >= map.sites.x.length) continue;
      line(context, x, y, view.screenX(map.sites.x[site]), view.screenY(map.sites.y[site]), this.colourOf(index), 1.2);
    }
    for (const point of points) {
      const { index, x, y, radius } = point;
      context.globalAlpha = this.strength(index, selected);
      if (isUnserved(point)) unservedMark(context, x, y, radius, map.colours);
      else disc(context, x, y, radius, `${this.colourOf(index)}e0`, `${map.colours.ink}70`, Math.min(0.6, radius / 8));
    }
    context.globalAlpha = 1;
    return points;
  }

  areaAt(view, x, y, shown) {
    const [east, north] = [(x - view.screenX(0)) / view.scale, (view.screenY(0) - y) / view.scale];
    for (const [index, path] of this.areas) {
      if (this.probe.isPointInPath(path, east, north) && this.isShown(index, shown)) return { layer: "crowds", index, x, y };
    }
    return null;
  }

  // A heading, and what the view says of the crowd.
  reading(crowd, named) {
    const { people, row, labels } = this.crowds;
    const [kind, name] = [this.kindOf(crowd), named?.names[row[crowd]]];
    const heading = name ? `${name}: ${people[crowd]}` : people[crowd];
    if (kind === NOT_SERVED || kind === null) return [heading, labels[kind === null ? 0 : 1]];
    const told = this.isBySite ? this.sites[kind].label : this.view.labels[kind].replace(/\d$/, `$& ${this.view.unit}`);
    return [heading, `${this.view.name}: ${told}`];
  }
}
