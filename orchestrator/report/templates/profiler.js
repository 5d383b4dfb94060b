(() => {
  const model = swarmfit_model, root = document.getElementById("profile");
  const {inputs, cells, sliders, start, ties, derivations, outputs} = JSON.parse(root.dataset.settings);
  const WIDTH = 150, HEIGHT = 104, POINTS = 32, MOST_LEVELS = 60, PRINTED_COLUMNS = 4;
  let now = start, recentlySet = [], bands = [];

  const clip = (value, low, high) => Math.min(Math.max(value, low), high);
  const magnitude = value => value ? Math.floor(Math.log10(Math.abs(value))) : 0;
  const isLog = input => input.logOffset !== null;

  // As format_in_range does: `digits` significant figures, or more if it takes more to show `span` to 3.
  function format(value, span, digits) {
    if (span > 0 && span < Math.abs(value)) digits = Math.max(digits, 3 + magnitude(value) - magnitude(span));
    const isPlain = magnitude(value) >= -4 && magnitude(value) < Math.max(9, digits + 3);
    const maximumSignificantDigits = Math.min(16, Math.max(digits, isPlain ? magnitude(value) + 1 : 1));
    return value.toLocaleString("en", {notation: isPlain ? "standard" : "scientific", maximumSignificantDigits});
  }

  function round(value, input) {
    if (isLog(input) && input.decimals) return Number(value.toPrecision(3));
    return Number(value.toFixed(clip(input.decimals, 0, 100)));
  }

  function toShare(value, input) {
    const scale = isLog(input) ? x => Math.log(Math.max(x + input.logOffset, 1e-300)) : x => x;
    return (scale(value) - scale(input.low)) / (scale(input.high) - scale(input.low));
  }

  function fromShare(share, {low, high, logOffset}) {
    if (logOffset === null) return low + (high - low) * share;
    return (low + logOffset) * ((high + logOffset) / (low + logOffset)) ** share - logOffset;
  }

  // One row of the exported model's inputs.
  function toRow(settings) {
    return cells.map(({factor, presence, wave}) => {
      const value = settings[factor], {levels, cycle} = inputs[factor];
      if (presence !== null && settings[presence] === 0) return null;
      if (wave === "weekend") return Number(value % 7 >= 5);
      if (wave) return Math[wave.split(" ")[1]](2 * Math.PI * (value + cycle.origin / cycle.unit) / cycle.length);
      return levels.length ? levels[value] : value;
    });
  }

  function add(parent, tag, attributes = {}, text = "") {
    const isDrawn = tag === "svg" || parent instanceof SVGElement;
    const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return parent.appendChild(element);
  }

  // In a sum that the rows keep, other inputs give way: first those never set, then the earliest set.
  function balance(settings, j, {weights, total}) {
    const tied = [...weights.keys()].filter(i => weights[i] && i !== j);
    const neverSet = tied.filter(i => !recentlySet.includes(i));
    for (const group of [neverSet, ...recentlySet.filter(i => tied.includes(i)).map(i => [i])]) {
      const gap = weights.reduce((left, weight, i) => left - weight * settings[i], total);
      const rooms = group.map(i => inputs[i][gap * weights[i] > 0 ? "high" : "low"] - settings[i]);
      const reach = group.reduce((sum, i, n) => sum + weights[i] * rooms[n], 0);
      group.forEach((i, n) => settings[i] += reach ? rooms[n] * clip(gap / reach, 0, 1) : 0);
    }
  }

  function derive(settings, {target, source, keys, values, sources, exponents, coefficient}) {
    if (!keys) {
      settings[target] = sources.reduce((product, i, n) => product * settings[i] ** exponents[n], coefficient);
      return;
    }
    const value = clip(settings[source], keys[0], keys.at(-1)), next = Math.max(1, keys.findIndex(key => key >= value));
    const share = (value - keys[next - 1]) / (keys[next] - keys[next - 1]);
    settings[target] = (1 - share) * values[next - 1] + share * values[next];
  }

  function withValue(j, value) {
    const settings = now.with(j, value);
    ties.filter(tie => tie.weights[j]).forEach(tie => balance(settings, j, tie));
    derivations.forEach(derivation => derive(settings, derivation));
    return settings;
  }

  function answer(settings) {
    const row = toRow(settings), [low, high] = model.interval(row);
    return {y: model.predict(row), low, high};
  }

  function curve(j) {
    const input = inputs[j], count = input.levels.length ? Math.min(input.high, MOST_LEVELS) : POINTS;
    const values = Array.from({length: count + 1}, (_, n) => fromShare(n / count, input));
    return values.map(value => input.levels.length ? Math.round(value) : value).map(x => ({x, ...answer(withValue(j, x))}));
  }

  function draw(svg, input, points, {column}, up, value, predicted) {
    const margin = input.levels.length ? 14 : 2;
    const across = x => margin + (WIDTH - 2 * margin) * toShare(x, input);
    const at = (point, key) => `${across(point.x).toFixed(1)},${up(point[key][column]).toFixed(1)}`;
    const bounded = points.filter(point => Number.isFinite(point.low[column]));
    svg.replaceChildren();
    if (input.levels.length) {
      add(svg, "path", {class: "bars", d: bounded.map(point => `M${at(point, "low")}L${at(point, "high")}`).join("")});
      add(svg, "path", {class: "dots", d: points.map(point => `M${at(point, "y")}h0`).join("")});
    } else {
      const outline = [...bounded.map(point => at(point, "low")), ...bounded.map(point => at(point, "high")).reverse()];
      add(svg, "polygon", {class: "band", points: outline.join(" ")});
      add(svg, "polyline", {class: "curve", points: points.map(point => at(point, "y")).join(" ")});
    }
    add(svg, "path", {class: "guide", d: `M${across(value)},0V${HEIGHT}M0,${up(predicted)}H${WIDTH}`});
  }

  function setInput(j, value) {
    if (Number.isFinite(value)) {
      now = withValue(j, value);
      recentlySet = [...recentlySet.filter(i => i !== j), j];
    }
    update();
  }

  // Returns a function that shows the input's current value.
  function addControls(grid, j) {
    const input = inputs[j], {low, high, levels} = input, cell = add(grid, "div", {class: "foot"}), named = {"aria-label": input.name};
    const ends = add(cell, "div", {class: "ends"});
    for (const end of [low, high]) add(ends, "small", {}, levels.length ? input.spellings[end] : format(end, high - low, 3));
    const range = isLog(input) ? {min: 0, max: 1, step: 0.01} : {min: low, max: high, step: input.decimals ? "any" : 1};
    const slider = add(cell, "input", {type: "range", ...range, ...named});
    const field = add(cell, levels.length ? "select" : "input", levels.length ? named : {type: "number", ...named});
    add(cell, "bdi", {title: input.name}, input.name);
    input.spellings.forEach((spelling, value) => add(field, "option", {value}, spelling));
    slider.addEventListener("input", () => setInput(j, round(isLog(input) ? fromShare(slider.valueAsNumber, input) : slider.valueAsNumber, input)));
    field.addEventListener("change", () => setInput(j, parseFloat(field.value)));
    return () => {
      const step = 10 ** (magnitude(isLog(input) ? now[j] || high : (high - low) / 2) - 1);
      if (!levels.length) field.step = input.decimals ? step.toPrecision(1) : Math.max(1, step);
      field.value = Number(now[j].toPrecision(clip(magnitude(now[j]) - magnitude(high - low) + 7, 7, 16)));
      slider.value = isLog(input) ? toShare(now[j], input) : now[j];
    };
  }

  // A band is a grid of all outputs against some inputs. A screen scrolls along one; a page needs several.
  function addBand(columns) {
    const grid = add(root, "div", {class: "band-grid", style: `--inputs: ${columns.length}`});
    const rows = outputs.map(output => {
      const heading = add(grid, "div", {class: "output"}), words = add(heading, "div");
      add(words, "bdi", {title: output.name}, output.name);
      const value = add(words, "output"), bounds = add(words, "small"), scale = add(heading, "div", {class: "scale"});
      const charts = columns.map(j => add(grid, "svg", {viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": `${output.name} against ${inputs[j].name}`}));
      return {output, value, bounds, top: add(scale, "small"), bottom: add(scale, "small"), charts};
    });
    const corner = add(grid, "div", {class: "foot corner"});
    const classes = add(corner, "p", {class: "likeliest"}), warning = add(corner, "p", {class: "warn", role: "status"});
    return {columns, rows, classes, warning, controls: columns.map(j => addControls(grid, j))};
  }

  function build(columnCount) {
    root.replaceChildren();
    const length = Math.ceil(sliders.length / columnCount) || 1;
    bands = Array.from({length}, (_, n) => addBand(sliders.slice(n * columnCount, (n + 1) * columnCount)));
    update();
  }

  function update() {
    const here = answer(now), curves = new Map(sliders.map(j => [j, curve(j)])), points = [...curves.values()].flat();
    for (const {columns, rows, classes, warning, controls} of bands) {
      for (const {output, value, bounds, top, bottom, charts} of rows) {
        const k = output.column, seen = [...output.ends, ...points.map(point => point.y[k])];
        const low = Math.min(...seen), high = Math.max(...seen), unit = output.log ? Math.log : y => y;
        const up = y => clip(HEIGHT * (0.95 - 0.9 * (unit(y) - unit(low)) / (unit(high) - unit(low) || 1)), -HEIGHT, 2 * HEIGHT);
        const hasBounds = Number.isFinite(here.low[k]), span = Math.min(high - low, hasBounds ? 10 * (here.high[k] - here.low[k]) : Infinity);
        value.textContent = format(here.y[k], span, 5);
        bounds.textContent = hasBounds ? `${format(here.low[k], span, 4)} to ${format(here.high[k], span, 4)}` : "";
        [top.textContent, bottom.textContent] = [high, low].map(end => format(end, 10 * (high - low), 3));
        columns.forEach((j, n) => draw(charts[n], inputs[j], curves.get(j), output, up, now[j], here.y[k]));
      }
      classes.textContent = Object.entries(model.classify(toRow(now))).map(([name, label]) => `Likeliest ${name}: ${label}`).join("\n");
      warning.textContent = model.unlike(toRow(now)) ? "These settings are unlike the training rows." : "";
      controls.forEach(show => show());
    }
  }

  derivations.forEach(derivation => derive(now, derivation));
  const layOut = isPrint => build(isPrint ? PRINTED_COLUMNS : Math.max(1, sliders.length));
  matchMedia("print").addEventListener("change", event => layOut(event.matches));
  addEventListener("beforeprint", () => layOut(true));
  addEventListener("afterprint", () => layOut(false));
  layOut(matchMedia("print").matches);
})();
