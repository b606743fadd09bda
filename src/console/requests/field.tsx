import type { VNode } from 'preact'
import { useId } from 'preact/hooks'
import type { Field } from '../api/shapes'

/** Values stay as they were typed. The API reads them as it reads a card's, and says what is wrong with each. */
export type Typed = string | string[]

export function typedAtFirst({ kind, many, value }: Field): Typed {
  if (many) return Array.isArray(value) ? value.map(String) : []
  const text = ['string', 'number', 'boolean'].includes(typeof value) ? String(value) : ''
  return kind === 'date' ? text.slice(0, 10) : text
}

interface Props {
  field: Field
  typed: Typed
  problem?: string
  onInput(typed: Typed): void
}

export function FieldInput({ field, typed, problem, onInput }: Props): VNode {
  const { kind, label, required, many, choices = [] } = field
  const id = useId()
  const marks = { 'aria-invalid': problem !== undefined, 'aria-describedby': problem && `${id}-problem` }
  const name = (
    <>
      {label} {!required && <small class="quiet">optional</small>}
    </>
  )
  const refusal = problem && (
    <small id={`${id}-problem`} class="problem" role="alert">
      {problem}
    </small>
  )
  if (many) {
    const chosen = [typed].flat()
    const toggle = (choice: string): void =>
      onInput(chosen.includes(choice) ? chosen.filter((other) => other !== choice) : [...chosen, choice])
    return (
      <fieldset class="field" {...marks}>
        <legend>{name}</legend>
        <div class="actions">
          {choices.map(String).map((choice) => (
            <label key={choice}>
              <input type="checkbox" checked={chosen.includes(choice)} onChange={() => toggle(choice)} /> {choice}
            </label>
          ))}
        </div>
        {refusal}
      </fieldset>
    )
  }

  const input = {
    ...{ id, value: typed as string, 'aria-required': required, ...marks },
    onInput: (event: Event) => onInput((event.currentTarget as HTMLInputElement).value),
  }
  const options = kind === 'boolean' ? Object.entries({ true: 'Yes', false: 'No' }) : choices.map((one) => [one, one])
  return (
    <div class="field">
      <label for={id}>{name}</label>
      {kind === 'text' && <textarea rows={1} dir="auto" {...input} />}
      {kind === 'number' && <input autocomplete="off" {...input} />}
      {kind === 'date' && <input type="date" {...input} />}
      {(kind === 'choice' || kind === 'boolean') && (
        <select {...input}>
          <option value="" />
          {options.map(([value, text]) => (
            <option value={value}>{text}</option>
          ))}
        </select>
      )}
      {refusal}
    </div>
  )
}
