import { Fragment, type ComponentChildren, type VNode } from 'preact'
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { allowAsking } from '../api/keys'
import { ApiError } from '../api/request'
import { place } from '../place'
import { Store, useStore } from '../store'
import { Failure } from './states'

/** What the last action did. The card that it belonged to is often gone by then. */
export const toast = new Store<{ text: string } | undefined>(undefined)

/** Resolves to the sentence that tells the operator what was done, if one is needed. */
type Act = () => Promise<string | void> | void

function useAction(act: Act): { busy: boolean; error: unknown; run(): Promise<boolean> } {
  const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false })
  // A second click can come before the redraw.
  const running = useRef(false)
  const run = async (): Promise<boolean> => {
    if (running.current) return false
    running.current = true
    setState({ busy: true })
    allowAsking()
    try {
      const text = await act()
      if (text) toast.set({ text })
      setState({ busy: false })
      return true
    } catch (error) {
      setState({ busy: false, error })
      return false
    } finally {
      running.current = false
    }
  }
  return { busy: state.busy, error: state.error, run }
}

export function ActionButton(props: { act: Act; primary?: boolean; children: string }): VNode {
  const { busy, error, run } = useAction(props.act)
  // By the second half of a double click, another card's button may have moved under the pointer.
  const click = ({ detail: clicks }: MouseEvent): void => void (clicks < 2 && run())
  return (
    <>
      <button type="button" class={props.primary ? 'primary' : undefined} aria-disabled={busy} onClick={click}>
        {props.children}
      </button>
      {error ? <Failure error={error} /> : null}
    </>
  )
}

interface DialogProps {
  title: string
  confirm: string
  /** In place of "Cancel", where that could be taken for the action itself. */
  dismiss?: string
  danger?: boolean
  act: Act
  children: ComponentChildren
}

const opened = new Store<VNode | null>(null)
const closeOpened = (): void => opened.set(null)
place.subscribe(closeOpened)

/**
 * The dialog is drawn apart from the view, with what it was given now. So no refresh can close it, or change what it
 * is about, between the reading and the confirming.
 */
export const openDialog = (dialog: VNode): void => opened.set(dialog)

export function OpenedDialog(): VNode {
  const dialog = useStore(opened)
  return <Fragment key={dialog}>{dialog}</Fragment>
}

/** Stays open, with what was typed, until its action succeeds. Once that has begun, nothing can cancel it. */
export function Dialog({ onClose = closeOpened, ...props }: DialogProps & { onClose?: () => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null)
  const titleId = useId()
  const { busy, error, run } = useAction(props.act)
  useLayoutEffect(() => dialog.current?.showModal(), [])
  const close = (): void => dialog.current?.close()
  const submit = (event: Event): void => {
    event.preventDefault()
    void run().then((done) => done && close())
  }
  return (
    <dialog ref={dialog} aria-labelledby={titleId} closedby={busy ? 'none' : 'closerequest'} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={titleId}>{props.title}</h2>
        {props.children}
        {error ? <Failure error={error} /> : null}
        <div class="actions">
          {busy ? (
            <span class="quiet" role="status">
              Working…
            </span>
          ) : (
            <button type="button" onClick={close}>
              {error instanceof ApiError ? 'Close' : (props.dismiss ?? 'Cancel')}
            </button>
          )}
          <button class={props.danger ? 'danger' : 'primary'} aria-disabled={busy}>
            {props.confirm}
          </button>
        </div>
      </form>
    </dialog>
  )
}

export function DialogButton({ label, primary, ...dialog }: DialogProps & { label: string; primary?: boolean }): VNode {
  return (
    <button class={primary ? 'primary' : undefined} onClick={() => openDialog(<Dialog {...dialog} />)}>
      {label}
    </button>
  )
}
