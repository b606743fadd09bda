// A workflow is one function that can wait. docs/workflows.md describes it.
import type { FlexibleSchema } from 'ai'
import type { User } from '../record/views'
import type { StorageV2 } from '../storage/contract'
import type { Agent, ScheduledMessage, SendResult, StepContext, StepOptions, ToolOptions } from './agent'
import type { Duration } from './duration'

export interface FlowStepOptions<Result> extends StepOptions {
  /** How often the step is tried again if it throws. Only a `readOnly` or safe step takes this. */
  retries?: number
  /** Runs as a step of its own if the workflow throws later, or the task is cancelled. */
  undo?(result: Result, context: StepContext): unknown
  /** With `safe`, an undo whose answer was lost runs again under the same key, and `retries` holds for it too. */
  undoReplay?: 'never' | 'safe'
}

/** What a card can take in. Any other kind of field does not compile. */
export type FormValue = string | number | boolean | Date | null | undefined | readonly (string | number)[]

export interface FormOptions<Value> {
  /** The ids or Entra object ids of those who are asked. */
  of: readonly string[]
  text: string
  /** An object whose fields are texts, numbers, choices, dates, or yes or no. */
  schema: FlexibleSchema<Value>
  /** If nobody has answered by then, everyone gets the card once more. */
  remindAfter?: Duration
  timeout?: Duration
}

export interface FormAnswer<Value> {
  value: Value
  by: User
}

/** What a workflow's function does its work through. Use each name once in a task. */
export interface Flow {
  /** The task's id. */
  readonly id: string
  /** Who began the task, if a person did. */
  readonly user: User | undefined
  /** The workflow's `version` when the task began. */
  readonly version: number
  readonly startedAt: Date
  /** The agent's own data. What it gives may differ from one run to the next, so read it in a step. */
  readonly storage: StorageV2
  /** Runs a side effect once, and gives its stored result in every later run. */
  step<T>(name: string, run: (context: StepContext) => T | PromiseLike<T>, options?: FlowStepOptions<T>): Promise<T>
  /** Sends a form, and gives the first answer, or nothing at the timeout or if an operator has closed the form. */
  ask<Value extends { [Name in keyof Value]: FormValue }>(
    name: string,
    form: FormOptions<Value>,
  ): Promise<FormAnswer<Value> | undefined>
  sleep(name: string, until: Duration | Date): Promise<void>
  /** Gives the event of this name, even if it came before the wait began, or nothing at the timeout. */
  waitFor<T = unknown>(name: string, options: { timeout: Duration }): Promise<{ value: T } | undefined>
  waitFor<T = unknown>(name: string, options?: { timeout?: undefined }): Promise<{ value: T }>
  waitFor<T = unknown>(name: string, options?: { timeout?: Duration }): Promise<{ value: T } | undefined>
  /** Gives the answer of one of the agent's `agents`: its text or, if it has one, its `output`. */
  delegate<T = string>(name: string, to: { agent: string; task: string }): Promise<T>
  /** Puts a message into a thread, once. Someone who cannot be reached is a result, and not an error. */
  send(name: string, message: ScheduledMessage): Promise<SendResult>
}

/** The options of a tool count where the workflow is also listed in `tools`. */
export interface WorkflowDefinition<Input = unknown, Result = unknown> extends Omit<
  ToolOptions<Input>,
  'readOnly' | 'replay'
> {
  description?: string
  inputSchema: FlexibleSchema<Input>
  /** 1 by default. A task keeps the one that it began under, as `flow.version`. */
  version?: number
  /** It runs again from its start after every wait, so all that has an effect or can differ belongs in a step. */
  run(input: Input, flow: Flow): Result | PromiseLike<Result>
}

export interface Workflow<Input = unknown, Result = unknown> extends WorkflowDefinition<Input, Result> {
  /** As a tool it is safe, because the same call always begins the same task. */
  readonly replay: 'safe'
  execute(): never
}

/** The engine begins a task in place of calling this. */
function execute(): never {
  throw new Error('A workflow runs only as a task. List it in the "workflows" of the app\'s own agent.')
}

/** Gives `run` the type of the schema's output. */
export function workflow<Input, Result>(definition: WorkflowDefinition<Input, Result>): Workflow<Input, Result> {
  return { ...definition, replay: 'safe', execute }
}

export function isWorkflow(value: object | undefined): value is Workflow {
  const { run, execute: own } = (value ?? {}) as Partial<Workflow>
  return typeof run === 'function' && own === execute
}

export function workflowNamed({ workflows = {} }: Pick<Agent, 'workflows'>, name: string): Workflow | undefined {
  return Object.hasOwn(workflows, name) ? (workflows[name] as Workflow) : undefined
}

/** A tool may be a copy of the workflow with other options, under another name. */
export function nameOfWorkflow({ workflows = {} }: Pick<Agent, 'workflows'>, tool: Workflow): string | undefined {
  return Object.keys(workflows).find((name) => workflows[name]?.run === tool.run)
}
