// Each reader's answers, kept in the browser and shared between its tabs.
//
// An answer is {label, reason, later, time, saved}. Its time decides between two copies, so no tab or loaded
// sheet can erase newer work. A cleared answer stays, with its time, for the same reason.

const storage = {
  works: true,
  key: part => `annoshift ${sheet.codes[0]} ${part}`.trim(),
  read(part, place = "localStorage") {
    try { return JSON.parse(window[place].getItem(this.key(part))); } catch { this.works = false; return null; }
  },
  write(part, value, place = "localStorage") {
    try { window[place].setItem(this.key(part), JSON.stringify(value)); } catch { this.works = false; }
  },
};

const folded = text => text.normalize("NFKC").trim().replace(/\s+/g, " ").toLowerCase();
const isGiven = answer => Boolean(answer?.label || answer?.reason || answer?.later);
const isDone = answer => Boolean(answer?.label || answer?.reason) && !answer.later;
const sameAnswer = (one, other) => ["label", "reason", "later"].every(key => (one?.[key] || "") === (other?.[key] || ""));

const UNNAMED = "First reader";

const work = {
  names: [],  // of this browser's readers. The first may start without one
  reader: 0,
  held: [],  // each reader's answers, by code

  get name() { return this.names[this.reader] ?? ""; },
  get answers() { return this.held[this.reader] ??= {}; },
  get unsaved() { return Object.values(this.answers).filter(answer => !answer.saved).length; },

  // Take in what other tabs have stored.
  recall() {
    const names = storage.read("readers") ?? [];
    if (names.length >= this.names.length) this.names = names;
    for (const [code, answer] of Object.entries(storage.read(`answers ${this.reader}`) ?? {})) {
      const own = this.answers[code];
      if (!own || answer.time > own.time || (answer.time === own.time && answer.saved)) this.answers[code] = answer;
    }
  },

  change(act) {
    this.recall();
    act();
    storage.write(`answers ${this.reader}`, this.answers);
  },

  // Later than the answer that it replaces, even if that came from a computer whose clock runs ahead.
  stamped(code, {label, reason, later}) {
    return {label, reason, later, time: Math.max(Date.now(), (this.answers[code]?.time ?? 0) + 1)};
  },

  set(code, answer) { this.change(() => { this.answers[code] = this.stamped(code, answer); }); },

  get unclaimed() { return !this.name && Object.values(this.answers).some(isGiven); },

  // A first name may `claim` the work so far. Any other is another reader, who sees only their own answers.
  choose(name, claim) {
    this.recall();
    if (this.unclaimed && !claim) this.names.push(UNNAMED);
    const known = this.names.findIndex(own => folded(own) === folded(name));
    this.reader = known < 0 ? this.names.push(name.trim()) - 1 : known;
    storage.write("readers", this.names);
    storage.write("reader", this.reader);
    storage.write("reader", this.reader, "sessionStorage");
    this.recall();
  },

  // Gives whether the page must ask who is there.
  open() {
    // The release's page keeps {code: label} under the bare key. That is left as it is, and each grade taken once.
    const old = storage.read("") ?? {}, taken = storage.read("taken") ?? {};
    this.change(() => {
      for (const code of sheet.codes.filter(code => code in old && old[code] !== taken[code])) {
        this.answers[code] = this.stamped(code, {label: String(old[code])});
      }
    });
    if (storage.works) storage.write("taken", old);
    const inTab = storage.read("reader", "sessionStorage");
    this.reader = inTab ?? storage.read("reader") ?? 0;
    this.recall();
    return inTab === null && this.names.length > 0;
  },
};
