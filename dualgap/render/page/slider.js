// Redraws a path at one C, from the frames that frames.py wrote. It proves nothing.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("frames").textContent);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;
const held = Object.fromEntries(
  Object.entries(data.numbers).map(([name, text]) => [name, new Float64Array(bytes(text))]),
);
held.grid = new (data.view === "plane" ? Float32Array : Float64Array)(bytes(data.grid));
const [low, high] = data.range;
const decades = Math.log10(high) - Math.log10(low);
const ROLES = ["non_sv", "free", "bounded"];
const BOX = { left: 60, top: 8, width: 390, height: 346 }; // as in slider.html
const tableRows = Array.from(document.querySelectorAll("#solution .sortable tbody tr")); // before any sorting
const firstLive = Number(byId("explorer").dataset.firstLiveColumn);
let current, waiting;

const shown = (value, digits = 6) => String(Number(value.toPrecision(digits)));
const small = (value) => (value ? value.toExponential(1) : "0");
const span = (values) => [Math.min(...values), Math.max(...values)];

// The solution

const isUnproved = (C) => data.unproved.some(([start, end]) => start <= C && C <= end) && !held.C.includes(C);

function solutionAt(C) {
  const k = Math.max(0, held.C.findLastIndex((knot) => knot <= C));
  const next = Math.min(k + 1, held.C.length - 1);
  const [start, end] = [held.C[k], held.C[next]];
  const t = end > start ? (C - start) / (end - start) : 0;
  const between = (values, share = t) => {
    const size = values.length / held.C.length;
    return Array.from({ length: size }, (_, n) => (1 - share) * values[k * size + n] + share * values[next * size + n]);
  };
  const [, loss, balance] = between(held.totals);
  const [squares] = between(held.totals, (t * (C + start)) / (end + start)); // ‖w‖² is linear in C²
  const scores = between(held.scores);
  const samples = between(held.beta).map((beta, n) => sampleAt(C, n, beta, scores[n]));
  const counts = held.counts.length
    ? between(held.counts)
    : ROLES.map((role) => samples.filter((sample) => sample.role === role).length);
  return { C, squares, loss, balance, samples, counts, grid: between(held.grid), b: between(held.intercepts) };
}

function sampleAt(C, n, beta, f) {
  const [y, below, above] = [held.y[n], held.below[n], held.above[n]];
  const [least, greatest] = [C * held.least[n], C * held.greatest[n]];
  const [under, over] = [Math.max(0, below - f), Math.max(0, f - above)];
  const bound = beta > 0 ? greatest : least;
  const clear = beta > 0 ? f - below : beta < 0 ? above - f : 0;
  const multiplier = data.isRegression ? beta : y * beta;
  return {
    n,
    f,
    multiplier,
    role: beta === 0 ? "non_sv" : beta / bound >= 1 - 1e-12 ? "bounded" : "free",
    side: data.isRegression || y > 0 ? "plus" : "minus",
    measure: data.isRegression ? y - f : y * f,
    share: multiplier / ((greatest - least) / (data.isRegression ? data.slopes[0] + data.slopes[1] : 1)),
    slack: under + over,
    slackness: Math.max(Math.abs(greatest - beta) * under, Math.abs(beta - least) * over, Math.abs(beta) * clear),
    outside: Math.max(0, beta - greatest, least - beta),
  };
}

// The pictures

function padded(values) {
  const [least, most] = span(values);
  const padding = 0.08 * (most - least) || 0.5 * Math.max(1, Math.abs(least));
  return [least - padding, most + padding];
}

function ticks([least, most]) {
  const power = 10 ** Math.floor(Math.log10((most - least) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => most - least <= 6 * factor * power);
  const values = Array.from({ length: 7 }, (_, k) => (Math.ceil(least / step) + k) * step);
  return values.filter((value) => value <= most);
}

// `shapes` holds lists of polylines by class, and `place` gives a sample's coordinates.
function plot(svg, across, up, shapes, samples, place) {
  const x = (value) => ((value - across[0]) / (across[1] - across[0])) * BOX.width;
  const y = (value) => ((up[1] - value) / (up[1] - up[0])) * BOX.height;
  const pixels = (point) => `${x(point[0]).toFixed(1)} ${y(point[1]).toFixed(1)}`;
  for (const name of ["region", "margin", "boundary"]) {
    const lines = (shapes[name] ?? []).map((line) => `M${line.map(pixels).join("L")}`);
    svg.querySelector(`.${name}`).setAttribute("d", lines.join(""));
  }
  const r = samples.length > 300 ? 2 : 4;
  const marks = {
    non_sv: `m${-0.6 * r} 0a${0.6 * r} ${0.6 * r} 0 1 0 0 -0.01z`,
    free: `m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z`,
    bounded: `m0 ${-1.2 * r}l${1.1 * r} ${2 * r}h${-2.2 * r}z`,
  };
  for (const role of ROLES) {
    for (const side of ["plus", "minus"]) {
      const own = samples.filter((sample) => sample.role === role && sample.side === side);
      const outline = own.map((sample) => `M${pixels(place(sample))}${marks[role]}`).join("");
      svg.querySelector(`.${role}.${side}`).setAttribute("d", outline);
    }
  }
  const label = (value, left, top, anchor) => {
    const text = document.createElementNS(svg.namespaceURI, "text");
    for (const [name, setting] of Object.entries({ x: left, y: top, class: anchor })) text.setAttribute(name, setting);
    const isPlain = !value || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e5);
    text.textContent = isPlain ? shown(value, 12) : Number(shown(value, 12)).toExponential();
    return text;
  };
  svg.querySelector(".ticks").replaceChildren(
    ...ticks(across).map((value) => label(value, BOX.left + x(value), BOX.top + BOX.height + 17, "")),
    ...ticks(up).map((value) => label(value, BOX.left - 5, BOX.top + y(value) + 4, "end")),
  );
}

const along = ([start, end, count], k) => start + ((end - start) * k) / (count - 1);

// Marching squares: the part of each cell that is above the level, and the pieces of its edge.
function contour(grid, level) {
  const [across, up] = data.axes;
  const [areas, lines] = [[], []];
  for (let j = 0; j + 1 < up[2]; j++) {
    for (let i = 0; i + 1 < across[2]; i++) {
      const corners = [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]];
      const heights = corners.map(([column, row]) => grid[row * across[2] + column] - level - 1e-7); // not rounding
      const outline = [];
      corners.forEach(([column, row], c) => {
        const [here, there, [toColumn, toRow]] = [heights[c], heights[(c + 1) % 4], corners[(c + 1) % 4]];
        const point = (t) => [along(across, column + t * (toColumn - column)), along(up, row + t * (toRow - row))];
        if (here > 0) outline.push({ point: point(0) });
        if (here > 0 !== there > 0) outline.push({ point: point(here / (here - there)), isExit: here > 0 });
      });
      if (outline.length) areas.push(outline.map(({ point }) => point));
      outline.forEach(({ point, isExit }, k) => isExit && lines.push([point, outline[(k + 1) % outline.length].point]));
    }
  }
  return { areas, lines };
}

function tube(middle) {
  const walls = [-1, 1].map((side) => middle.map(([x, f]) => [x, f + side * data.epsilon]));
  return { boundary: [middle], margin: data.epsilon ? walls : [], region: [[...walls[0], ...walls[1].toReversed()]] };
}

const VIEWS = {
  plane({ grid, samples }) {
    const { areas, lines } = contour(grid, 0);
    const shapes = { region: areas, boundary: lines, margin: data.levels.flatMap((level) => contour(grid, level).lines) };
    return [...data.axes, shapes, samples, ({ n }) => [held.places[n], held.places[samples.length + n]]];
  },
  curve({ grid, samples }) {
    const middle = grid.map((f, k) => [along(data.axes[0], k), f]);
    return [data.axes[0], padded(held.y), tube(middle), samples, ({ n }) => [held.places[n], held.y[n]]];
  },
  side({ samples }) {
    const height = (sample) => (data.isRegression ? sample.measure : sample.f);
    const across = padded(held.places);
    const up = padded([...samples.map(height), ...data.levels, data.epsilon, -data.epsilon]);
    const flat = (level) => across.map((x) => [x, level]);
    const shapes = data.isRegression
      ? tube(flat(0))
      : { boundary: [flat(0)], margin: data.levels.map(flat), region: [[...flat(0), ...flat(up[1]).reverse()]] };
    return [across, up, shapes, samples, (sample) => [held.places[sample.n], height(sample)]];
  },
};

function staircase({ samples }) {
  const [fall, rise] = data.slopes;
  const corners = data.isRegression
    ? [[-data.epsilon, -rise], [-data.epsilon, 0], [data.epsilon, 0], [data.epsilon, fall]]
    : [[1, 1], [1, 0]];
  const across = padded([...samples.map(({ measure }) => measure), ...corners.map(([x]) => x)]);
  const line = [[across[0], corners[0][1]], ...corners, [across[1], corners.at(-1)[1]]];
  return [across, padded(corners.map(([, y]) => y)), { boundary: [line] }, samples, (s) => [s.measure, s.share]];
}

// The tables

function writeSummary({ C, squares, loss, balance, samples, counts, b: [least, most] }) {
  byId("objective").textContent = shown(squares / 2 + C * loss, 9);
  byId("norm").textContent = shown(Math.sqrt(squares));
  const isUnique = most - least <= 1e-9 * Math.max(Math.abs(least), Math.abs(most), ...held.y.map(Math.abs));
  const remark = !data.isFreeB ? "fixed" : isUnique ? "unique" : `the middle of ${shown(least)} to ${shown(most)}`;
  byId("intercept").textContent = `${shown(least / 2 + most / 2)} (${remark})`;
  ROLES.forEach((role, k) => {
    const { cells } = byId("roles").tBodies[0].rows[k];
    const own = samples.filter((sample) => sample.role === role);
    const ends = span(own.map(({ measure }) => (data.isRegression ? Math.abs(measure) : measure)));
    cells[1].textContent = counts[k];
    cells[4].textContent = own.length ? [...new Set(ends.map((end) => shown(end, 4)))].join(" to ") : "";
  });
  const worst = (name) => {
    const sample = samples.reduce((one, other) => (other[name] > one[name] ? other : one));
    return [small(sample[name]), sample[name] ? data.samples[sample.n] : ""];
  };
  const residuals = [worst("slackness"), worst("outside"), [small(Math.abs(balance)), ""]];
  Array.from(byId("kkt").tBodies[0].rows, ({ cells }, k) => {
    [cells[1].textContent, cells[2].textContent] = residuals[k];
  });
}

function writeSamples({ samples }) {
  for (const { n, role, multiplier, f, measure, slack, slackness } of samples) {
    const texts = [role.replace("non_sv", "non-SV"), ...[multiplier, f, measure, slack].map((x) => shown(x)), small(slackness)];
    texts.forEach((text, k) => {
      const cell = tableRows[n].cells[firstLive + k];
      cell.textContent = text;
      delete cell.dataset.value;
    });
  }
  // The rows keep their order, so it is no longer that of a column that has changed.
  const headings = Array.from(document.querySelectorAll("#solution .sortable th"));
  for (const heading of headings.slice(firstLive, firstLive + 6)) heading.removeAttribute("aria-sort");
}

// The controls

function show(wanted) {
  clearTimeout(waiting);
  current = Math.min(Math.max(wanted, low), high);
  const isProved = !isUnproved(current);
  if (isProved && !data.hasEveryKnot) {
    const distance = (C) => Math.abs(Math.log(C / current));
    current = held.C.reduce((one, other) => (distance(other) < distance(one) ? other : one));
  }
  byId("typed").value = shown(current, 9);
  byId("slider").value = Math.round((data.steps * (Math.log10(current) - Math.log10(low))) / decades);
  byId("slider").setAttribute("aria-valuetext", `C = ${shown(current, 4)}`);
  byId("standing").textContent = isProved ? "" : "Nothing is proved at this C, so nothing is drawn.";
  byId("solution").hidden = !isProved;
  if (!isProved) return;
  const solution = solutionAt(current);
  plot(byId("fit"), ...VIEWS[data.view](solution));
  plot(byId("stairs"), ...staircase(solution));
  writeSummary(solution);
  // A long table is slow to lay out, so it waits until the slider rests.
  if (tableRows.length <= 200) writeSamples(solution);
  else waiting = setTimeout(writeSamples, 150, solution);
}

const atStep = (step) => (step === data.steps ? high : step ? 10 ** (Math.log10(low) + (decades * step) / data.steps) : low);
byId("slider").addEventListener("input", ({ target }) => show(atStep(target.valueAsNumber)));
byId("typed").addEventListener("change", ({ target }) => show(target.value ? target.valueAsNumber : current));
byId("previous")?.addEventListener("click", () => show(held.breakpoints.findLast((C) => C < current) ?? current));
byId("next")?.addEventListener("click", () => show(held.breakpoints.find((C) => C > current) ?? current));
byId("explorer").hidden = false;
const centre = atStep(data.steps / 2);
show(isUnproved(centre) ? held.C[0] : centre);
