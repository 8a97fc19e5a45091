import { options, render } from 'preact';
import { App } from './views/app.js';

/** A row that changes its rank is moved in the document, which takes the focus and the selection from it. */
function keepingPlace(update: () => void): void {
  const focused = document.activeElement as HTMLElement;
  const selection = getSelection()!;
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  update();
  if (document.activeElement === document.body) focused.focus({ preventScroll: true });
  const moved = selection.anchorNode !== anchorNode || selection.focusNode !== focusNode;
  if (isCollapsed || !moved || !anchorNode?.isConnected || !focusNode?.isConnected) return;
  selection.setBaseAndExtent(
    anchorNode,
    within(anchorNode, anchorOffset),
    focusNode,
    within(focusNode, focusOffset),
  );
}

function within(node: Node, offset: number): number {
  return Math.min(offset, node instanceof Text ? node.length : node.childNodes.length);
}

// Preact would move rows with this, and Chromium then scrolls to the one that has the focus.
Reflect.deleteProperty(Element.prototype, 'moveBefore');
options.debounceRendering = (update) => queueMicrotask(() => keepingPlace(update));

const root = document.getElementById('page')!;
root.replaceChildren();
render(<App />, root);
