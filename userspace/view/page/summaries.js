// The tables of `gtrace report`, sorted by a click on a heading.

const FIRST_ROWS = 100;

/** @type {Record<string, ((value: number) => string)|undefined>} */
const CELL_FORMATS = {
  count: formatCount,
  ns: formatDuration,
  bytes: formatBytes,
  percent: value => formatShare(value, 100, 1),
};

/**
 * @param {Cell} cell
 * @param {string} unit
 */
function makeCell({value, text, cut, estimated}, unit) {
  if (unit === "text") {
    const cell = make("td", text ?? "-");
    if (value !== null && value !== text) cell.title = printable(String(value));
    return cell;
  }
  if (typeof value === "boolean") return make("td.figure", value && "yes");
  const figure = typeof value === "number" ? (CELL_FORMATS[unit] ?? String)(value) : "-";
  return make("td.figure", !!cut && ">", !!estimated && "~", figure);
}

class SummaryTable {
  /** @param {Summary} summary */
  constructor(summary) {
    this.summary = summary;
    this.rows = [...summary.rows];
    this.columns = [...summary.columns.keys()].filter(
        at => !summary.columns[at].sparse || summary.rows.some(row => row.cells[at].value));
    this.sortedBy = -1;
    this.isAscending = false;
    this.rowLimit = FIRST_ROWS;
  }

  open() {
    this.show();
    byId("summary").scrollTo(0, 0);
  }

  /**
   * Figures sort largest first, and what is unknown always last.
   * @param {number} column
   */
  sort(column) {
    this.isAscending =
        column === this.sortedBy ? !this.isAscending : this.summary.columns[column].unit === "text";
    this.sortedBy = column;
    this.rows.sort((one, other) => {
      const [a, b] = [one.cells[column], other.cells[column]].map(each => each.text ?? each.value);
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return (Number(a > b) - Number(a < b)) * (this.isAscending ? 1 : -1);
    });
    this.show();
    /** @type {HTMLElement|null} */
    const button = byId("summary").querySelector("[aria-sort] button");
    button?.focus({preventScroll: true});
  }

  /** @param {number} column */
  makeHeading(column) {
    const {heading, unit} = this.summary.columns[column];
    const cell = make(
        unit === "text" ? "th" : "th.figure",
        makeButton("button", () => this.sort(column), heading));
    if (column === this.sortedBy) {
      cell.setAttribute("aria-sort", this.isAscending ? "ascending" : "descending");
    }
    return cell;
  }

  /** @param {Cell[]} cells */
  makeLine(cells) {
    const {columns} = this.summary;
    return make("tr", ...this.columns.map(at => makeCell(cells[at], columns[at].unit)));
  }

  /**
   * @param {string|null} title
   * @param {number} apart
   */
  makePart(title, apart) {
    const rows = this.rows.filter(row => row.apart === apart);
    if (!rows.length) return [];
    const lines = rows.slice(0, this.rowLimit).map(row => this.makeLine(row.cells));
    const showAll = () => {
      this.rowLimit = Infinity;
      this.show();
    };
    return [
      make("h3", title),
      make(
          "table", make("thead", make("tr", ...this.columns.map(at => this.makeHeading(at)))),
          make("tbody", ...lines)),
      rows.length > lines.length &&
          makeButton("button.link.more", showAll, `Show ${formatCount(rows.length)} rows`),
    ];
  }

  show() {
    const {name, title, apart_title, rows, row_count} = this.summary;
    const cells = rows.flatMap(row => row.cells);
    fill(byId("summary"), ...this.makePart(title, 0), ...this.makePart(apart_title, 1));
    fill(
        byId("summary-note"),
        rows.length < row_count &&
            `The page has the first ${formatCount(rows.length)} of ${formatCount(row_count)} ` +
                `rows; 'gtrace report ${name}' has them all. `,
        cells.some(cell => cell.estimated) && "~ marks an estimate. ",
        cells.some(cell => cell.cut) && "> marks a sum of which some calls were unfinished.");
  }
}

/** @param {Trace} trace */
function showSummaries({data: {summaries}}) {
  const tables = summaries.filter(each => each.row_count).map(each => new SummaryTable(each));
  const empty = groupBy(summaries.filter(each => !each.row_count), each => each.absence);
  for (const [reason, own] of empty) {
    const names = own.map(each => each.name).join(", ");
    byId("summaries")
        .append(make("p.faint.absent", `No rows in ${names}`, reason && `: ${reason}`));
  }
  fill(byId("summary"), make("p.empty", "No report has any rows."));
  fillTabs(
      byId("summary-tabs"), tables.map(table => [table.summary.name, () => table.open()]),
      Math.max(tables.findIndex(table => table.summary.name === "kernels"), 0));
}
