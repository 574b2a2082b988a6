// Joins the parts, which all follow one selected site.

const data = await unpackAll(JSON.parse(byId("data").textContent));
const table = data.sites.length ? new SiteTable(select) : null;
const planMap = data.map ? new PlanMap(data, select) : null;
let selected = null;

function showDetails() {
  if (!table) return;
  const zoom = data.trips ? { "Zoom to its trips": () => planMap.fitTrips() } : {};
  showFacts(data, selected, { ...zoom, Clear: () => select(null) });
  showCustomers(data, selected);
  if (data.occupancy) showOccupancy(data, selected);
  table.show(selected);
}

function select(site) {
  if (site === selected) return;
  selected = site;
  showDetails();
  planMap?.show(site);
}

showDetails();
addEventListener("keydown", ({ key }) => key === "Escape" && select(null));
addEventListener("resize", () => data.occupancy && showOccupancy(data, selected));
// The second frame starts once the first, with the map in it, is painted.
requestAnimationFrame(() => requestAnimationFrame(() => (document.body.dataset.drawn = "")));
