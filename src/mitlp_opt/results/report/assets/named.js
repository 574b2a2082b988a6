// The list of customers who are places, which can be searched.

const MOST_ROWS = 100;
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// `find` is given the number of a customer whose name is clicked, if `isPlaced` says so of it.
function listCustomers({ named, sites }, isPlaced, find) {
  const [card, box] = [byId("named"), byId("search")];
  const siteOf = ([site]) => sites[site]?.label ?? site;
  const today = (row) => (named.today[row].length ? named.today[row] : [["Not served", "", ""]]);
  const columns = [
    [named.people, (row) => named.plan[row].map((part) => part[1])],
    [named.site, (row) => named.plan[row].map(siteOf), "words"],
    named.travel && [named.travel, (row) => named.plan[row].map((part) => part[2])],
    named.today && named.isShared && [`${named.people}, today`, (row) => today(row).map((part) => part[1])],
    named.today && [`${named.site} today`, (row) => today(row).map(siteOf), "words"],
    named.today && named.travel && [`${named.travel}, today`, (row) => today(row).map((part) => part[2])],
  ].filter(Boolean);
  const heads = [["Name", null, "words"], ...columns];
  card.querySelector("thead").append(
    html("tr", {}, ...heads.map(([head, , kind = ""]) => html("th", { scope: "col", class: kind }, head))),
  );
  const texts = named.names.map((name, row) => folded([name, ...named.plan[row].map(siteOf)].join("\n")));
  const lineOf = (row) => {
    const name = isPlaced(row) ? button(named.names[row], () => find(row)) : named.names[row];
    const cells = columns.map(([head, parts, kind = ""]) =>
      html("td", { class: kind, "data-heading": head }, ...parts(row).map((text) => html("div", {}, text))),
    );
    const isLeftOut = named.plan[row].some(([site]) => !sites[site]);
    return html("tr", { class: isLeftOut ? "left-out" : "" }, html("th", { scope: "row", class: "words" }, name), ...cells);
  };
  const show = () => {
    const sought = folded(box.value.trim());
    const found = [...texts.keys()].filter((row) => texts[row].includes(sought));
    // A village comes before those that only go to a site in it.
    found.sort((a, b) => texts[b].startsWith(sought) - texts[a].startsWith(sought));
    card.querySelector("tbody").replaceChildren(...found.slice(0, MOST_ROWS).map(lineOf));
    const more = found.length > MOST_ROWS ? `, of which the first ${MOST_ROWS} are shown` : "";
    byId("found").textContent = `${grouped(found.length)} of ${grouped(texts.length)}${more}.`;
  };
  box.addEventListener("input", show);
  show();
}
