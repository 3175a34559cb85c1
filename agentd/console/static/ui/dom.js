// Building elements. A string is only ever text: nothing in the console parses HTML.

const SVG = "http://www.w3.org/2000/svg";

function build(element, classes, [first, ...rest]) {
  const hasAttributes = first?.constructor === Object;
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(hasAttributes ? first : {})) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, hasAttributes ? rest : [first, rest]);
}

/** `h("a.button", {href}, "Text", child)`. Attributes are optional. `on…` listens, and `--…` is for CSS. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

/** Replaces the children. Arrays are flattened, and null, false and "" are left out. */
export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** Like `fill`, but children that stay are not touched, so they keep focus, selection and scroll. */
export function arrange(element, children) {
  const wanted = new Set(children.filter(Boolean));
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  let next = element.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else element.insertBefore(child, next);
  }
}

/** Runs `change`, and gives focus back to the element with the same `data-key` if that lost it. */
export function keepingFocus(element, change) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  change();
  if (key && document.activeElement.dataset.key !== key) {
    element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  }
}

const drawn = new WeakMap();

/** Fills the element anew only if `facts` differ from the last time. */
export function redraw(element, facts, draw) {
  const encoded = JSON.stringify(facts);
  if (drawn.get(element) !== encoded) keepingFocus(element, () => fill(element, draw()));
  drawn.set(element, encoded);
  return element;
}

/** However often the result is called, `work` runs once before the next paint. */
export function oncePerFrame(work, signal) {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      if (!signal.aborted) work();
    });
  };
}
