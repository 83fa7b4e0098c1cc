// The form that matches an import's columns to the catalogue.
const matching = document.getElementById("matching");

// The page holds the catalogue once, however many columns there are.
for (const select of matching?.querySelectorAll("[data-targets]") ?? []) {
  select.append(document.getElementById("targets").content.cloneNode(true));
}

// The preview is of the last check, so a changed match cannot be imported until it is checked.
matching?.addEventListener("change", (event) => {
  const match = event.target.closest(".match");
  match?.classList.remove("match-faulty");
  match?.querySelector(".match-fault")?.remove();
  for (const button of document.querySelectorAll("#run-import button")) button.disabled = true;
  document.getElementById("match-changed")?.removeAttribute("hidden");
});

// Only what changed is sent: a wide file has more fields than one request may carry.
matching?.addEventListener("formdata", (event) => {
  for (const select of matching.querySelectorAll(".match select")) {
    const before = [...select.options].find((option) => option.defaultSelected) ?? select.options[0];
    if (select.value === before.value) event.formData.delete(select.name);
  }
});
