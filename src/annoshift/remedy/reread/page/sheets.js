// The sheet that the page saves, and loads again.

// An apostrophe keeps a spreadsheet from running text as a formula. remedy/spreadsheets.py has the same rule.
const guarded = text => isNaN(text) ? text.replace(/(^|[;,\t\r\n])(?=[\s"]*[=+\-@]\s*\S)/g, "$1'") : text;
const unguarded = text => text.replace(/(^|[;,\t\r\n])'(?=[\s"]*[=+\-@]\s*\S)/g, "$1");

// A typed number with a decimal point, or null. 2,8 is 2.8, but 1,234 could be either.
function plainNumber(text) {
  const plain = text.trim().replace("−", "-").replace(",", ".");
  const doubtful = /^[-+−]?[1-9]\d{0,2},\d{3}$/.test(text.trim());
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?$/i.test(plain) && !doubtful ? plain : null;
}

function saveSheet() {
  const {code, label, reader, reason, later, time} = sheet.head;
  work.change(() => Object.values(work.answers).forEach(answer => { answer.saved = true; }));
  const rows = sheet.codes.map(own => {
    const answer = work.answers[own] ?? {};
    const stamp = answer.time ? new Date(answer.time).toISOString() : "";
    return [own, answer.reason ? sheet.ungradable[0] : answer.label, work.name, answer.reason, answer.later && "yes", stamp];
  });
  const cells = [[code, label, reader, reason, later, time], ...rows].map(row => row.map(cell => guarded(cell || "")));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", Papa.unparse(cells, {quotes: true}), "\r\n"], {type: "text/csv"}));
  link.download = sheet.name;
  link.click();
}

// A sheet's reader and answers. Throws, with the cause, unless every row can be used.
function readSheet(text) {
  if (text.includes("\ufffd")) throw Error("It isn't a CSV file in UTF-8. Load the file as this page saved it");
  const {data, meta} = Papa.parse(text, {header: true, skipEmptyLines: "greedy", transformHeader: name => folded(unguarded(name))});
  const lacking = [sheet.head.code, sheet.head.label].find(name => !meta.fields.includes(folded(name)));
  if (lacking) throw Error(`It has no column “${lacking}”. Load a file that this page saved`);
  const answers = new Map(), names = new Map();
  data.forEach((row, number) => {
    const cell = role => unguarded(row[folded(sheet.head[role])] ?? "").trim();
    const code = sheet.codes.find(own => own.toLowerCase() === cell("code").toLowerCase()), where = `Row ${number + 2}`;
    if (!code) throw Error(`${where} has the code “${cell("code")}”, which is no case of this page. Load a sheet of these cases`);
    if (answers.has(code)) throw Error(`${where} repeats the case ${code}. Keep one row for each case`);
    const given = cell("label"), ungradable = labelOf(given) === null && sheet.ungradable.includes(folded(given));
    const label = !given || ungradable ? "" : labelOf(given);
    if (label === null) throw Error(`${where} has “${given}”, which isn't a label here. Mend it, or clear it`);
    const reason = ungradable ? cell("reason") || "No reason given" : "";
    const time = /^\d{4}-.*Z$/.test(cell("time")) ? Date.parse(cell("time")) : NaN;
    answers.set(code, {label, reason, later: Boolean(cell("later")), time});
    if (cell("reader")) names.set(folded(cell("reader")), cell("reader"));
  });
  if (names.size > 1) throw Error("It names more than one reader. Load your own sheet");
  return {name: [...names.values()][0], answers};
}

function labelOf(text) {
  const number = plainNumber(text);
  if (!sheet.choices.length) return number;
  const same = choice => folded(choice) === folded(text) || (number !== null && Number(choice) === Number(number));
  return sheet.choices.find(same) ?? null;
}

// Gives what to tell the reader.
function loadSheet(text) {
  const {name, answers} = readSheet(text);
  const aside = name && work.unclaimed ? ` The answers that were given here before are kept under the name “${UNNAMED}”.` : "";
  if (name) work.choose(name, false);
  let loaded = 0, kept = 0;
  work.change(() => answers.forEach((answer, code) => {
    const own = work.answers[code];
    if (own ? answer.time > own.time : answer.time || isGiven(answer)) {
      work.answers[code] = {...answer, time: answer.time || Date.now(), saved: true};
    }
    if (isGiven(answer)) sameAnswer(work.answers[code], answer) ? loaded++ : kept++;
  }));
  const newer = kept ? ` For ${counted(kept, "other case")}, this browser's answer stays, since the sheet's isn't newer.` : "";
  return `Loaded ${counted(loaded, "answer")}${name ? ` of ${name}` : ""}.${newer}${aside}`;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
