// The images' values, as pixels.py packed them: in the page itself, or in style sheets in a folder beside it.

const MOST_HELD = 200e6;  // bytes of values; the blocks that were used longest ago make room
const blocks = new Map();  // by name

async function packedText(name) {
  if ($(name)) return $(name).textContent;
  const link = Object.assign(document.createElement("link"), {rel: "stylesheet", href: `${encodeURIComponent(sheet.folder)}/${name}.css`});
  await new Promise(done => { link.onload = link.onerror = done; document.head.append(link); });
  $("packed").className = name;
  const quoted = getComputedStyle($("packed"), "::before").content;
  link.remove();
  return quoted.slice(1, -1);  // if it is missing or damaged, it won't inflate
}

async function unpacked(text, {bytes, channels}) {
  const binary = atob(text), packed = new Uint8Array(binary.length);
  for (let at = 0; at < packed.length; at++) packed[at] = binary.charCodeAt(at);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer()), size = planes.length / bytes;
  const values = new (bytes === 2 ? Uint16Array : Uint8Array)(size);
  for (let at = 0; at < size; at++) {
    const step = bytes === 2 ? planes[at] | planes[size + at] << 8 : planes[at];
    values[at] = (at < channels ? 0 : values[at - channels]) + (step >> 1 ^ -(step & 1));
  }
  return values;
}

const sliceSize = shape => shape.width * shape.height * shape.channels;
const middleSlice = shape => shape.slices >> 1;

// {ready, values}: `values` is set once the promise `ready` is kept.
function blockOf(place, slice) {
  const shape = sheet.shapes[place], name = `${sheet.codes[place]}-${Math.floor(slice / shape.perBlock)}`;
  const block = blocks.get(name) ?? {bytes: sliceSize(shape) * shape.bytes * Math.min(shape.perBlock, shape.slices)};
  block.ready ??= packedText(name).then(text => unpacked(text, shape)).then(
    values => { block.values = values; },
    error => { blocks.delete(name); throw error; },
  );
  blocks.delete(name);
  blocks.set(name, block);
  let held = [...blocks.values()].reduce((sum, own) => sum + own.bytes, 0);
  for (const [oldest, own] of blocks) {
    if (held <= MOST_HELD || blocks.size <= 3) break;
    blocks.delete(oldest);
    held -= own.bytes;
  }
  return block;
}

// Open what the reader is likely to want next: the slices on either side, and the cases that follow.
async function readAhead(place, slice, stillWanted) {
  const {slices, perBlock} = sheet.shapes[place];
  const near = [slice + perBlock, slice - perBlock].map(own => [place, Math.min(Math.max(own, 0), slices - 1)]);
  const later = [place + 1, place + 2].filter(own => own < sheet.codes.length).map(own => [own, middleSlice(sheet.shapes[own])]);
  for (const wanted of [...near, ...later]) {
    if (stillWanted()) await blockOf(...wanted).ready.catch(() => {});  // the reader is told on getting there
  }
}
