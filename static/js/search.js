// Makes the search box of every page a combobox. htmx fetches the matches, and the focus stays in the box.
(() => {
  const box = document.getElementById("find");
  const { form } = box;
  const [list, hint, status] = ["#found", "kbd", "[aria-live]"].map((part) => form.querySelector(part));
  const options = () => [...list.querySelectorAll("a")];
  const chosen = () => list.querySelector("[aria-selected=true]");
  let answered = "";
  let isOpening = false;
  let cameFrom;
  let picked; // The address that the arrows chose, which a late answer must not move.

  Object.assign(box, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false", ariaKeyShortcuts: "Control+K Meta+K /" });
  box.setAttribute("aria-controls", list.id);
  list.role = "listbox";
  hint.hidden = false;
  if (navigator.platform.startsWith("Mac")) hint.textContent = "⌘ K";

  function show(isShown) {
    list.hidden = !(isShown && box.value.trim() && options().length);
    box.ariaExpanded = String(!list.hidden);
    if (list.hidden) box.removeAttribute("aria-activedescendant");
    else choose(chosen() ?? options().find(({ href }) => href === picked) ?? options()[0]);
  }

  function choose(option) {
    for (const each of options()) each.ariaSelected = String(each === option);
    box.setAttribute("aria-activedescendant", option.id);
    (option.previousElementSibling.matches("a") ? option : option.parentElement).scrollIntoView({ block: "nearest" });
  }

  list.addEventListener("htmx:afterSwap", ({ detail }) => {
    answered = new URLSearchParams(detail.requestConfig.headers["X-Search"]).get("find") ?? "";
    options().forEach((option, n) => Object.assign(option, { id: `found-${n}`, role: "option", tabIndex: -1 }));
    status.textContent = list.querySelector("#found-nothing")?.textContent ?? `${options().length} found`;
    show(document.activeElement === box);
    if (answered !== box.value) return;
    // Enter was pressed before the matches could be seen, so it must not pick one of several patients.
    if (isOpening && chosen() && (picked ? chosen().href === picked : !("isUnsure" in chosen().dataset))) chosen().click();
    isOpening = false;
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (answered !== box.value) isOpening = true;
    else if (list.hidden) show(true);
    else chosen().click();
  });

  box.addEventListener("input", () => ([isOpening, picked] = [false, undefined]));
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Escape")) return;
    event.preventDefault();
    if (!step) {
      box.value = answered = "";
      isOpening = false;
      list.replaceChildren();
      box.blur();
      cameFrom?.focus();
    } else if (list.hidden) show(true);
    else {
      choose(options().at((options().indexOf(chosen()) + step) % options().length));
      picked = chosen().href;
    }
  });
  box.addEventListener("focus", ({ relatedTarget }) => {
    cameFrom = relatedTarget;
    show(true);
  });
  box.addEventListener("blur", () => show(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Or the list would close before the click.
  list.addEventListener("click", ({ target }) => target.closest("a") && box.blur());

  // The record forms have a "/" of their own, and take it first.
  document.addEventListener("keydown", (event) => {
    const isShortcut = event.ctrlKey || event.metaKey ? event.key === "k" : event.key === "/" && !event.target.matches("input, textarea, select");
    if (!isShortcut || event.defaultPrevented) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
})();
