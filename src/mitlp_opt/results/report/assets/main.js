// Joins the parts, which all follow one selected site.

const data = await unpackAll(JSON.parse(byId("data").textContent));
const table = data.sites.length ? new SiteTable(select) : null;
table?.fit();
const planMap = data.map ? new PlanMap(data, select) : null;
let selected = null;

function showDetails() {
  if (!table) return;
  showFacts(data, selected, actions());
  showCustomers(data, selected);
  if (data.occupancy) showOccupancy(data, selected);
  table.show(selected);
}

function actions() {
  const onMap = (move) => () => {
    move.call(planMap);
    planMap.reveal();
  };
  const isPlaced = selected < data.map?.sites.x.length;
  const demand = data.trips?.arePoints ? "people" : "trips";
  return {
    ...(isPlaced && { "Zoom to the site": onMap(planMap.fitSite) }),
    ...(isPlaced && data.trips && { [`Zoom to its ${demand}`]: onMap(planMap.fitTrips) }),
    Clear: () => select(null),
  };
}

function select(site) {
  if (site === selected) return;
  // The details are about to be replaced, and the focus would go with them.
  if (document.activeElement.closest("#selection, #customers")) table.focus(selected);
  selected = site;
  showDetails();
  planMap?.show(site);
}

showDetails();
if (data.named) {
  const crowdOf = (row) => data.map?.crowds.row.indexOf(row) ?? -1;
  listCustomers(data, (row) => crowdOf(row) >= 0, (row) => planMap.find(crowdOf(row)));
}
for (const bar of document.querySelectorAll(".away")) {
  bar.addEventListener("pointerdown", () => (byId("hour-reading").textContent = bar.textContent));
}
addEventListener("keydown", ({ key }) => key === "Escape" && select(null));
let pageWidth = innerWidth;
addEventListener("resize", () => {
  // A phone's height changes as it scrolls, which must not wipe a chart's reading.
  if (pageWidth === innerWidth) return;
  pageWidth = innerWidth;
  table?.fit();
  if (data.occupancy) showOccupancy(data, selected);
});
// The second frame starts once the first, with the map in it, is painted.
requestAnimationFrame(() => requestAnimationFrame(() => (document.body.dataset.drawn = "")));
