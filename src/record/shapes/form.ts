// What a person can fill in on a card: the fields of a form, and those of a call that its approver may change.

export type Choice = string | number

export type FieldKind =
  | { kind: 'text'; maxLength?: number }
  | { kind: 'number'; whole?: true }
  | { kind: 'boolean' }
  /** A day, as in `2027-01-31`. With `asDate`, the schema takes it as a `Date`. */
  | { kind: 'date'; asDate?: true }
  | { kind: 'choice'; choices: Choice[]; many?: true }

export type FormField = FieldKind & {
  name: string
  label: string
  /** What an empty input stands for. Without this, the field is required. */
  empty?: 'absent' | 'null'
  /** What the input holds at first. */
  value?: unknown
}

/** The input of a form's step. */
export interface Form {
  text: string
  fields: FormField[]
}

/** What is wrong with the values that someone gave, by field. The empty name stands for the values as a whole. */
export type Problems = Record<string, string>
