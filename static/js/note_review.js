// Accepts and dismisses the proposals of a review list by keyboard.
for (const list of document.querySelectorAll("[data-cases]")) {
  const stops = [...list.querySelectorAll(".quoted, [data-onward]")];
  const move = (from, step) => stops[stops.indexOf(from.closest(".quoted, [data-onward]")) + step]?.focus();

  list.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    const at = stops.indexOf(target.closest(".quoted, [data-onward]"));
    // A dismissal moves the focus on, so its undoing also looks at the row above.
    const rows = key.toLowerCase() === "u" ? [stops[at], stops[at - 1]] : [stops[at]];
    const buttons = rows.flatMap((row) => [...(row?.querySelectorAll("button") ?? [])]);
    const button = buttons.find((each) => each.ariaKeyShortcuts === key.toLowerCase());
    if (step || button) event.preventDefault();
    if (step) move(target, step);
    else if (!event.repeat) button?.click(); // A key that is held down must not accept the whole list.
  });
  // The button is about to be replaced, so the focus leaves it.
  list.addEventListener("submit", ({ submitter }) => move(submitter, submitter.value === "restore" ? 0 : 1));
  stops[0]?.focus();
}
