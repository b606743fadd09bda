// Each service has rules of its own for schemas, and refuses a whole request for one. If it names a server's tool, the
// model is asked without that tool. An author's own tool is not left out: they can correct it, and should hear of it.
import { ModelError, type Model, type ModelAnswer, type ModelRequest } from './ports'

type Tools = ModelRequest['tools']

/** The providers that have refused a schema. It is forgotten with the server's list, of which it is a part. */
const refusers = new WeakMap<object, Set<string>>()

/** OpenAI gives the name. Anthropic, Google and some of OpenAI's checks give the place in the request. */
const BY_NAME = /schema for (?:function|tool) ['"]([\w-]+)/i
const BY_PLACE = [
  /function_?declarations\[(\d+)\]/i,
  /\btools[.[](\d+)\]?\.(?:custom|function|input_schema|parameters)\b/,
]

function toolAtFault(error: unknown, tools: Tools): Tools[string] | undefined {
  if (!(error instanceof ModelError) || error.kind !== 'refused') return undefined
  const place = BY_PLACE.map((pattern) => pattern.exec(error.message)?.[1]).find(Boolean)
  const name = BY_NAME.exec(error.message)?.[1] ?? Object.keys(tools)[Number(place)]
  const tool = name === undefined ? undefined : tools[name]
  return tool?.toolsetTool === undefined ? undefined : tool
}

export async function withoutRefusedTools(
  { provider }: Model,
  all: Tools,
  ask: (tools: Tools) => Promise<ModelAnswer>,
): Promise<ModelAnswer> {
  const refusedTools: string[] = []
  for (;;) {
    const offered = Object.entries(all).filter(([, { inputSchema }]) => !refusers.get(inputSchema)?.has(provider))
    const tools = Object.fromEntries(offered)
    try {
      return { ...(await ask(tools)), ...(refusedTools.length > 0 && { refusedTools }) }
    } catch (error) {
      const tool = toolAtFault(error, tools)
      if (!tool) throw error
      refusers.set(tool.inputSchema, (refusers.get(tool.inputSchema) ?? new Set<string>()).add(provider))
      refusedTools.push(...offered.flatMap(([name, one]) => (one === tool ? name : [])))
    }
  }
}
