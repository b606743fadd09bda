// The inputs of a form, or of the arguments that an approver may change. The host checks the values.
import { useId, useState, type ReactNode } from 'react'
import type { Field, Refusal } from './api'

export type Values = Record<string, string | string[]>

interface Props {
  fields: Field[]
  /** Leaves out the fields that the user has not touched. */
  onlyChanged?: boolean
  submit(values: Values): Promise<Refusal['fields']>
  children: ReactNode
}

function firstValue({ kind, many, value }: Field): Values[string] {
  if (many) return ((value ?? []) as unknown[]).map(String)
  const text = String((value as string | number | boolean | null | undefined) ?? '')
  return kind === 'date' ? text.slice(0, 10) : text
}

export function Fields({ fields, onlyChanged, submit, children }: Props): ReactNode {
  const [changed, setChanged] = useState<Values>({})
  const [problems, setProblems] = useState<Refusal['fields']>()
  const [sending, setSending] = useState(false)
  const values = { ...Object.fromEntries(fields.map((field) => [field.name, firstValue(field)])), ...changed }
  async function send(): Promise<void> {
    setSending(true)
    setProblems(await submit(onlyChanged ? changed : values))
    setSending(false)
  }
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault()
        if (!sending) void send()
      }}
    >
      {fields.map((field) => (
        <Input
          key={field.name}
          {...{ field, value: values[field.name]!, problem: problems?.[field.name] }}
          change={(value) => {
            setChanged({ ...changed, [field.name]: value })
            setProblems({ ...problems, [field.name]: '' })
          }}
        />
      ))}
      {problems?.[''] && <p className="problem">{problems['']}</p>}
      <footer>{children}</footer>
    </form>
  )
}

function Input(props: {
  field: Field
  value: Values[string]
  problem?: string
  change(value: Values[string]): void
}): ReactNode {
  const { field, value, problem, change } = props
  const { kind, required } = field
  const id = useId()
  const label = required ? field.label : `${field.label} (optional)`
  const choices =
    kind === 'boolean'
      ? Object.entries({ true: 'Yes', false: 'No' })
      : field.choices?.map((one) => [String(one), String(one)] as const)
  const note = (
    <small id={`${id}-problem`} className="problem">
      {problem}
    </small>
  )
  if (Array.isArray(value)) {
    const toggle = (choice: string): void =>
      change(value.includes(choice) ? value.filter((one) => one !== choice) : [...value, choice])
    return (
      <fieldset className="field">
        <legend>{label}</legend>
        {choices?.map(([choice]) => (
          <label key={choice}>
            <input type="checkbox" checked={value.includes(choice)} onChange={() => toggle(choice)} /> {choice}
          </label>
        ))}
        {note}
      </fieldset>
    )
  }
  const common = {
    ...{ id, value, required, 'aria-invalid': !!problem, 'aria-describedby': `${id}-problem` },
    onChange: ({ target }: { target: { value: string } }) => change(target.value),
  }
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {choices ? (
        <select {...common}>
          <option />
          {choices.map(([choice, text]) => (
            <option key={choice} value={choice}>
              {text}
            </option>
          ))}
        </select>
      ) : (
        <input
          {...common}
          type={kind === 'date' ? 'date' : 'text'}
          inputMode={kind === 'number' ? 'decimal' : 'text'}
        />
      )}
      {note}
    </div>
  )
}
