// Who is grading. Nothing can be answered without a name, so no answer is ever left for the next person to take.

let work = null;  // the answers of whoever is grading

const readers = {
  // A reader is a place in this list. The first place has no name if an earlier page's reader gave none.
  names: [""],
  former: {},  // by place, the names that a reader has corrected

  get name() { return this.names[work?.reader] ?? ""; },
  get formerly() { return this.former[work.reader] ?? []; },

  recall() {
    const names = storage.read("readers") ?? [];
    if (names.length >= this.names.length) this.names = names;
    Object.assign(this.former, storage.read("formerly"));
  },

  placeOf(name) {
    this.recall();
    return this.names.findIndex(own => folded(own) === folded(name));
  },

  // The answers of each reader stay at hand, for a browser that stores nothing.
  held: [],
  workOf(place) {
    (this.held[place] ??= new Work(place)).recall();
    return this.held[place];
  },

  choose(name) {
    const known = this.placeOf(name);
    work = this.workOf(known < 0 ? this.names.push(name) - 1 : known);
    storage.write("readers", this.names);
  },

  // The sheet lists these, so that a save under an earlier name isn't taken for a second reader's.
  alsoKnownAs(...names) {
    this.former[work.reader] = [...new Set([...this.formerly, ...names])];
    storage.write("formerly", this.former);
  },

  rename(name) {
    this.alsoKnownAs(this.name);
    this.names[work.reader] = name;
    storage.write("readers", this.names);
  },
};

// Answers that an earlier page left with no name. The first page kept {code: label} under the bare key: that is
// left as it is, and each grade taken once.
function unclaimed() {
  const bare = storage.read("") ?? {}, taken = storage.read("taken") ?? {};
  return changesTo([
    ...readers.names[0] || storage.read("claimed") ? [] : earlierAnswers(0),
    ...Object.keys(bare).filter(code => bare[code] !== taken[code]).map(code => [code, {[COLUMNS[0]]: {label: String(bare[code]), time: 0}}]),
  ]);
}

function offerUnclaimed() {
  const offered = unclaimed(), given = offered.filter(({column, cell}) => column !== LATER && isGiven(cell));
  if (!given.length) return;
  const last = Math.max(...given.map(({cell}) => cell.time));
  ask("Are these answers yours?", `Someone who gave no name answered ${counted(given.length, "case")} in this browser${last ? `, last on ${new Date(last).toLocaleString()}` : ""}.`, [
    ["n", "No, leave them"],
    ["y", `Yes, add them to those of ${readers.name}`, () => takeIn(offered, "the reader with no name", () => {
      if (!storage.works) return;
      storage.write("taken", storage.read("") ?? {});
      storage.write("claimed", true);
    })],
  ]);
}

function askWho() {
  readers.recall();
  $("known").replaceChildren(...readers.names.flatMap((name, place) => {
    if (!name) return [];
    const done = Object.values(readers.workOf(place).cases).filter(isDone).length;
    return buttonFor(`I am ${name} (${done} of ${sheet.codes.length} done)`, () => goOnAs(name));
  }));
  $("name").value = $("who-fault").textContent = "";
  $("rename").hidden = !work || attention.away;
  $("rename").textContent = `I am ${readers.name}: correct my name`;
  $("who").showModal();
  $("name").focus();
}

function goOnAs(name) {
  const before = work;
  readers.choose(name);
  $("who").close();
  if (work !== before) startAfresh();
  attention.begin();
  offerUnclaimed();
}

$("who").querySelector("form").onsubmit = event => {
  event.preventDefault();
  const name = $("name").value.trim();
  if (event.submitter !== $("rename")) return goOnAs(name);
  if (![-1, work.reader].includes(readers.placeOf(name))) {
    $("who-fault").textContent = `${name} has a sheet here already. If both are yours, save this one, go on as ${name}, and load it.`;
    return;
  }
  readers.rename(name);
  goOnAs(name);
  showAnswer();
};

// The question can't be waved away, or the answers would go to whoever was there before.
$("who").oncancel = event => { if (!work || attention.away) event.preventDefault(); };
$("who").onclose = () => { if ((!work || attention.away) && !$("who").open) askWho(); };
