// A table that sorts by any column, and makes only the rows that are asked for.

const PAGE_ROWS = 200;
const NATURAL = new Intl.Collator("en", { numeric: true });

class Table {
  // A column has a `title` and a `value(row)`, and may have `show(value, row)` and `text` (to the left).
  constructor(place, columns, { choose, isCurrent, empty }) {
    Object.assign(this, { place, columns, choose, isCurrent, empty });
  }

  setRows(rows) {
    this.rows = [...rows];
    this.limit = PAGE_ROWS;
    this.#sort();
  }

  // Paper cannot be scrolled.
  setPrinting(printing) {
    this.printing = printing;
    this.#draw();
  }

  markCurrent() {
    for (const [row, line] of this.lines) line.setAttribute("aria-current", Boolean(this.isCurrent?.(row)));
  }

  #sort() {
    if (this.sorted) {
      const { column, sign } = this.sorted;
      const compare = column.text ? NATURAL.compare : (a, b) => a - b;
      const keyed = this.rows.map((row) => [column.value(row), row]);
      keyed.sort(([a], [b]) => (a === null) - (b === null) || sign * compare(a, b));
      this.rows = keyed.map(([, row]) => row);
    }
    this.#draw();
    this.place.scrollTop = 0;
  }

  #draw() {
    const limit = this.printing ? Infinity : this.limit;
    this.lines = new Map(this.rows.slice(0, limit).map((row) => [row, this.#line(row)]));
    if (!this.rows.length) return this.place.replaceChildren(html("p", { class: "note" }, this.empty));
    const head = html("thead", {}, html("tr", {}, this.columns.map((column) => this.#heading(column))));
    this.place.replaceChildren(html("table", {}, head, html("tbody", {}, [...this.lines.values()])));
    if (this.rows.length > limit) {
      const onclick = () => {
        this.limit *= 2;
        this.#draw();
      };
      this.place.append(html("button", { onclick }, `Show more (${number(this.rows.length - this.limit)} left)`));
    }
    this.markCurrent();
  }

  #heading(column) {
    const sign = this.sorted?.column === column ? this.sorted.sign : 0;
    const onclick = () => {
      this.sorted = { column, sign: -sign || (column.text ? 1 : -1) };
      this.#sort();
    };
    const order = sign ? (sign > 0 ? "ascending" : "descending") : null;
    return html("th", { class: column.text ? "text" : null, "aria-sort": order }, html("button", { onclick }, column.title));
  }

  #line(row) {
    const entry = ({ value, text, show = text ? (words) => words ?? "" : number }) =>
      html("td", { class: text ? "text" : null }, show(value(row), row));
    const onkeydown = (event) => event.key === "Enter" && this.choose?.(row);
    return html("tr", { tabindex: 0, onclick: () => this.choose?.(row), onkeydown }, this.columns.map(entry));
  }
}
