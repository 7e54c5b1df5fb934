// The map that maps.py packs: lines in metres on a canvas, under an SVG with the legend and labels.
// A station is a line of no length. A plotting library cannot hover over a million lines.
"use strict";

const MOST_BACKGROUND_LINES = 60000;
const HOVER_PIXELS = 9;

async function inflate(text) {
  const packed = atob(text);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function integers(text) {
  const bytes = await inflate(text);
  const values = new Int32Array(bytes.length / 4);
  for (let i = 0, n = values.length; i < n; i++) {
    const zigzag = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
    values[i] = (zigzag >>> 1) ^ -(zigzag & 1);
  }
  return values;
}

// Each point's coordinate, and each line's least and greatest.
async function axis(packed, offsets) {
  const [starts, steps] = await Promise.all(packed.map(integers));
  const at = new Int32Array(offsets.at(-1));
  const low = new Int32Array(starts.length);
  const high = new Int32Array(starts.length);
  for (let line = 0, start = 0, step = 0; line < starts.length; line++) {
    at[offsets[line]] = low[line] = high[line] = start += starts[line];
    for (let point = offsets[line] + 1; point < offsets[line + 1]; point++) {
      at[point] = at[point - 1] + steps[step++];
      low[line] = Math.min(low[line], at[point]);
      high[line] = Math.max(high[line], at[point]);
    }
  }
  return { at, low, high };
}

function svgElement(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// Takes a Path2D's calls and keeps them as SVG path data.
class SvgPen {
  data = "";
  moveTo(x, y) { this.data += `M${x.toFixed(1)} ${y.toFixed(1)}`; }
  lineTo(x, y) { this.data += `L${x.toFixed(1)} ${y.toFixed(1)}`; }
}

async function drawMap(figure, spec) {
  const [canvas, overlay, tip, choice] = ["canvas", "svg", ".tip", "select"].map((s) => figure.querySelector(s));
  const [sizes, tier, name] = await Promise.all([spec.sizes, spec.tier, spec.name].map(integers));
  const offsets = new Int32Array(sizes.length + 1);
  sizes.forEach((size, line) => (offsets[line + 1] = offsets[line] + size));
  const [x, y] = await Promise.all([axis(spec.x, offsets), axis(spec.y, offsets)]);
  const names = JSON.parse(new TextDecoder().decode(await inflate(spec.names)));
  let view, code, band, width, height, camera, painted, timer, visible;

  const across = (metres) => (metres - camera.x) * camera.scale + width / 2;
  const down = (metres) => (camera.y - metres) * camera.scale + height / 2;
  const place = (left, top) => [camera.x + (left - width / 2) / camera.scale, camera.y - (top - height / 2) / camera.scale];
  const touches = (line, [west, north], [east, south]) =>
    x.high[line] >= west && x.low[line] <= east && y.high[line] >= south && y.low[line] <= north;

  // The lines in sight, one pen for each colour and width. Lesser tiers of background wait for a closer look.
  function strokes(Pen) {
    const corners = [place(-20, -20), place(width + 20, height + 20)];
    const styles = new Map();
    const busiest = spec.bands.length - 1;
    const thickness = spec.dots ? 1 : Math.min(Math.max(Math.sqrt(camera.scale * 8), 0.5), 2);
    visible = [];
    for (let line = 0, background = 0, lastTier = 0; line < sizes.length; line++) {
      if (!touches(line, ...corners)) continue;
      if (!code[line]) {
        if (spec.dots || (tier[line] > lastTier && background > MOST_BACKGROUND_LINES / 2)) continue;
        lastTier = tier[line];
        background++;
      }
      visible.push(line);
      const key = code[line] && 100 * code[line] + band[line];
      if (!styles.has(key)) {
        const { colour, layer } = view.classes[code[line] - 1] ?? { colour: "#e2e5e9", layer: -1 };
        const busy = band[line] / busiest;
        const wide = spec.dots ? 7 + 20 * busy ** 2 : code[line] ? 0.8 + 3.2 * busy ** 2 : 0.8;
        styles.set(key, { pen: new Pen(), colour, layer, wide: wide * thickness });
      }
      const { pen } = styles.get(key);
      pen.moveTo(across(x.at[offsets[line]]) - 0.1, down(y.at[offsets[line]]));
      for (let point = offsets[line] + 1; point < offsets[line + 1]; point++) pen.lineTo(across(x.at[point]), down(y.at[point]));
    }
    return [...styles.values()].sort((a, b) => a.layer - b.layer);
  }

  function annotate() {
    const add = (...parts) => overlay.appendChild(svgElement(...parts));
    const halo = { stroke: "#fff", "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" };
    overlay.replaceChildren();
    const panel = add("rect", { fill: "#fff", opacity: 0.92, height: 36 + 18 * view.classes.length });
    add("text", { x: 10, y: 20, "font-weight": 600 }, view.legend);
    view.classes.forEach(({ colour, label }, row) => {
      add("rect", { x: 10, y: 32 + 18 * row, width: 18, height: 8, rx: 4, fill: colour });
      add("text", { x: 34, y: 40 + 18 * row }, label);
    });
    panel.setAttribute("width", overlay.getBBox().width + 12);
    const taken = [panel.getBBox()];
    for (const label of view.labels) {
      const text = add("text", { x: across(label.x), y: down(label.y) - (spec.dots ? 15 : 7), "text-anchor": "middle", ...halo }, label.text);
      const a = text.getBBox();
      if (taken.some((b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height)) text.remove();
      else taken.push(a);
    }
    const metres = Number((120 / camera.scale).toPrecision(1));
    add("path", { d: `M10 ${height - 16}v6h${metres * camera.scale}v-6`, fill: "none", stroke: "#1c2128" });
    add("text", { x: 15, y: height - 16, class: "scale", ...halo }, metres < 1000 ? `${metres} m` : `${metres / 1000} km`);
    add("text", { x: width - 8, y: height - 8, "text-anchor": "end", fill: "#57606a", ...halo }, spec.credit);
  }

  function paint() {
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = Object.assign(canvas.getContext("2d"), { lineCap: "round", lineJoin: "round" });
    context.scale(devicePixelRatio, devicePixelRatio);
    for (const { pen, colour, wide } of strokes(Path2D)) {
      Object.assign(context, { strokeStyle: colour, lineWidth: wide }).stroke(pen);
    }
    canvas.style.transform = "";
    painted = camera;
    annotate();
  }

  // While the hand moves, the last picture is shifted and stretched. It is painted again when the hand rests.
  function look(next) {
    camera = next;
    const shift = `${across(painted.x) - width / 2}px, ${down(painted.y) - height / 2}px`;
    canvas.style.transform = `translate(${shift}) scale(${camera.scale / painted.scale})`;
    tip.hidden = true;
    annotate();
    clearTimeout(timer);
    timer = setTimeout(paint, 100);
  }

  function home() {
    const [west, south, east, north] = spec.extent;
    const scale = 0.9 * Math.min(width / (east - west + 200), height / (north - south + 200));
    const spare = Math.max(width - (east - west) * scale - 160, 0); // given to the legend, on the left
    return { x: (west + east - Math.min(spare, 280) / scale) / 2, y: (south + north) / 2, scale };
  }

  function zoom(factor, left = width / 2, top = height / 2) {
    const [east, north] = place(left, top);
    const scale = Math.min(Math.max(camera.scale * factor, home().scale / 50), 5);
    look({ x: east - (left - width / 2) / scale, y: north + (top - height / 2) / scale, scale });
  }

  function pixelsFrom(line, left, top) {
    let least = Infinity;
    for (let point = offsets[line] + 1; point < offsets[line + 1]; point++) {
      const [ax, ay] = [across(x.at[point - 1]) - left, down(y.at[point - 1]) - top];
      const [dx, dy] = [across(x.at[point]) - left - ax, down(y.at[point]) - top - ay];
      const along = Math.min(Math.max(-(ax * dx + ay * dy) / (dx * dx + dy * dy || 1), 0), 1);
      least = Math.min(least, Math.hypot(ax + along * dx, ay + along * dy));
    }
    return least;
  }

  function hover(left, top) {
    const corners = [place(left - HOVER_PIXELS, top - HOVER_PIXELS), place(left + HOVER_PIXELS, top + HOVER_PIXELS)];
    const [[pixels, line] = [Infinity]] = visible
      .filter((near) => touches(near, ...corners))
      .map((near) => [pixelsFrom(near, left, top) + (code[near] ? 0 : 3), near])
      .sort((a, b) => a[0] - b[0]);
    tip.hidden = pixels > HOVER_PIXELS;
    if (tip.hidden) return;
    const facts = code[line]
      ? [`${view.legend}: ${view.classes[code[line] - 1].label}`, `At least ${spec.bands[band[line]]} ${spec.unit}`]
      : ["Too few travellers to show, or none"];
    tip.textContent = [names[name[line]] || "No name", ...facts].join("\n");
    tip.style.left = `${left < width / 2 ? left + 14 : left - 14 - tip.offsetWidth}px`;
    tip.style.top = `${Math.min(top + 14, height - tip.offsetHeight)}px`;
  }

  async function choose() {
    const chosen = spec.views[choice.selectedIndex];
    [code, band] = await Promise.all([chosen.code, chosen.band].map(integers));
    view = chosen;
    resize();
  }

  function resize() {
    ({ clientWidth: width, clientHeight: height } = canvas.parentElement);
    camera ??= home();
    paint();
  }

  const frame = canvas.parentElement;
  const pointer = (event) => [event.clientX - frame.getBoundingClientRect().x, event.clientY - frame.getBoundingClientRect().y];
  let held = null;
  frame.onpointerdown = (event) => {
    frame.setPointerCapture(event.pointerId);
    held = place(...pointer(event));
    hover(...pointer(event));
  };
  frame.onpointermove = (event) => {
    if (!held) return hover(...pointer(event));
    const [east, north] = place(...pointer(event));
    look({ ...camera, x: camera.x + held[0] - east, y: camera.y + held[1] - north });
  };
  frame.onlostpointercapture = () => (held = null);
  frame.onmouseleave = () => (tip.hidden = true);
  frame.ondblclick = (event) => zoom(2, ...pointer(event));
  frame.onwheel = (event) => {
    event.preventDefault();
    zoom(2 ** (-event.deltaY / (event.deltaMode ? 8 : 250)), ...pointer(event));
  };
  for (const button of figure.querySelectorAll("[data-zoom]")) {
    button.onclick = () => (Number(button.dataset.zoom) ? zoom(Number(button.dataset.zoom)) : look(home()));
  }
  choice.onchange = choose;
  overlay.style.font = "12px system-ui, sans-serif";
  await choose();
  addEventListener("resize", resize);

  return () => {
    const svg = svgElement("svg", { width, height, style: overlay.style.cssText });
    const lines = svgElement("g", { fill: "none", "stroke-linecap": "round", "stroke-linejoin": "round" });
    lines.append(...strokes(SvgPen).map(({ pen, colour, wide }) => svgElement("path", { d: pen.data, stroke: colour, "stroke-width": wide })));
    svg.append(svgElement("rect", { width, height, fill: "#fff" }), lines, ...overlay.cloneNode(true).children);
    return new XMLSerializer().serializeToString(svg);
  };
}
