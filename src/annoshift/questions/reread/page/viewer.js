// The image: window and level on its own values, and zoom and pan through Panzoom.
//
// Panzoom moves an empty frame, and the image is drawn where that lies. A browser that scaled the image itself
// would skip pixels instead of averaging them.
//
// An image's size and depth would tell its site, so zoom is counted from the fitted image, and level and window
// from the image's first window. Only on a page of CTs are they in units, which all its cases share.

const viewer = (() => {
  const screen = $("screen"), full = document.createElement("canvas");
  const panzoom = Panzoom($("frame"), {canvas: true, cursor: "grab", step: 0.5, pinchAndPan: true});
  const MOST_ZOOM = 16, NARROWEST = 1;
  let place = -1, shape, slice, values, level, width, inverted = false, stretched = false;
  let base, chosen = {shift: 0, ratio: 1};  // the reader's window against the one that a case opens in; it stays for the next
  let pixels, stale = false, asked = false, turn = 0;

  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const first = () => ({level: (shape.window[0] + shape.window[1]) / 2, width: Math.max(shape.window[1] - shape.window[0], NARROWEST)});
  const span = () => Math.max(shape.range[1] - shape.range[0], first().width);
  const ends = () => [Math.min(shape.range[0], shape.window[0]), Math.max(shape.range[1], shape.window[1])];
  const fitted = () => Math.min(screen.width / shape.width, screen.height / (shape.height * shape.aspect));

  const percent = value => `${(100 * value / first().width).toLocaleString("en", {maximumFractionDigits: value < first().width / 10 ? 2 : 0})}%`;
  const levelText = () => `Level ${sheet.water ? `${Math.round(level - sheet.water)} HU` : percent(level - shape.window[0])}`;
  const windowText = () => `Window ${sheet.water ? `${Math.round(width)} HU` : percent(width)}`;

  function paint() {
    const greys = new Uint8ClampedArray(256 ** shape.bytes), black = level - width / 2;
    for (let value = 0; value < greys.length; value++) greys[value] = (inverted ? black + width - value : value - black) * 255 / width;
    if (pixels?.width !== shape.width || pixels.height !== shape.height) {
      pixels = new ImageData(full.width = shape.width, full.height = shape.height);
    }
    const out = new Uint32Array(pixels.data.buffer), own = values;
    if (shape.channels === 1) {
      const colours = Uint32Array.from(greys, grey => 0xff000000 | grey * 0x10101);
      for (let at = 0; at < out.length; at++) out[at] = colours[own[at]];
    } else {
      for (let at = 0; at < out.length; at++) out[at] = 0xff000000 | greys[own[3 * at + 2]] << 16 | greys[own[3 * at + 1]] << 8 | greys[own[3 * at]];
    }
    full.getContext("2d").putImageData(pixels, 0, 0);
    stale = false;
  }

  function draw() {
    asked = false;
    const context = screen.getContext("2d");
    context.clearRect(0, 0, screen.width, screen.height);
    if (!values) return void ($("readout").textContent = "");
    if (stale) paint();
    const scale = panzoom.getScale(), {x, y} = panzoom.getPan(), zoom = fitted() * scale;
    const across = shape.width * zoom, down = shape.height * shape.aspect * zoom;
    const left = (screen.width - across) / 2 + x * scale * devicePixelRatio, top = (screen.height - down) / 2 + y * scale * devicePixelRatio;
    context.imageSmoothingEnabled = Math.abs(zoom - 1) > 1e-6 || shape.aspect !== 1;
    context.imageSmoothingQuality = zoom < 1 ? "medium" : "low";
    context.drawImage(full, Math.round(left), Math.round(top), across, down);
    const which = shape.slices > 1 ? `Slice ${slice + 1} of ${shape.slices} · ` : "";
    $("readout").textContent = `${which}Zoom ${Math.round(100 * scale)}% · ${levelText()} · ${windowText()}`;
    $("readout").classList.toggle("changed", scale > 1.01);
  }

  function redraw(repaint = false) {
    stale ||= repaint;
    if (!asked) requestAnimationFrame(() => asked && draw());
    asked = true;
  }

  function limitZoom() {
    if (shape) panzoom.setOptions({minScale: Math.min(1, 1 / fitted()), maxScale: Math.max(4, MOST_ZOOM / fitted())});
  }

  // Each slider runs from −100 to 100, with the image's own window at 0.
  function applyWindow(newLevel, newWidth) {
    [level, width] = [clamp(newLevel, ...ends()), clamp(newWidth, NARROWEST, 4 * span())];
    const own = first(), reach = level < own.level ? own.level - ends()[0] : ends()[1] - own.level;
    $("brightness").value = 100 * (own.level - level) / reach;
    $("contrast").value = 100 * Math.log(own.width / width) / Math.log(width < own.width ? own.width / NARROWEST : 4 * span() / own.width);
    $("brightness").ariaValueText = levelText();
    $("contrast").ariaValueText = windowText();
    $("invert").ariaPressed = inverted;
    if (sheet.water) $("preset").textContent = PRESETS[presetShown()]?.[0] ?? "CT window";
    redraw(true);
  }

  function setWindow(newLevel, newWidth) {
    applyWindow(newLevel, newWidth);
    chosen = {shift: (level - base.level) / base.width, ratio: width / base.width};
  }

  $("brightness").oninput = ({target}) => {
    const share = target.value / 100, own = first().level;
    setWindow(own + Math.abs(share) * (ends()[share > 0 ? 0 : 1] - own), width);
  };
  $("contrast").oninput = ({target}) => {
    const share = target.value / 100, own = first().width;
    setWindow(level, own * ((share > 0 ? NARROWEST : 4 * span()) / own) ** Math.abs(share));
  };

  // The window that leaves out just the slice's extreme values.
  function stretchedWindow() {
    const step = Math.ceil(values.length / 50_000) | 1;
    const some = values.filter((_, at) => at % step === 0).sort(), skipped = Math.floor(some.length / 200);
    const [low, high] = [some[skipped], some.at(-1 - skipped)];
    return {level: (low + high) / 2, width: Math.max(high - low, NARROWEST)};
  }

  function openWindow({shift, ratio} = {shift: 0, ratio: 1}) {
    $("stretch").ariaPressed = stretched;
    [base, chosen] = [stretched && values ? stretchedWindow() : first(), {shift, ratio}];
    applyWindow(base.level + shift * base.width, ratio * base.width);
  }

  // The view stays as it was for the last case, as far as leaves this image under the middle of the screen.
  function keepInView() {
    const {x, y} = panzoom.getPan(), half = fitted() / devicePixelRatio / 2;
    const [across, down] = [shape.width * half, shape.height * shape.aspect * half];
    panzoom.pan(clamp(x, -across, across), clamp(y, -down, down), {animate: false});
  }

  // The last slice stays up while the next is opened, but never another case's.
  async function open(wanted) {
    const own = ++turn, block = blockOf(place, $("slice").value = wanted);
    try {
      if (!block.values) await block.ready;
    } catch {
      if (own !== turn) return;
      $("missing").textContent = `This image is missing or damaged. The folder “${sheet.folder}” must lie beside this page, complete and unzipped. If it does, choose “Can't be graded”.`;
      values = undefined;
      $("case").ariaBusy = true;
      return draw();
    }
    if (own !== turn) return;
    const size = sliceSize(shape), start = wanted % shape.perBlock * size, isNew = !values;
    [slice, values, stale] = [wanted, block.values.subarray(start, start + size), true];
    $("missing").textContent = "";
    $("slice").ariaValueText = `${slice + 1} of ${shape.slices}`;
    if (isNew && stretched) openWindow(chosen);
    isNew ? draw() : redraw();
    if (isNew) attention.since = performance.now();
    $("case").ariaBusy = false;
    requestAnimationFrame(() => setTimeout(() => own === turn && readAhead(place, slice, () => own === turn)));
  }

  function scroll(by) {
    if (shape.slices > 1) open(clamp(Number($("slice").value) + by, 0, shape.slices - 1));
  }

  // Level and width, in HU.
  const PRESETS = [["Soft tissue", 40, 400], ["Lung", -600, 1500], ["Bone", 400, 1800], ["Brain", 40, 80], ["Liver", 60, 160]];
  const presetShown = () => PRESETS.findIndex(([, own, wide]) => Math.abs(own + sheet.water - level) + Math.abs(wide - width) < 1);

  function nextPreset() {
    const [, own, wide] = PRESETS[(presetShown() + 1) % PRESETS.length];
    stretched = false;
    openWindow();
    setWindow(own + sheet.water, wide);
  }

  const actions = {
    "zoom-in": () => panzoom.zoomIn({animate: false}),
    "zoom-out": () => panzoom.zoomOut({animate: false}),
    "actual": () => panzoom.zoom(1 / fitted(), {animate: false}),
    "invert": () => { inverted = !inverted; applyWindow(level, width); },
    "stretch": () => { stretched = !stretched; openWindow(); },
    "reset": () => { inverted = stretched = false; panzoom.reset({animate: false}); openWindow(); },
    "brightness-down": () => setWindow(level + width / 20, width),
    "brightness-up": () => setWindow(level - width / 20, width),
    "contrast-down": () => setWindow(level, width * 1.15),
    "contrast-up": () => setWindow(level, width / 1.15),
    ...sheet.water && {"preset": nextPreset},
    "slice-down": () => scroll(-1),
    "slice-up": () => scroll(1),
  };
  for (const [id, act] of Object.entries(actions)) $(id).onclick = act;
  $("slice").oninput = ({target}) => open(Number(target.value));
  $("frame").addEventListener("panzoomchange", () => redraw());

  let wheeled = 0;  // a touchpad sends many small steps
  $("viewer").addEventListener("wheel", event => {
    event.preventDefault();
    const steps = clamp(event.deltaY / (event.deltaMode ? 1 : 50), -1, 1);
    if (shape.slices === 1 || event.ctrlKey) return void panzoom.zoomToPoint(panzoom.getScale() * 1.2 ** -steps, event);
    wheeled += steps;
    if (Math.abs(wheeled) >= 1) scroll(Math.trunc(wheeled));
    wheeled %= 1;
  }, {passive: false});

  // As at a workstation: to the right widens the window, and down darkens.
  $("viewer").oncontextmenu = event => event.preventDefault();
  $("case").addEventListener("pointerdown", start => {
    if (!$("viewer").contains(start.target) || !(start.button === 2 || start.shiftKey)) return;
    start.stopPropagation();
    const [fromLevel, fromWidth] = [level, width];
    $("viewer").setPointerCapture(start.pointerId);
    $("viewer").onpointermove = event => setWindow(
      fromLevel + fromWidth * (event.clientY - start.clientY) / 400,
      fromWidth * 2 ** ((event.clientX - start.clientX) / 150),
    );
  }, {capture: true});
  $("viewer").onlostpointercapture = () => { $("viewer").onpointermove = null; };

  function resize() {
    screen.width = Math.round($("viewer").clientWidth * devicePixelRatio);
    screen.height = Math.round($("viewer").clientHeight * devicePixelRatio);
    limitZoom();
    draw();
  }
  new ResizeObserver(resize).observe($("viewer"));

  return {
    scroll,
    pan: (x, y) => panzoom.pan(-60 * x / panzoom.getScale(), -60 * y / panzoom.getScale(), {relative: true, animate: false}),
    show(wanted) {
      if (wanted === place && values) return;
      [place, shape, values] = [wanted, sheet.shapes[wanted], undefined];
      $("case").ariaBusy = true;
      $("missing").textContent = "";
      $("slices").hidden = shape.slices === 1;
      $("slice").max = shape.slices - 1;
      resize();
      keepInView();
      openWindow(chosen);
      open(middleSlice(shape));
    },
  };
})();
