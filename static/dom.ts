// DOM updates that write only what differs, to preserve the selection, the focus and a screen reader's position.

const rowKeys = new WeakMap<Element, string>();

export function getElement(selector: string, parent: ParentNode = document): HTMLElement {
  return parent.querySelector(selector)!;
}

export function setText(node: Node, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

export function setAttribute(element: Element, name: string, value: string): void {
  if (element.getAttribute(name) !== value) element.setAttribute(name, value);
}

/** A triple click selects up to the start of the next row, which may move. This ends the selection in its own row. */
function trimSelection(): void {
  const selection = getSelection();
  const text = selection?.anchorNode;
  if (text instanceof Text && selection?.focusOffset === 0 && String(selection).trim() === text.data.trim()) {
    selection.extend(text, text.length);
  }
}

/** Moving a node clears its selection and focus, so the row that has either stays, and the others move around it. */
function reorderRows(list: Element, rows: Element[]): void {
  const selectedNode = getSelection()?.anchorNode ?? null;
  const isInUse = (row: Element): boolean =>
    row.contains(selectedNode) || row.contains(document.activeElement);
  const pivot = Math.max(0, rows.findIndex(isInUse));
  if (rows[pivot]?.isConnected === false) list.prepend(rows[pivot]);
  for (let index = pivot; index > 0; index--) {
    if (rows[index].previousSibling !== rows[index - 1]) rows[index].before(rows[index - 1]);
  }
  for (let index = pivot + 1; index < rows.length; index++) {
    if (rows[index].previousSibling !== rows[index - 1]) rows[index - 1].after(rows[index]);
  }
}

/** Renders `items` in the section at `selector`, from its template. An item keeps its row while its key is the same. */
export function renderList<Item>(
  selector: string,
  items: Item[],
  getKey: (item: Item) => string,
  renderRow: (row: Element, item: Item) => void,
): void {
  trimSelection();
  const section = getElement(selector);
  const list = getElement("ul", section);
  const template = getElement("li", section.querySelector("template")!.content);
  const unusedRows = new Set(list.children);
  const rows = items.map((item) => {
    const key = getKey(item);
    const row = [...unusedRows].find((row) => rowKeys.get(row) === key) ??
      document.importNode(template, true);
    unusedRows.delete(row);
    rowKeys.set(row, key);
    renderRow(row, item);
    return row;
  });
  unusedRows.forEach((row) => row.remove());
  reorderRows(list, rows);
  section.hidden = rows.length === 0;
}
