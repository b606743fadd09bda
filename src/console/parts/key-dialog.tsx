import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { keyQuestion, type KeyQuestion } from '../api/keys'
import { useStore } from '../store'
import { Dialog } from './actions'

export function KeyDialog(): VNode | null {
  const question = useStore(keyQuestion)
  return question ? <KeyForm key={question} question={question} /> : null
}

function KeyForm({ question }: { question: KeyQuestion }): VNode {
  const [typed, setTyped] = useState('')
  const answer = (key?: string): void => void (keyQuestion.value === question && question.answer(key))
  const use = (): void => {
    const key = typed.trim()
    if (!/^[!-~]+$/.test(key)) throw new Error('A key has only ASCII letters, digits and signs, and no spaces.')
    answer(key)
  }
  return (
    <Dialog title="Enter a key" confirm="Continue" act={use} onClose={() => answer()}>
      <p>
        Paste the key of the <code>{question.name}</code> function, or a host key. It is kept in this tab only.
      </p>
      {question.refused && (
        <p class="notice bad" role="alert">
          That key was refused.
        </p>
      )}
      <label>
        Key
        <input type="password" autocomplete="off" required onInput={(event) => setTyped(event.currentTarget.value)} />
      </label>
    </Dialog>
  )
}
