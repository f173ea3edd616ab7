// Without this script, the page shows all the states, one below the other.
for (const viewer of document.querySelectorAll(".viewer")) {
  const buttons = [...viewer.querySelectorAll("nav button")];
  const states = [...viewer.querySelectorAll("article")];
  const loopStart = buttons.findIndex((button) => button.parentElement.matches(".loop-start"));
  const selectStep = (selectedIndex) =>
    buttons.forEach((button, index) => {
      button.ariaCurrent = index === selectedIndex ? "step" : null;
      states[index].hidden = index !== selectedIndex;
    });
  buttons.forEach((button, index) => {
    button.addEventListener("click", () => {
      selectStep(index);
      button.focus();
    });
    button.addEventListener("keydown", (event) => {
      const next = index + 1 < buttons.length ? index + 1 : loopStart;
      const targets = { ArrowDown: next, ArrowRight: next, ArrowUp: index - 1, ArrowLeft: index - 1 };
      if (event.key in targets) {
        event.preventDefault();
        buttons[targets[event.key]]?.click();
      }
    });
  });
  selectStep(buttons.length - 1);
}
