// Line clamping. Each `.clamp` element is followed by a button whose `aria-expanded` holds its state.

// A layout change inside the observer's callback would raise a "ResizeObserver loop" error.
const resizeObserver = new ResizeObserver(() => requestAnimationFrame(updateClampButtons));
const observedTexts = new WeakSet<Element>();

/** Shows the button of each text that exceeds its `--lines`, now and whenever the size of a text changes. */
export function updateClampButtons(): void {
  const measurements = [...document.querySelectorAll(".clamp")].map((text) => {
    if (!observedTexts.has(text)) resizeObserver.observe(text);
    observedTexts.add(text);
    const style = getComputedStyle(text);
    const maxHeight = (Number(style.getPropertyValue("--lines")) + 0.5) * parseFloat(style.lineHeight);
    return { button: text.nextElementSibling, isOverflowing: text.scrollHeight > maxHeight };
  });
  // A DOM write between two measurements would force another layout.
  for (const { button, isOverflowing } of measurements) button?.toggleAttribute("hidden", !isOverflowing);
}

export function setExpanded(button: Element, isExpanded: boolean): void {
  button.setAttribute("aria-expanded", String(isExpanded));
  button.textContent = isExpanded ? "Show less" : "Show all";
}

addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const wasExpanded = target.getAttribute("aria-expanded") === "true";
  setExpanded(target, !wasExpanded);
  if (wasExpanded) target.scrollIntoView({ block: "nearest" });
});
