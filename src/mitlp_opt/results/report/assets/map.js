// The map. Its lines are slow to draw, so a moving map shows a copy of them until it rests.

const REST_MS = 140;

class PlanMap {
  constructor({ map, sites, trips }, select) {
    Object.assign(this, { map, sites, allTrips: trips, trips: null, selected: null, targets: [] });
    this.canvas = byId("map");
    this.lines = document.createElement("canvas");
    this.view = new View(map.whole);
    this.home = map.focus; // the box to keep in view on a resize, until the reader moves the map
    this.demand = byGrade(map.demand.grades);
    this.shown = { demand: true, stayers: true, excluded: true, rivals: true };
    this.shown.candidates = map.fewCandidates;

    watchGestures(this.canvas, this.view, {
      moved: () => this.moved(),
      hovered: (x, y) => this.describe(this.targetAt(x, y)),
      clicked: (x, y) => {
        const target = this.targetAt(x, y);
        if (target?.layer === "sites") select(target.index);
        else if (!target) select(null);
        this.describe(target);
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
    this.showLegend();
    this.resize();
    new ResizeObserver(() => this.resize()).observe(this.canvas);
  }

  show(site) {
    const { map, view, allTrips } = this;
    this.selected = site;
    this.trips = site === null || !allTrips ? null : {
      site,
      roads: byGrade(runOf(allTrips.grades, site), runOf(allTrips.roads, site)),
      origins: runOf(allTrips.origins, site),
      turnOffs: runOf(allTrips.turnOffs, site),
      labels: allTrips.labels[site],
    };
    if (site !== null && !view.shows(map.sites.x[site], map.sites.y[site], -DISC)) {
      view.centre(map.sites.x[site], map.sites.y[site]);
      this.home = null;
    }
    this.showLegend();
    this.redraw();
  }

  showLegend() {
    drawLegend(this.map, this.trips, this.shown, () => this.redraw());
  }

  // About the selected site, while that is in view.
  zoom(factor) {
    const site = this.targets[0].find(({ index }) => index === this.selected);
    this.view.zoom(factor, site?.x, site?.y);
    this.moved();
  }

  fitTrips() {
    const { nodes, roads, sites } = this.map;
    let [west, south] = [sites.x[this.selected], sites.y[this.selected]];
    let [east, north] = [west, south];
    const ends = this.trips.roads.flat().flatMap((road) => [roads.from[road], roads.to[road]]);
    for (const node of [...ends, ...this.trips.origins]) {
      [west, east] = [Math.min(west, nodes.x[node]), Math.max(east, nodes.x[node])];
      [south, north] = [Math.min(south, nodes.y[node]), Math.max(north, nodes.y[node])];
    }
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
    drawLines(this.cleared(this.lines), this.view, this.map, this.demand, this.trips, this.shown);
    this.linesView = this.view.copy();
    this.compose();
  }

  compose() {
    const { view, linesView: old, map } = this;
    const context = this.cleared(this.canvas);
    const [width, height] = [old.width, old.height].map((side) => (side * view.scale) / old.scale);
    const [left, top] = [view.screenX(old.x) - width / 2, view.screenY(old.y) - height / 2];
    context.drawImage(this.lines, left, top, width, height);
    const shown = { ...this.shown, stayers: this.shown.stayers && !this.trips };
    const marks = drawMarks(context, view, map, shown);
    this.targets = [drawSites(context, view, map, this.sites, this.selected), marks];
    byId("hidden-sites").hidden = !this.targets[0].some((site) => site.beneath);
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
    return null;
  }

  describe(target) {
    const tip = byId("tip");
    tip.hidden = !target;
    this.canvas.classList.toggle("pointing", target?.layer === "sites");
    if (!target) return;
    const { layer, index, x, y } = target;
    const name = layer === "sites" ? this.sites[index].id : this.map[layer].names[index];
    const kind = layer === "sites" ? `Chosen site, rank ${index + 1}` : LAYER_NAMES[layer];
    tip.replaceChildren(html("b", {}, name ?? ""), kind);
    tip.style.left = `${Math.max(0, Math.min(x + 14, this.view.width - tip.offsetWidth - 4))}px`;
    tip.style.top = `${y > 60 ? y - tip.offsetHeight - 12 : y + 16}px`;
  }
}
