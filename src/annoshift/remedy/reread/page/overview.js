// Every case with its answer, to go to any of them.

function stateOf(answer) {
  return answer?.later ? "later" : answer?.reason ? "ungradable" : answer?.label ? "graded" : "blank";
}

// Such as "12 graded, 1 for later".
function tally() {
  const states = sheet.codes.map(code => stateOf(work.answers[code]));
  const words = {graded: "graded", ungradable: "can't be graded", later: "for later", blank: "to do"};
  const numbers = Object.keys(words).map(state => [states.filter(own => own === state).length, state]);
  return numbers.filter(([number, state]) => number || state === "graded").map(([number, state]) => `${number} ${words[state]}`).join(", ");
}

function showOverview(current, goTo) {
  const tiles = sheet.codes.map((code, place) => {
    const answer = work.answers[code], tile = document.createElement("button"), state = stateOf(answer);
    tile.className = state;
    tile.textContent = `${place + 1}\n${{graded: answer?.label, ungradable: "can't grade", later: "later", blank: "to do"}[state]}`;
    tile.tabIndex = place === current ? 0 : -1;
    if (place === current) tile.ariaCurrent = true;
    tile.onclick = () => { $("cases").close(); goTo(place); };
    return tile;
  });
  $("tally").textContent = `${tally()}.`;
  $("grid").replaceChildren(...tiles);
  $("grid").onkeydown = event => {
    const across = getComputedStyle($("grid")).gridTemplateColumns.split(" ").length, from = tiles.indexOf(event.target);
    const to = {ArrowLeft: from - 1, ArrowRight: from + 1, ArrowUp: from - across, ArrowDown: from + across, Home: 0, End: tiles.length - 1}[event.key];
    if (!tiles[to]) return;
    event.preventDefault();
    [event.target.tabIndex, tiles[to].tabIndex] = [-1, 0];
    tiles[to].focus();
  };
  $("cases").showModal();
  tiles[current].focus();
}
