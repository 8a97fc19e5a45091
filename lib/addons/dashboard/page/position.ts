/** Notes the scroll and the focused link, and gives a function that restores them once the view is drawn anew. */
export function savePosition(): () => void {
  const lists = (): Element[] => [document.documentElement, ...document.querySelectorAll('.rows')];
  const tops = lists().map(({ scrollTop }) => scrollTop);
  const focused = document.activeElement && nameOf(document.activeElement);
  return () => {
    lists().forEach((list, at) => (list.scrollTop = tops[at] ?? 0));
    const links = [...document.querySelectorAll<HTMLElement>('main a')];
    links.find((link) => nameOf(link) === focused)?.focus({ preventScroll: true });
  };
}

/** One key can be in several cards. */
function nameOf(link: Element): string {
  return `${link.closest('section')?.ariaLabel} ${link.getAttribute('href')}`;
}
