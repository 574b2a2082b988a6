// The facts and the customers of the selected site.

function showFacts({ sites, trips, map }, site, actions) {
  const holder = byId("selection");
  byId("site-card").classList.toggle("selecting", site !== null);
  if (site === null) {
    const hint = `Select a site ${map ? "here or on the map" : "above"} for its details.`;
    holder.replaceChildren(html("p", { class: "empty" }, hint));
    return;
  }
  const { name, facts } = sites[site];
  const pairs = facts.map(([term, fact]) =>
    html("div", {}, html("dt", {}, term), html("dd", {}, fact)),
  );
  const buttons = Object.entries(actions).map(([text, action]) => button(text, action));
  holder.replaceChildren(
    html("div", { class: "bar" }, html("h3", {}, "Site ", html("bdi", {}, name)), ...buttons),
    html("dl", { class: "facts" }, ...pairs),
  );
  const sample = trips?.samples[site];
  if (sample) {
    holder.append(html("p", { class: "note" }, `To keep this file small, the map has ${sample}.`));
  }
}

function showCustomers({ sites }, site) {
  const card = byId("customers");
  card.hidden = site === null || !sites[site].rows || !sites[site].customers;
  if (card.hidden) return;
  const { name, customers, rows } = sites[site];
  const columns = Object.values(customers);
  const heads = Object.keys(customers).map((head) => html("th", { scope: "col" }, head));
  const lines = columns[0].map((_, row) =>
    html("tr", {}, ...columns.map((column) => html("td", {}, column[row]))),
  );
  const head = html("thead", {}, html("tr", {}, ...heads));
  const table = html("table", {}, head, html("tbody", {}, ...lines));
  card.replaceChildren(
    html("h2", {}, "Customers of site ", html("bdi", {}, name)),
    html("div", { class: "scroll", tabindex: 0 }, table),
  );
  if (lines.length < rows) {
    const part = `These are the best ${grouped(lines.length)} of ${grouped(rows)}.`;
    card.append(html("p", { class: "note" }, part));
  }
}
