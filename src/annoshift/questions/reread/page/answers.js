// Each reader's answers, kept in the browser and shared between its tabs.
//
// A case's answers are its cells, by column: one for each label, and one that marks it for later. A cell is
// {label, reason, time, saved}. Its time decides between two copies, so no tab or loaded sheet can erase newer
// work. A cleared cell stays, with its time, for the same reason.

const storage = {
  works: true,
  key: part => `annoshift ${sheet.codes[0]} ${part}`.trim(),
  read(part) {
    try { return JSON.parse(localStorage.getItem(this.key(part))); } catch { this.works = false; return null; }
  },
  write(part, value) {
    try { localStorage.setItem(this.key(part), JSON.stringify(value)); } catch { this.works = false; }
  },
};

const COLUMNS = sheet.labels.map(asked => asked.column), LATER = sheet.head.later;

const folded = text => text.normalize("NFKC").trim().replace(/\s+/g, " ").toLowerCase();
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const isGiven = cell => Boolean(cell?.label || cell?.reason);
const isAnswered = cells => COLUMNS.every(column => isGiven(cells[column]));
const isDone = cells => isAnswered(cells) && !isGiven(cells[LATER]);
const sameAnswer = (one, other) => ["label", "reason"].every(key => (one?.[key] || "") === (other?.[key] || ""));
const wordsOf = cell => cell?.reason ? sheet.ungradable[0] : cell?.label ?? "";
const everyLabel = cell => Object.fromEntries(COLUMNS.map(column => [column, cell]));
// [code, cells] for some cases, as {code, column, cell} for each of their cells.
const changesTo = cases => cases.flatMap(([code, cells]) => Object.entries(cells).map(([column, cell]) => ({code, column, cell})));

// Earlier pages asked for one label, and stored {code: {label, reason, later, time, saved}} under one key.
function earlierAnswers(reader) {
  return Object.entries(storage.read(`answers ${reader}`) ?? {}).map(([code, {later, ...cell}]) => [
    code, {[COLUMNS[0]]: cell, [LATER]: {label: later ? "yes" : "", time: cell.time, saved: cell.saved}},
  ]);
}

// One reader's answers. Each case has a key of its own in storage, so two tabs can't write over each other's cases.
class Work {
  cases = Object.fromEntries(sheet.codes.map(code => [code, {}]));

  constructor(reader) {
    this.reader = reader;
    this.recall();
  }

  get unsaved() { return Object.values(this.cases).some(cells => Object.values(cells).some(cell => !cell.saved)); }

  // Take in what other tabs have stored.
  recall() {
    for (const [code, cells] of earlierAnswers(this.reader)) this.#keepNewer(code, cells);
    for (const code of sheet.codes) this.#keepNewer(code, storage.read(`case ${this.reader} ${code}`));
  }

  #keepNewer(code, cells) {
    for (const [column, cell] of Object.entries(cells ?? {})) {
      const own = this.cases[code][column];
      if (!own || cell.time > own.time || (cell.time === own.time && cell.saved)) this.cases[code][column] = cell;
    }
  }

  // Store changes, each {code, column, cell}. A cell without a time is an answer given now, which is later than
  // the one that it replaces, and than its change's `after`, even if those came from a clock that runs ahead.
  // Gives the changes that undo these, each with the time of the cell that it may replace.
  write(changes) {
    const undoing = [];
    for (const [code, own] of Map.groupBy(changes, change => change.code)) {
      const key = `case ${this.reader} ${code}`, cells = this.cases[code];
      this.#keepNewer(code, storage.read(key));
      for (const {column, cell, after = 0} of own) {
        const before = cells[column], time = cell.time || Math.max(Date.now(), (before?.time ?? 0) + 1, after + 1);
        if (!sameAnswer(before, cell)) undoing.push({code, column, cell: {label: before?.label, reason: before?.reason}, time});
        if (cell.time || !sameAnswer(before, cell)) cells[column] = {...cell, time};
      }
      storage.write(key, cells);
    }
    return undoing;
  }

  // Those of these changes whose cell is still as it was at their `time`.
  untouched(changes) {
    this.recall();
    return changes.filter(({code, column, time}) => this.cases[code][column]?.time === time);
  }

  // The changes that mark the answers as saved, as they are now.
  get asSaved() {
    this.recall();
    return changesTo(Object.entries(this.cases)).map(({cell, ...place}) => ({...place, cell: {...cell, saved: true}, time: cell.time}));
  }

  // Sort answers from elsewhere by how they stand to those here. Each is {code, column, cell, edited}, where an
  // edited one was changed in a spreadsheet at some moment after its cell's time. A time of 0 is unknown.
  compare(offered) {
    this.recall();
    const sorted = {taken: [], older: [], unordered: []};
    for (const {code, column, cell, edited} of offered) {
      if (!edited && !cell.time && !isGiven(cell)) continue;
      const own = this.cases[code][column], time = cell.time + (edited ? 1 : 0);
      const anew = {code, column, cell: {...cell, time: 0}, after: cell.time};
      if (sameAnswer(own, cell)) sorted.taken.push({code, column, cell: {...own, time: Math.max(time, own?.time ?? 0)}});
      else if (!own || time > own.time) sorted.taken.push(edited ? anew : {code, column, cell});
      else if (column !== LATER) sorted[!edited && time && time < own.time ? "older" : "unordered"].push(anew);
    }
    return sorted;
  }
}
