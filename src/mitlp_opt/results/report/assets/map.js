// The map. Its lines are slow to draw, so a moving map shows a copy of them until it rests.

const REST_MS = 140;
const CLEAR_PIXELS = 5 * DISC; // between two sites that a zoom has parted

class PlanMap {
  constructor({ map, sites, trips, named }, select) {
    Object.assign(this, { map, sites, named, allTrips: trips, trips: null, selected: null, targets: [] });
    this.canvas = byId("map");
    this.lines = document.createElement("canvas");
    this.view = new View(map.whole);
    this.home = map.focus; // the box to keep in view on a resize, until the reader moves the map
    this.demand = byGrade(map.demand.grades);
    this.badges = document.querySelectorAll("#sites td > span");
    this.water = pathsOf(map.water);
    this.people = new People(map, sites);
    this.shown = { demand: true, unserved: true };
    for (const [layer, { shown }] of Object.entries(map.points)) this.shown[layer] = shown;

    watchGestures(this.canvas, this.view, {
      moved: () => this.moved(),
      zoomed: (factor) => this.zoom(factor),
      hovered: (x, y) => this.describe(this.targetAt(x, y)),
      clicked: (x, y) => {
        const target = this.targetAt(x, y);
        this.describe(target);
        if (!target) select(null);
        else if (target.layer === "sites") this.pick(target, select);
      },
    });
    this.canvas.addEventListener("keydown", ({ key }) => {
      const step = { n: 1, p: -1 }[key.toLowerCase()];
      if (!step || !sites.length) return;
      select(((this.selected ?? (step > 0 ? -1 : 0)) + step + sites.length) % sites.length);
    });
    for (const [id, factor] of [["zoom-in", 2], ["zoom-out", 0.5]]) {
      byId(id).addEventListener("click", () => this.zoom(factor));
    }
    byId("fit-plan").addEventListener("click", () => this.fit(map.focus));
    byId("fit-all").addEventListener("click", () => this.fit(map.whole));
    drawViews(map, this.people, (view) => {
      this.people.view = view;
      byId("hidden-unserved")?.toggleAttribute("hidden", Boolean(view?.name.endsWith("today")));
      this.describe(null);
      this.showLegend();
      this.redraw();
    });
    this.showLegend();
    this.resize();
    new ResizeObserver(() => this.resize()).observe(this.canvas);
  }

  show(site) {
    const { map, view, allTrips } = this;
    this.selected = site;
    const isPlaced = site !== null && site < map.sites.x.length;
    this.trips = !isPlaced || !allTrips ? null : {
      site,
      arePoints: allTrips.arePoints,
      roads: byGrade(runOf(allTrips.grades, site), runOf(allTrips.roads, site)),
      origins: { x: runOf(allTrips.originsX, site), y: runOf(allTrips.originsY, site) },
      turnOffs: runOf(allTrips.turnOffs, site),
      labels: allTrips.labels[site],
    };
    if (isPlaced && !view.shows(map.sites.x[site], map.sites.y[site], -DISC)) {
      view.centre(map.sites.x[site], map.sites.y[site]);
      this.home = null;
    }
    this.showLegend();
    this.redraw();
  }

  showLegend() {
    const { map, people } = this;
    const { site: fresh, existing, rival } = map.colours;
    this.sites.forEach((site, index) => {
      const plain = { new: fresh, existing, rival, closed: "#ffffff" }[site.kind];
      const isOwn = people.isBySite && (site.kind !== "closed" || people.view !== map.views[0]);
      site.colour = isOwn && site.kind !== "rival" ? map.siteColours[index] : plain;
      const style = { background: site.colour, color: inkOn(site.colour, map.colours) };
      if (site.mark) Object.assign(this.badges[index].style, style);
    });
    drawLegend(map, this.sites, people, this.trips, this.shown, () => this.redraw());
  }

  // Goes to a crowd, and gives its reading.
  find(crowd) {
    const { view, map } = this;
    view.zoom(Math.max(1, (3 * view.scaleFor(map.focus)) / view.scale));
    view.centre(map.crowds.x[crowd], map.crowds.y[crowd]);
    this.home = null;
    this.redraw();
    this.describe({ layer: "crowds", index: crowd, x: view.width / 2, y: view.height / 2 });
    this.reveal();
  }

  // About the selected site, while that is in view.
  zoom(factor) {
    const site = this.targets[0].find(({ index }) => index === this.selected);
    this.view.zoom(factor, site?.x, site?.y);
    this.moved();
  }

  // A mark that covers other sites zooms in on them. Sites that no zoom can part take turns.
  pick({ index, covered = [] }, select) {
    const group = [index, ...covered].sort((a, b) => a - b);
    const scale = this.scaleToPart(group, group);
    if (covered.length && scale > this.view.scale) this.closeIn(index, Math.min(scale, 8 * this.view.scale));
    else select(group[(group.indexOf(this.selected) + 1) % group.length]);
  }

  // The scale at which each of `sites` stands clear of `others`, but for those on the same spot.
  scaleToPart(sites, others) {
    const { x, y } = this.map.sites;
    let nearest = Infinity;
    for (const a of sites) {
      for (const b of others) nearest = Math.min(nearest, Math.hypot(x[a] - x[b], y[a] - y[b]) || nearest);
    }
    return Math.min(CLEAR_PIXELS / nearest, MOST_PIXELS_A_UNIT);
  }

  closeIn(site, scale) {
    this.view.zoom(scale / this.view.scale);
    this.view.centre(this.map.sites.x[site], this.map.sites.y[site]);
    this.home = null;
    this.describe(null);
    this.redraw();
  }

  fitSite() {
    const parted = this.scaleToPart([this.selected], [...this.sites.keys()]);
    this.closeIn(this.selected, Math.max(parted, 4 * this.view.scaleFor(this.map.focus)));
  }

  // On a narrow screen the buttons that move the map lie far below it.
  reveal() {
    this.canvas.scrollIntoView({ block: "nearest" });
  }

  fitTrips() {
    const { nodes, roads, sites } = this.map;
    let [west, south] = [sites.x[this.selected], sites.y[this.selected]];
    let [east, north] = [west, south];
    const include = (x, y) => {
      [west, east] = [Math.min(west, x), Math.max(east, x)];
      [south, north] = [Math.min(south, y), Math.max(north, y)];
    };
    const ends = this.trips.roads.flat().flatMap((road) => [roads.from[road], roads.to[road]]);
    for (const node of ends) include(nodes.x[node], nodes.y[node]);
    const { x, y } = this.trips.origins;
    x.forEach((_, i) => include(x[i], y[i]));
    const least = (this.map.focus[2] - this.map.focus[0]) / 40;
    const margin = Math.max(0.06 * Math.max(east - west, north - south), least);
    this.fit([west - margin, south - margin, east + margin, north + margin]);
  }

  fit(box) {
    this.home = box;
    this.view.fit(box);
    this.redraw();
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    // In print the canvas takes its height from its pixels, and is only scaled.
    if (!width || !height || (this.linesView && matchMedia("print").matches)) return;
    if (width === this.view.width && height === this.view.height) return;
    Object.assign(this.view, { width, height });
    if (this.home) this.view.fit(this.home);
    this.redraw();
  }

  moved() {
    this.home = null;
    this.describe(null);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.compose());
    clearTimeout(this.rest);
    this.rest = setTimeout(() => this.redraw(), REST_MS);
  }

  cleared(canvas) {
    const { width, height } = this.view;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    // A graphics card is slower than the processor at a great many short lines.
    const context = canvas.getContext("2d", { willReadFrequently: canvas === this.lines });
    context.scale(canvas.width / width, canvas.height / height);
    context.fillStyle = this.map.colours.ground;
    context.fillRect(0, 0, width, height);
    return context;
  }

  redraw() {
    const { view, map, people } = this;
    const context = this.cleared(this.lines);
    people.drawAreas(context, view, this.shown, this.selected);
    drawWater(context, view, this.water, map.colours);
    drawLines(context, view, map, this.demand, this.trips, { demand: this.shown.demand && !people.view });
    this.linesView = this.view.copy();
    this.compose();
  }

  compose() {
    const { view, linesView: old, map } = this;
    const context = this.cleared(this.canvas);
    const [width, height] = [old.width, old.height].map((side) => (side * view.scale) / old.scale);
    const [left, top] = [view.screenX(old.x) - width / 2, view.screenY(old.y) - height / 2];
    context.drawImage(this.lines, left, top, width, height);
    // Around a selected site's trips, other people's marks would be taken for its own.
    const isAround = this.trips && !this.trips.arePoints;
    const shown = { ...this.shown, stayers: this.shown.stayers && !isAround && !this.people.view };
    const crowds = isAround ? [] : this.people.drawCircles(context, view, shown, this.selected);
    const marks = drawMarks(context, view, map, shown, this.sites);
    drawMoves(context, view, map);
    // The scale bar and the buttons.
    const { offsetLeft: x, offsetTop: y, offsetWidth: wide, offsetHeight: high } = this.canvas.nextElementSibling;
    const taken = [
      { x: 0, y: view.height, halfWidth: 150, halfHeight: 34 },
      { x: x + wide / 2, y: y + high / 2, halfWidth: wide / 2, halfHeight: high / 2 },
    ];
    const sites = drawSites(context, view, map, this.sites, this.selected, taken);
    this.targets = [sites, [...crowds, ...marks].reverse()];
    const leftOut = crowds.filter(({ index }) => this.people.kindOf(index) === NOT_SERVED).slice(0, 50);
    taken.push(...leftOut.map(({ x, y, radius }) => ({ x, y, halfWidth: radius, halfHeight: radius })));
    const places = drawPlaces(context, view, map, taken);
    this.canvas.dataset.places = places.join("; ");
    this.canvas.dataset.streets = drawStreets(context, view, map, taken, places.length).join("; ");
    byId("hidden-sites").hidden = !this.targets[0].some((site) => site.covered?.length);
    this.canvas.dataset.scaleBar = drawScaleBar(context, view, map);
  }

  // A chosen site wins over any other mark, and a numbered one over those that it covers.
  targetAt(x, y) {
    const away = (point) => Math.hypot(point.x - x, point.y - y);
    for (const points of this.targets) {
      const near = points.filter((point) => away(point) <= (point.radius ?? 5) + 4);
      const under = near.find((point) => away(point) <= point.radius);
      if (near.length) return under ?? near.reduce((a, b) => (away(b) < away(a) ? b : a));
    }
    return this.people.areaAt(this.view, x, y, this.shown);
  }

  kindOf(site) {
    const { kind, facts: [[label, served]] } = this.sites[site];
    return `${this.map.kinds[kind]}${kind === "new" ? `, rank ${site + 1}` : ""}. ${label}: ${served}`;
  }

  describe(target) {
    const tip = byId("tip");
    tip.hidden = !target;
    this.canvas.classList.toggle("pointing", target?.layer === "sites");
    if (!target) return;
    const { layer, index, x, y, covered = [] } = target;
    const [name, kind] =
      layer === "sites" ? [this.sites[index].name, this.kindOf(index)]
      : layer === "crowds" ? this.people.reading(index, this.named)
      : [this.map.points[layer].names[index], this.map.points[layer].label];
    tip.replaceChildren(html("b", {}, name ?? ""), kind);
    if (covered.length) {
      const ranks = covered.slice(0, 8).map((site) => this.sites[site].mark).join(", ");
      tip.append(`. It hides ${ranks}${covered.length > 8 ? " and more" : ""}: click to see them.`);
    }
    tip.style.left = `${Math.max(0, Math.min(x + 14, this.view.width - tip.offsetWidth - 4))}px`;
    tip.style.top = `${y > 60 ? y - tip.offsetHeight - 12 : y + 16}px`;
  }
}
