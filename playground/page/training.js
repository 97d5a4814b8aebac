// The third panel. It sends the state to the worker, and draws what comes back.
const RUN_CLASSES = ["normed", "plain"];
const runNames = () => [state.norm + " norm", "no norm"];
let worker, latest, lastRequest, pausing = false;

function startWorker() {
  const source = new Blob([byId("library").textContent, byId("worker").textContent], { type: "text/javascript" });
  const pictures = byId("pictures");
  worker = new Worker(URL.createObjectURL(source));
  worker.onerror = event => showFailure(event.message);
  worker.onmessage = ({ data }) => receive(data);
  worker.postMessage({ pictures: pictures.textContent, trainingCount: +pictures.dataset.training, testCount: +pictures.dataset.test });
}

const currentSettings = () => [FIELDS.norm.choices.indexOf(state.norm), state.rate, state.batch, state.scale];

function requestTraining() {
  if (!worker) startWorker();
  const request = { settings: currentSettings(), steps: state.steps, fade: state.fade / 100, calibrated: state.calibrated / 100 };
  if (JSON.stringify(request) !== lastRequest) worker.postMessage({ ...request, pause: pausing });
  lastRequest = JSON.stringify(request);
}

function receive(answer) {
  if (String(answer.request.settings) !== String(currentSettings())) return; // of a run that has been given up
  latest = answer;
  if (answer.request.pause && pausing) {
    pausing = false;
    change({ steps: answer.step }); // the worker was a little ahead of the page
  }
  drawTraining();
}

const isTraining = () => state.steps > (latest?.step ?? 0);

function pressTrain() {
  if (isTraining()) {
    pausing = true;
    change({ steps: Math.max(1, latest?.step ?? 0) });
    return;
  }
  if (state.steps === MOST_STEPS) change({ steps: 0, calibrated: -1 });
  change({ steps: MOST_STEPS });
}

function drawCurves(id, measure, top, format) {
  const x = step => 46 + (336 * step) / MOST_STEPS, y = value => 190 - (158 * Math.min(value, top)) / top;
  let svg = text([14, 206], "step", "soft");
  const clipped = latest.points.some(point => point.runs.some(run => run[measure] > top));
  for (const value of [0, top / 2, top]) {
    svg += line([x(0), y(value)], [x(MOST_STEPS), y(value)], value ? "grid" : "axis");
    svg += text([40, y(value)], (clipped && value === top ? "≥ " : "") + format(value), "soft", "end");
  }
  for (const step of range(0, MOST_STEPS, 500)) svg += text([x(step), 206], step, "soft");
  RUN_CLASSES.forEach((classes, r) => {
    const points = latest.points.filter(point => Number.isFinite(point.runs[r][measure]));
    const left = 8 + 208 * r, now = latest.runs[r][measure];
    svg += `<polyline class="series ${classes}" points="${points.map(point => [x(point.step), y(point.runs[r][measure])]).join(" ")}"/>`;
    svg += line([left, 10], [left + 26, 10], "series " + classes);
    svg += text([left + 32, 10], `${runNames()[r]} ${measure === "loss" ? digits(now) : percent(now)}`, "label strong " + classes, "start");
  });
  fill(id, svg);
}

function drawHistogram({ shares, reach, saturated_from: from, saturated }, layer, classes) {
  const tallest = Math.max(...shares, 0.1), end = (shares.length * (reach - from)) / (2 * reach);
  const bars = shares.map((share, i) => rectangle(i + 0.06, 1 - share / tallest, 0.88, share / tallest, "")).join("");
  return `<figure><figcaption><span>Layer ${layer + 1}</span><span>${Math.round(100 * saturated)}% saturated</span></figcaption>
    <svg viewBox="0 0 ${shares.length} 1" preserveAspectRatio="none" role="img" aria-label="Histogram of layer ${layer + 1}">
    ${rectangle(0, 0, end, 1, "saturated")}${rectangle(shares.length - end, 0, end, 1, "saturated")}
    <g class="${classes}" fill="currentColor">${bars}</g></svg>
    <div class="ticks"><span>≤ −${reach}</span><span>0</span><span>≥ +${reach}</span></div></figure>`;
}

function drawHistograms() {
  const layers = latest.histograms.length / RUN_CLASSES.length;
  const ofRun = (classes, r) => `<b class="${classes}">${runNames()[r]}</b>` +
    latest.histograms.slice(r * layers, (r + 1) * layers).map((histogram, i) => drawHistogram(histogram, i, classes)).join("");
  fill("histograms", RUN_CLASSES.map(ofRun).join(""));
}

function drawHealth() {
  const health = latest.runs.map((run, r) => {
    const network = `The network with ${runNames()[r]}`;
    if (!run.diverged) return "";
    const how = Number.isFinite(run.loss) ? "its loss is far above where it began" : "its numbers are no longer finite";
    return `<p class="warning"><b>${network} has diverged:</b> ${how}. Lower the rate.</p>`;
  });
  const hint = '<p class="hint">Try a rate of 10, a batch of 2, or an initial scale (the first weights’ deviation) of 0.01 or 3.</p>';
  fill("health", health.join("") || hint);
}

function drawPictures() {
  const canvas = byId("faded"), side = canvas.height;
  canvas.width = side * latest.pictures.length;
  latest.pictures.forEach(({ pixels }, i) => {
    const colours = Uint8ClampedArray.from(pixels.flatMap(grey => [255 * grey, 255 * grey, 255 * grey, 255]));
    canvas.getContext("2d").putImageData(new ImageData(colours, side), side * i, 0);
  });
}

function drawScores() {
  const score = (name, accuracy, classes) => `<div class="score ${classes}"><span>${name}</span>
    <span><span style="width:${100 * (accuracy || 0)}%"></span></span><b>${percent(accuracy)}</b></div>`;
  const [normed, plain] = latest.runs, recalibrated = "recalibrated_accuracy" in normed;
  fill("scores", score(runNames()[0], normed.faded_accuracy, "normed") +
    (state.norm === "batch" ? score("recalibrated", normed.recalibrated_accuracy, "normed strong") : "") +
    score(runNames()[1], plain.faded_accuracy, "plain"));

  let words = "Tests use batch norm’s running statistics, from clean pictures. Recalibrate measures them on faded ones, without labels.";
  if (recalibrated) words = `The statistics now come from training pictures faded by ${digits(100 * latest.request.calibrated)}%. No weight has changed.`;
  if (state.norm !== "batch") words = `There is nothing to recalibrate: ${state.norm} norm stores no statistics, but measures each picture by itself.`;
  fill("statistics", words);
}

function drawTraining() {
  let action = state.steps === MOST_STEPS ? "Train again" : "Train";
  if (isTraining()) action = "Pause";
  fill("train", action);
  byId("recalibrate").setAttribute("aria-disabled", state.norm !== "batch" || state.calibrated === state.fade);
  byId("undo").setAttribute("aria-disabled", state.norm !== "batch" || state.calibrated < 0);
  fill("progress", latest ? `step ${latest.step} of ${MOST_STEPS}` : "loading…");
  if (!latest) return;

  // A diverged run would flatten the other's curve, so it does not set the scale, and is drawn along the top.
  const losses = latest.points.flatMap(point => point.runs.filter(run => !run.diverged).map(run => run.loss)).filter(Number.isFinite);
  drawCurves("accuracy", "accuracy", 1, share => 100 * share + "%");
  drawCurves("loss", "loss", roundUp(Math.max(2.5, ...losses)), digits);
  drawHistograms();
  drawHealth();
  drawPictures();
  drawScores();
}
