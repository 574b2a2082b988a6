// A curve of occupancy over the 24 hours. A count below 0 is one that is withheld.

const CHART = { height: 170, top: 18, bottom: 22, right: 18 };
const WITHHELD_DAY =
  "This day is withheld: so few people come and go that its hours would show their times.";

function clock(minutes) {
  const digits = (number) => String(Math.floor(number)).padStart(2, "0");
  return `${digits(minutes / 60)}:${digits(minutes % 60)}`;
}

function drawChart(holder, counts, label, bays, idle) {
  const curve = counts.map((count) => Math.max(count, 0));
  const peak = Math.max(...curve, bays ?? 0);
  const step = Math.max(1, roundBelow(Math.max(peak, 1) / 2));
  const ceiling = Math.max(1, Math.ceil(peak / step)) * step;
  const [width, left] = [Math.max(holder.clientWidth, 240), 12 + 7 * grouped(ceiling).length];
  const [right, floor] = [width - CHART.right, CHART.height - CHART.bottom];
  const x = (minutes) => left + ((right - left) * minutes) / 1440;
  const y = (count) => floor - ((floor - CHART.top) * count) / ceiling;
  const slot = 1440 / curve.length;

  const chart = svg("svg", { viewBox: `0 0 ${width} ${CHART.height}`, role: "img" });
  chart.setAttribute("aria-label", label);
  for (let count = 0; count <= ceiling; count += step) {
    chart.append(
      svg("path", { class: "grid", d: `M${left} ${y(count)}H${right}` }),
      svg("text", { x: left - 6, y: y(count) + 4, "text-anchor": "end" }, grouped(count)),
    );
  }
  for (let time = 0; time <= 1440; time += width < 460 ? 360 : 180) {
    chart.append(
      svg("path", { class: "grid", d: `M${x(time)} ${floor}v4` }),
      svg("text", { x: x(time), y: floor + 17, "text-anchor": "middle" }, clock(time)),
    );
  }
  const stairs = Array.from(curve, (count, i) => `V${y(count)}H${x((i + 1) * slot)}`).join("");
  // The line breaks off over what is withheld, where it would read as nobody.
  const stair = (count, i) => {
    const start = i && counts[i - 1] >= 0 ? "V" : `M${x(i * slot)} `;
    return count < 0 ? "" : `${start}${y(count)}H${x((i + 1) * slot)}`;
  };
  const band = (i) => `M${x(i * slot)} ${floor}v-8H${x((i + 1) * slot)}v8Z`;
  const bands = Array.from(counts, (count, i) => (count < 0 ? band(i) : "")).join("");
  const cursor = svg("path", { class: "cursor" });
  const reading = svg("text", { x: right, y: 11, "text-anchor": "end", class: "reading" });
  chart.append(
    svg("path", { class: "withheld", d: bands }),
    svg("path", { class: "area", d: `M${left} ${floor}${stairs}V${floor}Z` }),
    svg("path", { class: "curve", d: Array.from(counts, stair).join("") }),
    cursor,
    reading,
  );
  if (bays !== null) {
    const limit = `Limit: ${grouped(bays)} bay${bays === 1 ? "" : "s"}${idle ? " at the sites in use" : ""}`;
    chart.append(
      svg("path", { class: "limit", d: `M${left} ${y(bays)}H${right}` }),
      svg("text", { class: "limit-text", x: left + 4, y: y(bays) - 4 }, limit),
    );
  }
  const read = (offsetX) => {
    const i = Math.floor(((offsetX - left) / (right - left)) * curve.length);
    const isInside = i >= 0 && i < curve.length;
    cursor.setAttribute("d", isInside ? `M${x((i + 0.5) * slot)} ${CHART.top}V${floor}` : "");
    const present = () => (counts[i] < 0 ? "withheld" : `up to ${grouped(curve[i])} present`);
    reading.textContent = isInside ? `${clock(i * slot)}: ${present()}` : "";
  };
  for (const name of ["pointermove", "pointerdown"]) {
    chart.addEventListener(name, (event) => read(event.clientX - chart.getBoundingClientRect().left));
  }
  chart.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || read(-1));
  holder.replaceChildren(chart);
  const sites = `${grouped(idle ?? 0)} site${idle === 1 ? "" : "s"}`;
  const unused = `The limit leaves out ${sites} that nobody uses. A spare bay helps only those who are near it.`;
  if (idle && bays !== null) holder.append(html("p", { class: "note" }, unused));
}

function showOccupancy({ occupancy, sites }, site) {
  const show = (id, name, peak, curve, bays, idle) => {
    const [heading, holder] = byId(id).children;
    heading.replaceChildren(html("bdi", {}, name), html("span", {}, `Most at once: ${peak}`));
    const label = `${name}. Most at once: ${peak}`;
    const counts = runOf(occupancy.curves, curve);
    if (counts.some((count) => count >= 0)) drawChart(holder, counts, label, bays, idle);
    else holder.replaceChildren(html("p", { class: "empty" }, WITHHELD_DAY));
  };
  show("all-day", "All sites", occupancy.peak, 0, occupancy.bays, occupancy.idle);
  if (site === null) {
    const [heading, holder] = byId("site-day").children;
    heading.replaceChildren("One site");
    holder.replaceChildren(html("p", { class: "empty" }, "Select a site to see its day."));
  } else {
    const { name, facts, bays } = sites[site];
    show("site-day", `Site ${name}`, new Map(facts).get("Most at once"), site + 1, bays);
  }
}
