// Takes a pasted or dropped letter, and gives the keyboard its way through the proposed values.
(() => {
  const SHORTEST_LETTER = 80;

  function takeLetters(form) {
    function send() {
      // A page has one token, in the form that it is about.
      if (!form.csrfmiddlewaretoken) form.append(document.querySelector("main [name=csrfmiddlewaretoken]").cloneNode());
      form.requestSubmit();
    }
    function sendFile(event, files) {
      event.preventDefault();
      const first = new DataTransfer();
      first.items.add(files[0]);
      form.file.files = first.files;
      send();
    }
    document.addEventListener("paste", (event) => {
      const text = event.clipboardData.getData("text/plain").trim();
      // Word puts a picture of the text on the clipboard too.
      if (!text && event.clipboardData.files.length) return sendFile(event, event.clipboardData.files);
      if (event.target.matches?.("textarea") || (text.length < SHORTEST_LETTER && !text.includes("\n"))) return;
      event.preventDefault();
      form.file.value = "";
      form.elements.text.value = text;
      send();
    });
    document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
    document.addEventListener("drop", (event) => event.dataTransfer.files.length && sendFile(event, event.dataTransfer.files));
    form.file.addEventListener("change", () => form.file.files.length && send());
  }

  function showInText(id) {
    const mark = document.getElementById(id)?.closest("mark");
    document.querySelector("mark.is-current")?.classList.remove("is-current");
    mark?.classList.add("is-current");
    const letter = mark?.closest(".letter");
    letter?.scrollTo({ top: mark.offsetTop - letter.clientHeight / 2 });
  }

  function enhanceReview(form) {
    const boxes = [...form.querySelectorAll(".proposal [type=checkbox]")];
    const boxOf = (input) => input.closest(".proposal")?.querySelector("[type=checkbox]");
    form.addEventListener("focusin", ({ target }) => target.closest(".proposal") && showInText(target.closest(".proposal").dataset.at));
    form.addEventListener("input", ({ target }) => {
      if (boxOf(target) && target.type !== "checkbox") boxOf(target).checked = true; // To correct a value is to want it.
      const count = boxes.filter((box) => box.checked).length;
      form.querySelector("[data-count]").textContent = `${count} value${count === 1 ? "" : "s"}`;
    });
    form.addEventListener("keydown", (event) => {
      const { key, target } = event;
      if (event.ctrlKey || event.metaKey || event.isComposing || !target.matches("input, select")) return;
      const arrow = target.matches("select") ? 0 : { ArrowDown: 1, ArrowUp: -1 }[key];
      const step = key === "Enter" ? (event.shiftKey ? -1 : 1) : arrow;
      if (!step) return;
      event.preventDefault();
      const stops = [...boxes, form.querySelector("[data-save]")];
      stops[boxes.indexOf(boxOf(target)) + step]?.focus();
    });
    form.querySelector(".letter").addEventListener("click", ({ target }) => {
      const ids = [...(target.closest("mark")?.children ?? [])].map(({ id }) => id);
      boxes.find((box) => ids.includes(box.closest(".proposal").dataset.at))?.focus();
    });
    (form.querySelector("[name=same_patient]:not(:checked), [data-first], .is-invalid") ?? form.date ?? boxes[0])?.focus();
  }

  document.querySelectorAll("[data-takes-letter]").forEach(takeLetters);
  document.querySelectorAll("[data-review]").forEach(enhanceReview);
  for (const form of document.querySelectorAll("[data-review], [data-takes-letter]")) {
    form.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      form.requestSubmit();
    });
  }
  if (location.hash) showInText(location.hash.slice(1));
  addEventListener("hashchange", () => showInText(location.hash.slice(1)));
})();
