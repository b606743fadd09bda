import type { VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { ApiError } from '../api/request'
import type { Answer, OpenRequest } from '../api/shapes'
import { change } from '../api/threads'
import { personName } from '../format'
import { ActionButton, Dialog, openDialog } from '../parts/actions'
import { Json, LongText, Time } from '../parts/values'
import { linkWith } from '../place'
import { FieldInput, typedAtFirst, type Typed } from './field'

/** Who a request is put to if its turn had no user. Whoever acts as nobody answers it. */
const OPERATOR = 'operator'

type Answered = Answer<'answerRequest'>

const endings: Record<Answered['status'], string> = {
  open: 'Your approval is counted. The request waits for others too.',
  approved: 'Approved.',
  denied: 'Denied.',
  answered: 'Your answer was sent.',
  expired: 'The request has expired.',
  withdrawn: 'The request has been withdrawn.',
}

function describe({ changed, status }: Answered): string {
  if (changed || status === 'open') return endings[status]
  return `Your answer came too late, and changed nothing. The request ${status === 'expired' ? 'has' : 'was'} ${status}.`
}

interface Props {
  request: OpenRequest
  actingAs?: string
  gone: boolean
}

export function RequestCard({ request, actingAs, gone }: Props): VNode {
  const { id, kind, name, title = name, text, input, fields, requestedBy, mayRepeat, expiresAt, askedOf } = request
  const [edits, setEdits] = useState(new Map<string, Typed>())
  const [problems, setProblems] = useState(new Map<string, string>())
  const form = useRef<HTMLFormElement>(null)
  // In a long form the first fault may be out of view.
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [problems])
  const values = fields.map((field) => ({ field, typed: edits.get(field.name) ?? typedAtFirst(field) }))
  const changed = values.filter(({ field, typed }) => String(typed) !== String(typedAtFirst(field)))
  const byName = (some: typeof values): object =>
    Object.fromEntries(some.map(({ field, typed }) => [field.name, typed]))

  const answer = async (body: object): Promise<string> =>
    describe(await change('POST', `requests/${encodeURIComponent(id)}`, { body, query: { user: actingAs } }))
  const submit = async (): Promise<string | undefined> => {
    // A date that is half typed reads as empty.
    if (!form.current?.reportValidity()) return undefined
    setProblems(new Map())
    try {
      return await answer(kind === 'form' ? { value: byName(values) } : { approved: true, input: byName(changed) })
    } catch (error) {
      const refused = new Map(Object.entries((error instanceof ApiError && error.fields) || {}))
      setProblems(refused)
      const isAllShown = [...refused.keys()].every((name) => fields.some((field) => field.name === name))
      if (refused.size === 0 || !isAllShown) throw error
      return undefined
    }
  }

  const others = askedOf?.includes(OPERATOR) ? undefined : askedOf
  const label = kind === 'form' ? 'Form' : 'Approval'
  return (
    <article class={gone ? 'card gone' : 'card'} aria-label={`${label} ${title}`} tabIndex={-1}>
      <header class="card-head">
        <h2>{title}</h2>
        <span class={gone ? 'badge plain' : 'badge warn'}>{gone ? 'No longer listed' : label}</span>
        {requestedBy && <span class="quiet">for {personName(requestedBy)}</span>}
        {expiresAt && (
          <span class="totals quiet">
            Expires <Time time={expiresAt} />
          </span>
        )}
      </header>
      <form ref={form} class="card-body request" onSubmit={(event) => event.preventDefault()}>
        {text && (
          <p dir="auto">
            <LongText text={text} />
          </p>
        )}
        {mayRepeat && <p class="notice warn">An earlier call of this tool may already have taken effect.</p>}
        {input !== undefined && <Json value={input} />}
        {others ? (
          <div class="actions">
            {others.map((person) => (
              <a key={person} href={linkWith('as', [person])}>
                Act as {person}
              </a>
            ))}
          </div>
        ) : (
          <>
            {values.map(({ field, typed }) => (
              <FieldInput
                key={field.name}
                {...{ field, typed }}
                problem={problems.get(field.name)}
                onInput={(now) => setEdits((before) => new Map(before).set(field.name, now))}
              />
            ))}
            <div class="actions">
              <ActionButton primary act={submit}>
                {kind === 'form' ? 'Submit' : changed.length > 0 ? 'Approve with changes' : 'Approve'}
              </ActionButton>
              {kind === 'approval' && (
                <button type="button" onClick={() => openDialog(<Denial title={title} answer={answer} />)}>
                  Deny…
                </button>
              )}
            </div>
          </>
        )}
      </form>
    </article>
  )
}

function Denial({ title, answer }: { title: string; answer: (body: object) => Promise<string> }): VNode {
  const [reason, setReason] = useState('')
  return (
    <Dialog title={`Deny ${title}?`} confirm="Deny" danger act={() => answer({ approved: false, reason })}>
      <label>
        Reason, if you want to give one
        <textarea rows={3} maxLength={1000} value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
      </label>
    </Dialog>
  )
}
