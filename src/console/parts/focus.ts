/**
 * An action often removes its own button, and the browser then sends the keyboard back to the top. This hands the
 * focus to the nearest thing around it that is still there, or in the chat to the message box.
 */
export function keepFocus(): void {
  let path: HTMLElement[] = []
  addEventListener('focusin', (event) => (path = event.composedPath().filter((node) => node instanceof HTMLElement)))
  const isShown = (element: HTMLElement): boolean => element.checkVisibility({ visibilityProperty: true })

  new MutationObserver(() => {
    const [focused, ...around] = path
    if (!focused || isShown(focused) || ![focused, document.body].includes(document.activeElement as HTMLElement))
      return
    const next =
      document.querySelector<HTMLElement>('dialog[open] .actions > button:last-child') ??
      document.querySelector<HTMLElement>('.composer textarea') ??
      around.find((element) => element.matches('[tabindex]') && isShown(element)) ??
      document.querySelector('main')
    next?.focus({ preventScroll: true })
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ['class'] })
}
