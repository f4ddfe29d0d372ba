type Child = Node | string | number | false | Child[];

/** What JSX compiles to. */
export function element(tag: string, attributes: Record<string, unknown> | null, ...children: Child[]): HTMLElement {
  const { onClick, ...rest } = attributes ?? {};
  const node = Object.assign(document.createElement(tag), rest);
  if (typeof onClick === "function") node.addEventListener("click", () => onClick());
  const append = (child: Child): void => {
    if (Array.isArray(child)) child.forEach(append);
    else if (child !== false) node.append(child instanceof Node ? child : String(child));
  };
  append(children);
  return node;
}
