// Ties the controls to the state, and the state to the panels.
const STEPPED = { gradient: "step", geometry: "stage" }; // the field that the arrow keys move in each panel
const RESTARTING = ["norm", "rate", "batch", "scale"]; // a change of these begins a new run
const sliders = [];
let library, drawn; // `drawn` is the library's last answer for the first two panels

function showFailure(message) {
  byId("failure").hidden = false;
  byId("failure").textContent = `Baton has stopped: ${message}`;
}

function addSliders(parent) {
  const name = parent.dataset.sliders, field = FIELDS[name], isList = Array.isArray(field.initial);
  [field.initial].flat().forEach((_, i) => {
    parent.insertAdjacentHTML("beforeend", `<label class="slider"><span>${field.label}${isList ? SUBSCRIPTS[i] : ""}</span>
      <span class="value" aria-hidden="true"></span><input type="range" name="${name}" max="${field.stops.length - 1}"></label>`);
    const [, shown, input] = parent.lastElementChild.children;
    input.oninput = () => change({ [name]: isList ? state[name].with(i, field.stops[input.value]) : field.stops[input.value] });
    sliders.push(() => {
      const value = isList ? state[name][i] : state[name], gaps = field.stops.map(stop => Math.abs(stop - value));
      input.value = gaps.indexOf(Math.min(...gaps));
      shown.textContent = digits(value).replace(".0e", "e") + (field.unit ?? "");
      input.setAttribute("aria-valuetext", shown.textContent);
    });
  });
}

function draw() {
  sliders.forEach(update => update());
  for (const path of PATHS) document.querySelector(`[name=${path}]`).checked = state[path] === "on";
  document.querySelector("[name=norm]").value = state.norm;
  for (const button of document.querySelectorAll("[data-panel]")) {
    button.setAttribute("aria-current", button.dataset.panel === state.panel);
    byId(button.dataset.panel).hidden = button.dataset.panel !== state.panel;
  }
  for (const button of document.querySelectorAll("[data-step]"))
    button.setAttribute("aria-disabled", !stepBy(+button.dataset.step));

  if (state.panel === "gradient") drawn = drawGradient(library);
  if (state.panel === "geometry") drawn = drawGeometry(library);
  if (state.panel === "training" || worker) {
    requestTraining();
    drawTraining();
  }
}

function change(fields) {
  if (RESTARTING.some(name => name in fields)) {
    pausing = false;
    Object.assign(state, { steps: state.steps && MOST_STEPS, calibrated: -1 });
  }
  Object.assign(state, fields);
  writeAddress();
  draw();
}

// The change that moves the open panel by that many steps, if it has such a step.
function stepBy(count) {
  const name = STEPPED[state.panel];
  return name && FIELDS[name].stops.includes(state[name] + count) ? { [name]: state[name] + count } : undefined;
}

function onClick(selector, act) {
  addEventListener("click", event => {
    const target = event.target.closest(selector);
    if (target && target.getAttribute("aria-disabled") !== "true") act(target.dataset);
  });
}

function listen() {
  document.querySelectorAll("[data-sliders]").forEach(addSliders);
  for (const box of document.querySelectorAll("[type=checkbox]")) box.onchange = () => change({ [box.name]: box.checked ? "on" : "off" });
  document.querySelector("[name=norm]").onchange = event => change({ norm: event.target.value });
  onClick("[data-panel]", ({ panel }) => change({ panel }));
  onClick("[data-step]", ({ step }) => change(stepBy(+step)));
  onClick("[data-go]", ({ go }) => change({ step: +go }));
  onClick("#train", pressTrain);
  onClick("#reset", () => change({ steps: 0, fade: 0, calibrated: -1 }));
  onClick("#recalibrate", () => change({ calibrated: state.fade }));
  onClick("#undo", () => change({ calibrated: -1 }));

  addEventListener("keydown", event => {
    const fields = stepBy({ ArrowLeft: -1, ArrowRight: 1 }[event.key]);
    if (!fields || event.altKey || event.ctrlKey || event.metaKey || event.target.matches("[type=range], select")) return;
    event.preventDefault();
    change(fields);
  });
  addEventListener("hashchange", () => {
    clearTimeout(addressTimer);
    readAddress();
    draw();
  });
}

addEventListener("error", event => showFailure(event.message));
openLibrary().then(opened => {
  library = opened;
  readAddress();
  listen();
  draw();
}).catch(error => showFailure(`${error.message}. The page needs a recent browser, with WebAssembly.`));
