"use strict";

// Aggregates this close share a place, as they do in the library.
const TIE = 1e-9;

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// toFixed rounds an exact half up, where the tables round it to even.
const twoDecimals = (value) => ((value * 8) % 4 === 1 ? value - 0.001 : value).toFixed(2);

function setUpTabs(tabs) {
  const controls = all(":scope > .controls :is(button, select)", tabs);
  const show = (chosen) => {
    all(":scope > .panels > .panel", tabs).forEach((panel, at) => panel.classList.toggle("chosen", at === chosen));
    for (const button of controls.filter((control) => control.matches("button"))) {
      button.setAttribute("aria-pressed", Number(button.value) === chosen);
    }
  };
  for (const control of controls) {
    control.addEventListener(control.matches("select") ? "change" : "click", () => show(Number(control.value)));
  }
  show(0);
}

function setUpPairs(pairs) {
  pairs.addEventListener("change", () => {
    const [low, high] = all("select", pairs).map((select) => Number(select.value)).sort((a, b) => a - b);
    const wanted = low === high ? "same" : `${low}-${high}`;
    for (const panel of all("[data-pair]", pairs)) panel.hidden = panel.dataset.pair !== wanted;
  });
}

function setUpSpotlight(spotlight) {
  const buttons = all("button", spotlight);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      const on = button.getAttribute("aria-pressed") === "false";
      for (const each of buttons) each.setAttribute("aria-pressed", on && each === button);
      for (const part of all("[data-series]", spotlight.closest("section"))) {
        part.classList.toggle("lit", on && part.dataset.series === button.value);
        part.classList.toggle("dimmed", on && part.dataset.series !== button.value);
      }
    });
  }
}

function ranked(rows, weights) {
  const totalOf = (row) => JSON.parse(row.dataset.shares).reduce((sum, share, at) => sum + share * weights[at], 0);
  const standings = rows.map((row, order) => ({ row, order, total: totalOf(row) })).sort((a, b) => a.total - b.total);
  let place = 0;
  standings.forEach((standing, at) => {
    if (at === 0 || standing.total - standings[at - 1].total > TIE) place += 1;
    standing.place = place;
  });
  return standings.sort((a, b) => a.place - b.place || a.order - b.order);
}

function setUpSliders(form) {
  const sliders = all("input", form);
  const rows = all("tbody tr", form);
  // A declared weight may lie between a slider's steps, so it holds until that slider is moved.
  const declared = sliders.map((slider) => Number(slider.defaultValue));
  let weights = [...declared];

  const update = () => {
    const counts = weights.some((weight) => weight > 0);
    for (const { row, place, total } of ranked(rows, weights)) {
      const rise = counts ? Number(row.dataset.place) - place : 0;
      row.cells[0].textContent = counts ? place : "-";
      row.cells[2].textContent = counts ? twoDecimals(total) : "-";
      row.cells[3].textContent = rise > 0 ? `▲ up ${rise}` : rise < 0 ? `▼ down ${-rise}` : "";
      row.parentNode.append(row);
    }
    sliders.forEach((slider, at) => (slider.nextElementSibling.value = weights[at]));
    const flags = sliders.flatMap((slider, at) =>
      weights[at] === declared[at] ? [] : [`--weight ${slider.dataset.metric}=${weights[at]}`],
    );
    form.querySelector(".flags").textContent = !counts
      ? "Give at least one metric a weight above 0."
      : flags.length
        ? `For a verdict under these weights, rank again with: ${flags.join(" ")}`
        : "These are the declared weights.";
  };

  form.addEventListener("input", (event) => {
    weights[sliders.indexOf(event.target)] = Number(event.target.value);
    update();
  });
  form.addEventListener("reset", () => {
    weights = [...declared];
    update();
  });
  update();
}

function openDetailsInPrint() {
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = all("details:not([open])");
    for (const details of closed) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of closed) details.open = false;
  });
}

document.documentElement.classList.add("scripted");
all(".tabs").forEach(setUpTabs);
all(".pairs").forEach(setUpPairs);
all(".spotlight").forEach(setUpSpotlight);
all(".sliders").forEach(setUpSliders);
openDetailsInPrint();
