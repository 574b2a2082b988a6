// The table of sites: sorting, and selecting by pointer or keys.

const ROW_KEYS = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" };
const SITE_COLUMN = 1;

class SiteTable {
  constructor(select) {
    this.table = byId("sites");
    this.body = this.table.tBodies[0];
    this.rows = [...this.body.rows];
    const heads = [...this.table.tHead.rows[0].cells].map((head) => head.textContent);
    for (const { cells } of this.rows) {
      for (const cell of cells) cell.dataset.heading = heads[cell.cellIndex];
    }
    this.arrange();
    byId("only")?.addEventListener("change", () => this.arrange());
    for (const head of this.table.tHead.rows[0].cells) {
      head.addEventListener("click", () => this.sort(head));
    }
    this.body.addEventListener("click", ({ target }) => {
      const row = target.closest("tr");
      if (!row) return;
      select(row.classList.contains("selected") ? null : Number(row.dataset.site));
      this.focus(row.dataset.site);
    });
    this.body.addEventListener("keydown", (event) => {
      let row = event.target.closest("tr");
      do row = row[ROW_KEYS[event.key]];
      while (row?.hidden);
      if (!row) return;
      event.preventDefault();
      select(Number(row.dataset.site));
      row.querySelector("button").focus();
    });
  }

  // Hides the kinds that are not asked for. Print has room only for the first existing facilities.
  arrange() {
    const [only, holder] = [byId("only")?.value, this.table.parentElement];
    let room = Number(holder.dataset.mostPrinted);
    for (const row of this.body.rows) {
      row.hidden = Boolean(only) && !row.classList.contains(only);
      row.classList.toggle("unprinted", !row.hidden && row.matches(".existing, .rival") && room-- <= 0);
    }
    this.show(this.selected ?? null);
    holder.scrollTop = 0;
  }

  focus(site) {
    this.rows[site].querySelector("button").focus({ preventScroll: true });
  }

  // No figure may be cut off. A table too wide to stand beside the map goes below it, and one too
  // wide for the page gives each site several lines.
  fit() {
    if (matchMedia("print").matches) return;
    const [holder, plan] = [this.table.parentElement, this.table.closest(".plan")];
    plan.classList.remove("stacked", "folded");
    for (const layout of ["stacked", "folded"]) {
      if (holder.scrollWidth > holder.clientWidth) plan.classList.add(layout);
    }
  }

  // Tab stops at one row only, so that a long table is quick to pass.
  show(site) {
    this.selected = site;
    const stop = this.rows[site]?.hidden === false ? this.rows[site] : this.body.querySelector("tr:not([hidden])");
    this.rows.forEach((row, index) => {
      const control = row.querySelector("button");
      row.classList.toggle("selected", index === site);
      control.setAttribute("aria-pressed", index === site);
      control.tabIndex = row === stop ? 0 : -1;
    });
    if (site === null) return;
    // Not scrollIntoView, which would also scroll the page away from the map.
    const holder = this.table.parentElement;
    const least = stop.offsetTop + stop.offsetHeight - holder.clientHeight;
    const most = stop.offsetTop - this.table.tHead.offsetHeight;
    holder.scrollTop = Math.min(Math.max(holder.scrollTop, least), most);
  }

  sort(head) {
    const column = head.cellIndex;
    const before = head.getAttribute("aria-sort");
    const rises = before ? before === "descending" : column <= SITE_COLUMN;
    for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", rises ? "ascending" : "descending");
    const names = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) =>
      column === SITE_COLUMN
        ? names.compare(a.firstChild.textContent, b.firstChild.textContent)
        : a.dataset.order - b.dataset.order;
    const sign = rises ? 1 : -1;
    const isBlank = (cell) => column !== SITE_COLUMN && !("order" in cell.dataset);
    const order = (a, b) => isBlank(a) - isBlank(b) || sign * compare(a, b) || 0;
    const rows = this.rows.toSorted((a, b) => order(a.cells[column], b.cells[column]));
    for (const row of rows) this.body.append(row);
    this.arrange();
  }
}
