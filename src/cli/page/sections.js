const data = JSON.parse(document.getElementById("data").textContent);
const run = data.optimize?.models[0] ?? data.compare;
const names = data.compare ? ["A", "B"] : ["before", "after"];
// One side for `inspect`, else two. A side has no inspection if its file was not written.
const sides = data.inspect
  ? [{ summary: data.inspect, model: data.inspect, label: "", colour: "var(--after)" }]
  : [run.before ?? run.a, run.after ?? run.b].map((summary, i) =>
      ({ summary, model: [data.before, data.after][i], label: names[i], colour: `var(--${i ? "after" : "before"})` }));
const inspected = sides.filter((side) => side.model);
const lastModel = inspected.at(-1)?.model;

const section = (title, note, content, wide) =>
  html("section", { class: wide ? "wide" : "" }, html("h2", {}, title), note && html("p", {}, note), content);
const fileName = (path) => path.split("/").at(-1);

function timingText({ before, after, within_noise: isNoise, engine }) {
  const time = (seconds) => `${(1000 * seconds).toPrecision(3)} ms`;
  const ratio = before.seconds / after.seconds;
  const change = isNoise ? "the same within the noise" : ratio > 1 ? `${ratio.toFixed(2)} times as fast` : `${(1 / ratio).toFixed(2)} times as long`;
  return `In ${engine}, a run took ${time(before.seconds)} and now takes ${time(after.seconds)}: ${change}.`;
}

function header() {
  const paths = data.compare ? [run.a.input, run.b.input] : [(run ?? data.inspect).input, run?.output].filter(Boolean);
  document.title = paths.map(fileName).join(data.compare ? " against " : " \u2192 ");
  const verdict = run?.verification;
  const words = { verified: data.compare ? "They agree" : "Verified", differs: "They differ", unverified: "Unverified", skipped: "Not verified" };
  const detail = verdict?.reason ?? (verdict &&
    `largest error ${errorText(verdict.max_error)}${verdict.tolerance === null ? "" : ` (tolerance ${errorText(verdict.tolerance)})`} on ${verdict.samples.length} samples, in ${verdict.engine} ${verdict.runtime_version}`);
  const first = run?.first_difference;
  const opsets = lastModel && Object.entries(lastModel.opsets).map((entry) => entry.join(" ")).join(", ");
  return html("header", {}, html("h1", {}, document.title),
    verdict && html("p", {}, html("strong", { class: verdict.status }, words[verdict.status]), ": ", detail),
    verdict?.coverage && html("p", {}, `It covers ${verdict.coverage.summary}.`),
    run?.timing && html("p", {}, timingText(run.timing)),
    first && html("p", {}, `The error grows most at the node ${first.node}, in its result ${first.value}.`),
    lastModel && html("p", {}, [opsets, `IR ${lastModel.ir_version}`, lastModel.producer].filter(Boolean).join(" \u00b7 ")));
}

function figures() {
  const figure = (label, format, read) => {
    const [was, now] = [sides[0], sides.at(-1)].map(read);
    if (now == null) return null;
    const change = Math.round((100 * now) / was - 100);
    const remark = sides.length === 1 || was == null ? "\u00a0" : was === now ? "unchanged" : `${change > 0 ? "+" : ""}${change}%, from ${format(was)}`;
    return html("div", { class: "figure" }, html("span", {}, label), html("b", {}, format(now)), html("span", {}, remark));
  };
  return html("div", { class: "figures" },
    figure("Size", bytes, (side) => side.summary.bytes),
    figure("Nodes", count, (side) => side.summary.nodes),
    figure("Parameters", amount, (side) => side.model?.parameters),
    figure("Multiply-adds", amount, (side) => side.model?.macs),
    figure("Peak of intermediates", bytes, (side) => side.model?.peak_bytes),
    figure("NeuroGolf score", (score) => score.toFixed(3), (side) => side.summary.neurogolf?.score));
}

const colours = new Map([["duplicates", "#c92f3b"], ["graph and small constants", "#6d7687"]]);
function colourOf(label) {
  const palette = ["#2f6fdd", "#16866f", "#8253c9", "#b46a10", "#1c7f9e", "#b0468b", "#5f7d22"];
  if (!colours.has(label)) colours.set(label, palette[(colours.size - 2) % palette.length]);
  return colours.get(label);
}

function whereBytesGo({ model, label }) {
  const groups = new Map();
  const add = (key, tile) => {
    if (!groups.has(key)) groups.set(key, { label: key, colour: colourOf(key), bytes: 0, tiles: [] });
    groups.get(key).bytes += tile.bytes;
    groups.get(key).tiles.push(tile);
  };
  for (const { name, type, bytes, reader, duplicate_of: twin } of model.weights) {
    add(twin ? "duplicates" : reader ?? "unused", { name, bytes, detail: type + (twin ? `, likely equal to ${twin}` : "") });
  }
  const rest = model.bytes - sum(model.weights, (weight) => weight.bytes);
  if (rest > 0) add("graph and small constants", { name: "graph", bytes: rest, detail: "" });
  const sorted = [...groups.values()].sort((a, b) => b.bytes - a.bytes);
  const share = Math.max(0.1, model.bytes / largest(inspected.map((side) => side.model.bytes)));
  const isAlone = inspected.length === 1;
  return section(`Bytes${label && ", " + label}`, "Each tile is a weight, coloured by the operator that reads it.", treemap(sorted, isAlone ? 1100 : 530, share), isAlone);
}

function operators() {
  const counts = (op) => sides.map(({ summary }) => (Object.hasOwn(summary.operators, op) ? summary.operators[op] : 0));
  const ops = [...new Set(sides.flatMap((side) => Object.keys(side.summary.operators)))];
  ops.sort((a, b) => largest(counts(b)) - largest(counts(a)));
  const most = largest(ops.flatMap(counts));
  const bars = (op) => html("div", { class: "bars" }, counts(op).map((n, i) => html("i", { style: `width:${(100 * n) / most}%;background:${sides[i].colour}` })));
  return section("Operators", null, table(["operator", ...sides.map((side) => "#" + (side.label || "count")), ""], ops.map((op) => [op, ...counts(op).map(count), bars(op)])));
}

function details() {
  if (data.optimize) {
    const saved = (change) => (change.bytes_saved ? bytes(change.bytes_saved) : "");
    return section("Changes", null, table(["rule", "fidelity", "#count", "#saved"], run.changes.map((change) => [change.rule, change.fidelity, count(change.count), saved(change)])));
  }
  if (data.compare) return section("Outputs", null, table(["output", "#error"], run.outputs.map((output) => [output.value, errorText(output.error)])));
  const rows = ["input", "output"].flatMap((kind) => data.inspect[kind + "s"].map((port) => [html("strong", { class: "note" }, kind), port.name, port.type]));
  return section("Interface", null, table(["", "name", "type"], rows));
}

const position = (index, length) => (length > 1 ? index / (length - 1) : 0.5);

function liveMemory() {
  const title = "Live memory along the run";
  const known = inspected.filter(({ model }) => model.peak_bytes > 0);
  const waiting = lastModel?.unsettled.peak_bytes;
  if (!known.length) return waiting && section(title, `It depends on ${waiting.join(", ")}. --dim and --input-shape settle dims.`, null, true);
  const peak = largest(known.map(({ model }) => model.peak_bytes));
  const series = known.map(({ model, label, colour }) => ({
    label: `${label} peak ${bytes(model.peak_bytes)}`, colour,
    points: model.node_list.map((node, i) => ({ at: position(i, model.node_list.length), y: node.live_bytes / peak, text: `${node.name} (${node.op}): ${bytes(node.live_bytes)}` })),
  }));
  const ticks = [0, 0.5, 1].map((y) => [y, bytes(y * peak)]);
  return section(title, "The intermediate tensors that are held while each node runs, in the file's order.", lineChart({ series, ticks }), true);
}

function errorAlongGraph() {
  if (!run?.trace.length) return null;
  const title = "Error along the graph";
  if (run.trace.every((value) => value.error === 0)) return section(title, `All ${count(run.trace.length)} values that both models have are identical.`, null, true);
  const [low, high] = [-8, 0];
  const level = (error) => (error === null ? 1 : Math.min(1, Math.max(0, (Math.log10(error) - low) / (high - low))));
  const makers = new Map((data.after?.node_list ?? []).flatMap((node) => node.outputs.map((output) => [output.name, node.name])));
  const regions = run.precision?.kept_fp32 ?? [];
  const reasons = new Map(regions.flatMap((region) => region.nodes.map((node) => [node, region.reason])));
  const reasonFor = (value) => reasons.get(makers.get(value.value) ?? value.node);
  const points = run.trace.map((value, i) => ({
    at: position(i, run.trace.length), y: level(value.error),
    text: `${value.node}: ${errorText(value.error)}${reasonFor(value) ? `, kept in fp32 (${reasonFor(value)})` : ""}`,
  }));
  const bands = [];
  run.trace.forEach((value, i) => {
    if (!reasonFor(value)) return;
    if (i > 0 && reasonFor(run.trace[i - 1])) bands.at(-1)[1] = points[i].at;
    else bands.push([points[i].at, points[i].at]);
  });
  const ticks = [-8, -6, -4, -2, 0].map((power) => [level(10 ** power), power === low ? "\u2264 1e-8" : power ? `1e${power}` : "\u2265 1"]);
  const chart = lineChart({ series: [{ label: "error", colour: "var(--after)", points }], ticks, bands, bandLabel: "kept in fp32", limit: level(run.verification.tolerance) });
  return section(title, "The largest difference in each value that both models have, as a share of its magnitude.", chart, true);
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return [...groups.values()];
}

function keptInFp32() {
  const groups = grouped(run?.precision?.kept_fp32 ?? [], (region) => region.reason);
  const rows = groups.map((regions) => [regions[0].reason, count(regions.length), count(sum(regions, (region) => region.nodes.length)), regions[0].nodes[0]]);
  return rows.length > 0 && section("Kept in fp32", null, table(["reason", "#regions", "#nodes", "first node"], rows), true);
}

function sizeAgainstError() {
  const trials = run?.quantization?.trials ?? [];
  if (!trials.length) return null;
  const name = run.quantization.error_name;
  const tolerance = run.verification.measures.find((each) => name !== "noise" && each.decided_by === name)?.tolerance;
  const points = trials.map((trial) => ({ x: trial.bytes, y: trial.error, text: `${bytes(trial.bytes)}: ${name} ${trial.error.toPrecision(3)}` }));
  const note = name === "noise" ? "The error is the root mean square of the difference, as a share of the signal's." : `The error is measured as ${name}.`;
  return section("Size against error", note, scatterChart(points, tolerance), true);
}

function quantizedLayers() {
  const layers = run?.quantization?.layers ?? [];
  const colours = { 4: "#16866f", 8: "#2f6fdd", 16: "#b46a10" };
  const colour = (layer) => colours[layer.bits] ?? "#6d7687";
  const choice = (layer) => (layer.bits ? `${layer.bits} bits` : "as it was");
  const most = largest(layers.map((layer) => layer.sensitivity ?? 0));
  const readout = html("p", { class: "readout" });
  const strip = svg("svg", { viewBox: "0 0 1100 80" }, layers.map((layer, i) => {
    const [width, height] = [1100 / layers.length, most ? 8 + 72 * Math.sqrt((layer.sensitivity ?? 0) / most) : 80];
    const bar = svg("rect", { x: i * width, y: 80 - height, width: width * 0.85, height, fill: colour(layer) });
    bar.onpointerenter = () => (readout.textContent = `${layer.node}: ${choice(layer)}`);
    return bar;
  }));
  const share = (layer) => (layer.sensitivity === null ? "" : `${(100 * layer.sensitivity).toPrecision(2)}%`);
  const rows = layers.map((layer) => [layer.node, amount(layer.elements), choice(layer), layer.form ?? layer.reason, share(layer)]);
  const entries = grouped(layers, choice).map(([first]) => [colour(first), choice(first)]);
  return layers.length > 0 && section("Layers", most ? "Each bar is a layer, and the higher it is, the more of the error it causes at the fewest bits." : "Each bar is a layer.",
    [strip, legend(entries), readout, table(["node", "#weights", "width", "form", "#sensitivity"], rows)], true);
}

function findings() {
  const found = run?.target ? run.findings : lastModel?.findings ?? [];
  const badge = (severity) => html("strong", { class: severity }, severity);
  const rows = grouped(found, (finding) => finding.code + finding.message).map(([first, ...rest]) =>
    [badge(first.severity), first.message, (first.node ?? "") + (rest.length ? ` and ${count(rest.length)} more` : ""), first.fix ?? ""]);
  const sentences = [["warning", run?.warnings], ["warning", run?.interface_changes], ["warning", data.compare ? run.verification.limits : []], ["warning", run?.assumptions?.map((text) => "assumed: " + text)], ["note", run?.verification.notes], ["note", run?.suggestions]];
  for (const [severity, texts] of sentences) rows.push(...(texts ?? []).map((text) => [badge(severity), text, "", ""]));
  const note = run?.target ? `On ${run.target.name}, in about ${run.target.pieces} piece(s).` : rows.length ? null : "No known blocker.";
  return section("Findings", note, rows.length > 0 && table(["", "what", "where", "what mends it"], rows), true);
}

fill(document.querySelector("main"), {}, [header(), figures(), sizeAgainstError(), quantizedLayers(), inspected.map(whereBytesGo), errorAlongGraph(), liveMemory(), operators(), details(), keptInFp32(), findings()]);
