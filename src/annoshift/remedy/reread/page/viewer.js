// The image: window and level on its own values, and zoom and pan through Panzoom.
//
// Panzoom moves an empty frame, and the image is drawn where that lies. A browser that scaled the image itself
// would skip pixels instead of averaging them.

const viewer = (() => {
  const screen = $("screen"), full = document.createElement("canvas");
  const panzoom = Panzoom($("frame"), {canvas: true, cursor: "grab", step: 0.5, pinchAndPan: true});
  const MOST_ZOOM = 16, NARROWEST = 1;
  let place = -1, shape, slice, values, level, width, inverted = false, stretched = false;
  let pixels, stale = false, asked = false, turn = 0;

  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const first = () => ({level: (shape.window[0] + shape.window[1]) / 2, width: Math.max(shape.window[1] - shape.window[0], NARROWEST)});
  const span = () => Math.max(shape.range[1] - shape.range[0], first().width);
  const ends = () => [Math.min(shape.range[0], shape.window[0]), Math.max(shape.range[1], shape.window[1])];
  const fitted = () => Math.min(screen.width / shape.width, screen.height / (shape.height * shape.aspect));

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
    $("readout").textContent = `${which}Zoom ${Math.round(100 * zoom)}% · Level ${Math.round(level)} · Window ${Math.round(width)}`;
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
  function setWindow(newLevel, newWidth) {
    [level, width] = [clamp(newLevel, ...ends()), clamp(newWidth, NARROWEST, 4 * span())];
    const own = first(), reach = level < own.level ? own.level - ends()[0] : ends()[1] - own.level;
    $("brightness").value = 100 * (own.level - level) / reach;
    $("contrast").value = 100 * Math.log(own.width / width) / Math.log(width < own.width ? own.width / NARROWEST : 4 * span() / own.width);
    $("brightness").ariaValueText = `Level ${Math.round(level)}`;
    $("contrast").ariaValueText = `Window ${Math.round(width)}`;
    $("invert").ariaPressed = inverted;
    redraw(true);
  }

  $("brightness").oninput = ({target}) => {
    const share = target.value / 100, own = first().level;
    setWindow(own + Math.abs(share) * (ends()[share > 0 ? 0 : 1] - own), width);
  };
  $("contrast").oninput = ({target}) => {
    const share = target.value / 100, own = first().width;
    setWindow(level, own * ((share > 0 ? NARROWEST : 4 * span()) / own) ** Math.abs(share));
  };

  // The image's own window; or, when stretched, one that leaves out just the slice's extreme values.
  function firstWindow() {
    $("stretch").ariaPressed = stretched;
    if (!stretched || !values) return setWindow(first().level, first().width);
    const step = Math.ceil(values.length / 50_000) | 1;
    const some = values.filter((_, at) => at % step === 0).sort(), skipped = Math.floor(some.length / 200);
    const [low, high] = [some[skipped], some.at(-1 - skipped)];
    setWindow((low + high) / 2, high - low);
  }

  function reset() {
    panzoom.reset({animate: false});
    firstWindow();
  }

  // The last slice stays up while the next is opened, but never another case's.
  async function open(wanted) {
    const own = ++turn, block = blockOf(place, $("slice").value = wanted);
    try {
      if (!block.values) await block.ready;
    } catch {
      if (own !== turn) return;
      $("missing").textContent = `This image is missing or damaged. The folder “${sheet.folder}” must lie beside this page, complete and unzipped.`;
      values = undefined;
      $("case").ariaBusy = true;
      return draw();
    }
    if (own !== turn) return;
    const size = sliceSize(shape), start = wanted % shape.perBlock * size, isNew = !values;
    [slice, values, stale] = [wanted, block.values.subarray(start, start + size), true];
    $("missing").textContent = "";
    $("slice").ariaValueText = `${slice + 1} of ${shape.slices}`;
    if (isNew && stretched) firstWindow();
    isNew ? draw() : redraw();
    $("case").ariaBusy = false;
    requestAnimationFrame(() => setTimeout(() => own === turn && readAhead(place, slice, () => own === turn)));
  }

  function scroll(by) {
    if (shape.slices > 1) open(clamp(Number($("slice").value) + by, 0, shape.slices - 1));
  }

  const actions = {
    "zoom-in": () => panzoom.zoomIn({animate: false}),
    "zoom-out": () => panzoom.zoomOut({animate: false}),
    "actual": () => panzoom.zoom(1 / fitted(), {animate: false}),
    "invert": () => { inverted = !inverted; setWindow(level, width); },
    "stretch": () => { stretched = !stretched; firstWindow(); },
    "reset": () => { inverted = stretched = false; reset(); },
    "brightness-down": () => setWindow(level + width / 20, width),
    "brightness-up": () => setWindow(level - width / 20, width),
    "contrast-down": () => setWindow(level, width * 1.15),
    "contrast-up": () => setWindow(level, width / 1.15),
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
      reset();
      open(middleSlice(shape));
    },
  };
})();
