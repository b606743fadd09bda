import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import { ActionButton } from '../parts/actions'
import { useStore } from '../store'
import { draft } from './session'

interface Props {
  busy: boolean
  onSend(text: string): void
  onStop?: () => Promise<void>
}

export function Composer({ busy, onSend, onStop }: Props): VNode {
  const text = useStore(draft)
  const box = useRef<HTMLTextAreaElement>(null)
  useEffect(() => box.current?.focus(), [])

  const submit = (event: Event): void => {
    event.preventDefault()
    const typed = draft.value.trim()
    if (busy || !typed) return
    onSend(typed)
    draft.set('')
    box.current?.focus()
  }
  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        placeholder="Message the agent"
        value={text}
        onInput={(event) => draft.set(event.currentTarget.value)}
        onKeyDown={(event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && submit(event)}
      />
      {onStop && <ActionButton act={onStop}>Stop</ActionButton>}
      <button class="primary" aria-disabled={busy || !text.trim()}>
        Send
      </button>
    </form>
  )
}
