// Behaviour that every page shares.

// <form data-confirm="Question?"> asks before it is sent.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !window.confirm(question)) event.preventDefault();
});

// The second click of a double click sends nothing, so a step is neither done nor reported twice.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail > 1 && button?.type === "submit" && button.form?.getAttribute("method") === "post") event.preventDefault();
});

// <select data-submit> sends its form when it changes.
document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submit]")) event.target.form.requestSubmit();
});

// Search text can name a patient, so it travels in a header and never in an address, which proxies log.
const SEARCH_PARAMETERS = ["q", "record_number", "find"];

function takeSearch(parameters, into = new URLSearchParams()) {
  for (const name of SEARCH_PARAMETERS) {
    if (parameters.get(name)) into.set(name, parameters.get(name));
    parameters.delete(name);
  }
  return into;
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "get") return;
  const address = new URL(detail.path, location.href);
  const search = takeSearch(detail.formData, takeSearch(address.searchParams, new URLSearchParams(detail.elt.dataset.search)));
  detail.path = address.pathname + address.search;
  if (search.size) detail.headers["X-Search"] = search.toString();
});

// A sorting or paging link keeps it aside too, in case the link is opened in a tab of its own.
document.addEventListener("htmx:afterSwap", () => {
  for (const link of document.querySelectorAll("[hx-boost=true] a[href], a[hx-boost=true]")) {
    const address = new URL(link.href);
    const search = takeSearch(address.searchParams);
    if (search.size) Object.assign(link, { href: address }).dataset.search = search;
  }
});

// An <output> tells how the last request went, so its "Saved" must not outlast one that fails.
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.target.matches("output")) detail.target.replaceChildren();
});

for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, ({ detail }) => {
    document.getElementById(detail.xhr.status === 401 ? "signed-out" : "request-failed").hidden = false;
  });
}

// A [data-poll] that gets through again takes the warning back.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.isError || !detail.target.matches("[data-poll]")) return;
  for (const id of ["signed-out", "request-failed"]) document.getElementById(id).hidden = true;
});

// A link keeps its key after the "#", which is never sent. Its page is fetched with the key in a header.
const linkKey = () => location.hash.match(/^#key=([\w.:%-]+)/)?.[1];

async function openLink() {
  const answer = await fetch(location.pathname, { headers: { "X-Link-Key": decodeURIComponent(linkKey()) } });
  const opened = new DOMParser().parseFromString(await answer.text(), "text/html");
  const page = opened.querySelector(".page");
  page.prepend(...document.querySelectorAll(".page > div.alert[role=status]"));
  document.querySelector(".page").replaceWith(page);
  document.title = opened.title;
}

if (linkKey() && document.querySelector("[data-opens-link]")) {
  openLink().catch(() => (document.getElementById("request-failed").hidden = false));
} else if (linkKey() && !document.querySelector("[name=key]")) {
  history.replaceState(null, "", location.pathname + location.search); // A redirect carries a used key along.
}
// Pasting a second link into the same tab changes only that part of the address, which loads nothing.
window.addEventListener("hashchange", () => {
  if (!linkKey()) return;
  document.querySelector(".page").replaceChildren();
  history.replaceState(null, ""); // Or reloading would send the last form again.
  location.reload();
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-go-back]")) history.back();
});

// <button data-copy="id"> copies the text of that element.
document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  await navigator.clipboard.writeText(source.value ?? source.textContent);
  button.textContent = "Copied";
});

// <select data-own-time-zone> starts at the browser's time zone.
for (const select of document.querySelectorAll("[data-own-time-zone]")) {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (!select.value && [...select.options].some((option) => option.value === own)) select.value = own;
}

// <input type="checkbox" data-tick-all> ticks every box in its table.
document.addEventListener("change", (event) => {
  if (!event.target.matches("[data-tick-all]")) return;
  for (const box of event.target.closest("table").querySelectorAll("[type=checkbox]")) box.checked = event.target.checked;
});

// <select multiple data-picker> becomes a list to add from, with a button to remove each choice.
function enhancePicker(select) {
  const picked = Object.assign(document.createElement("div"), { className: "picked" });
  const adder = Object.assign(document.createElement("select"), { className: "form-select", id: select.id });
  adder.append(new Option("Add…", ""), ...[...select.options].map((option) => new Option(option.text, option.value)));
  select.removeAttribute("id");
  select.hidden = true;
  select.after(picked, adder);

  function choose(option, isChosen) {
    option.selected = isChosen;
    adder.value = "";
    adder.focus();
    show();
    select.dispatchEvent(new Event("change", { bubbles: true }));
  }
  function show() {
    const buttons = [...select.selectedOptions].map((option) =>
      Object.assign(document.createElement("button"), {
        type: "button",
        className: "tag tag-info",
        textContent: `${option.text} ×`,
        ariaLabel: `Remove ${option.text}`,
        onclick: () => choose(option, false),
      }),
    );
    picked.replaceChildren(...buttons);
  }
  // Arrow keys and typing change a closed list at every step, so from the keyboard only Enter or Tab adds.
  let isBrowsing = false;
  const add = () => adder.value && choose(select.options[adder.selectedIndex - 1], true);
  adder.addEventListener("pointerdown", () => (isBrowsing = false));
  adder.addEventListener("keydown", (event) => {
    isBrowsing = event.key !== "Enter" && event.key !== "Tab";
    if (!isBrowsing && adder.value) {
      event.preventDefault();
      add();
    }
  });
  adder.addEventListener("change", () => isBrowsing || add());
  adder.addEventListener("blur", add);
  show();
}

for (const moment of ["DOMContentLoaded", "htmx:afterSettle"]) {
  document.addEventListener(moment, () => document.querySelectorAll("[data-picker]:not([hidden])").forEach(enhancePicker));
}
