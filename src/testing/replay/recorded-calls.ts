// Answers a replay's calls from those that the turn made. Nothing here can run one.
import type { ModelMessage, ToolResultPart } from 'ai'
import type { RunnableTool, StepOptions } from '../../agent/agent'
import { partsOf } from '../../agent/model/parts'
import type { ModelAnswer } from '../../agent/model/ports'
import { parseInput, steadyPartOf, storedCall } from '../../agent/tools/input'
import { sortedJson } from '../../record/names'
import type { ToolExecution } from '../../record/views'
import * as forModel from '../../words/for-model'
import type { RecordedTurn } from './recorded-turn'
import { revived } from './thread-export'

export interface ReplayedCall {
  /** A tool's, a sub-agent's or a step's name. */
  toolName: string
  input: unknown
  /** False for a call that is `readOnly`. */
  hasEffects: boolean
  /** Set if the recorded turn made no such call. The replay ended there, since it had no result to give. */
  isNew?: true
}

type Output = ToolResultPart['output']

/** A call as the history has it. One that was refused has no execution. */
interface Asked {
  toolName: string
  args: string
  output: Output | undefined
}

interface Made {
  execution: ToolExecution
  asked: Asked | undefined
  isMet?: boolean
}

const refusal = (value: string): Output => ({ type: 'error-text', value })
const isError = ({ output }: Asked): boolean => output?.type === 'error-text'

function askedIn({ rest }: RecordedTurn): Asked[] {
  const asked: Asked[] = []
  // Some servers give the calls of every step the same ids.
  const latest = new Map<string, Asked>()
  for (const part of rest.flatMap((message) => partsOf(revived(message) as ModelMessage))) {
    if (part.type === 'tool-call' && !part.providerExecuted) {
      const call = { toolName: part.toolName, args: sortedJson(part.input), output: undefined }
      asked.push(call)
      latest.set(part.toolCallId, call)
    }
    if (part.type === 'tool-result') Object.assign(latest.get(part.toolCallId) ?? {}, { output: part.output })
  }
  return asked
}

/** For a turn whose messages the history lacks, as when it failed. */
function outputOf({ status, result = null, modelOutput, error }: ToolExecution): Output {
  if (status === 'failed') return refusal(error ?? 'The tool failed.')
  if (status !== 'completed') return { type: 'json', value: { status } }
  return (modelOutput ?? { type: typeof result === 'string' ? 'text' : 'json', value: result }) as Output
}

export class RecordedCalls {
  readonly after: ReplayedCall[] = []
  readonly #made: Made[]
  readonly #refused: Asked[]
  /** The names of what has no effect. The agent's present word on a name overrules the recorded one. */
  readonly #readOnly = new Map<string, boolean>()

  constructor(recorded: RecordedTurn) {
    const left = askedIn(recorded)
    this.#made = recorded.executions.map((execution) => {
      const fit = left.filter(
        (one) => one.toolName === execution.toolName && (!isError(one) || execution.status === 'failed'),
      )
      const asked = fit.find(({ args }) => args === sortedJson(execution.input)) ?? fit[0]
      if (asked) left.splice(left.indexOf(asked), 1)
      return { execution, asked }
    })
    this.#refused = left
    for (const { name, readOnly } of recorded.setup?.tools ?? []) this.declare(name, readOnly)
  }

  declare(name: string, readOnly: boolean | undefined): void {
    this.#readOnly.set(name, readOnly === true)
  }

  get before(): ReplayedCall[] {
    return this.#made.map(({ execution }) => this.#call(execution))
  }

  get hasEnded(): boolean {
    return this.after.some(({ isNew }) => isNew)
  }

  /** Whether the two sides differ in their calls with effects, in whatever order they came. */
  get changed(): boolean {
    const isMissed = ({ execution, isMet }: Made): boolean => !isMet && this.#call(execution).hasEffects
    return this.#made.some(isMissed) || this.after.some(({ isNew, hasEffects }) => isNew && hasEffects)
  }

  /** What the model is told of its call. Undefined if the call is new. */
  async answer(call: ModelAnswer['calls'][number], tools: Record<string, RunnableTool>): Promise<Output | undefined> {
    const { toolName, input: args } = call
    const tool = Object.hasOwn(tools, toolName) ? tools[toolName] : undefined
    if (!tool) return refusal(`There is no such tool. The tools are: ${Object.keys(tools).join(', ')}.`)
    if (call.malformed) return refusal(forModel.MALFORMED_CALL)
    const parsed = await parseInput(tool, args)
    if ('error' in parsed) return refusal(`The arguments are invalid. Correct them and call again. ${parsed.error}`)

    const { input } = await storedCall(tool, args, parsed.value)
    // A schema that makes values up, such as an id, never gives the recorded input again.
    const isMadeUp = (await steadyPartOf(tool, args, input)) !== input
    const made = this.#find(toolName, ({ execution, asked }) =>
      isMadeUp ? asked?.args === sortedJson(args) : sortedJson(execution.input) === sortedJson(input),
    )
    const isSame = (one: Asked): boolean => one.toolName === toolName && one.args === sortedJson(args)
    // A refusal for its arguments or its name no longer holds, since the present tool has accepted the call.
    const refused = made ? undefined : this.#refused.find((one) => isSame(one) && !wasUnfit(one))
    if (refused?.output) {
      this.#refused.splice(this.#refused.indexOf(refused), 1)
      return refused.output
    }
    this.after.push({ ...this.#call({ toolName, input }), ...(!made && { isNew: true }) })
    return made && (made.asked?.output ?? outputOf(made.execution))
  }

  /** A handler's `turn.step`, which never calls the step's function. */
  step(name: string, { readOnly }: StepOptions = {}): unknown {
    this.declare(name, readOnly)
    const { execution } = this.#find(name, () => true) ?? {}
    this.after.push({ ...this.#call({ toolName: name, input: execution?.input }), ...(!execution && { isNew: true }) })
    if (execution?.status === 'completed') return execution.result
    throw new Error(execution?.error ?? `The step "${name}" has no recorded result.`)
  }

  /** A call with effects answers once. One that only reads answers as often as it is made. */
  #find(toolName: string, fits: (made: Made) => boolean): Made | undefined {
    const fitting = this.#made.filter((made) => made.execution.toolName === toolName && fits(made))
    const made = fitting.find(({ isMet }) => !isMet) ?? (this.#readOnly.get(toolName) ? fitting.at(-1) : undefined)
    if (made) made.isMet = true
    return made
  }

  #call({ toolName, input }: { toolName: string; input: unknown }): ReplayedCall {
    return { toolName, input, hasEffects: !this.#readOnly.get(toolName) }
  }
}

function wasUnfit({ output }: Asked): boolean {
  return (
    output?.type === 'error-text' && /^(The arguments|There is no such tool|It is not available)/.test(output.value)
  )
}
