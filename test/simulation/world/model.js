// What the stories' models have in common.
const { build } = require('./build')

const usage = { inputTokens: 1, outputTokens: 1 }

const say = (text) => ({ message: { role: 'assistant', content: text }, text, calls: [], usage })

/** Like a real model, it reuses call ids. */
function call(names, input) {
  const calls = names.map((toolName, index) => ({ callId: `call_${index}`, toolName, input }))
  const content = calls.map(({ callId, ...rest }) => ({ type: 'tool-call', toolCallId: callId, ...rest }))
  return { message: { role: 'assistant', content }, text: '', calls, usage }
}

/** A model that gives what `decide(request, host)` does, by a call that can meet a fault. */
const modelOf =
  (decide, takesMs = () => 300) =>
  (host, request) =>
    host
      .call('model', request.instructions ? 'instructed' : 'step', () => decide(request, host), {
        takesMs: takesMs(request),
      })
      .catch((e) => Promise.reject(e instanceof build.Unreachable ? new build.ModelError('unavailable', 'Lost.') : e))

module.exports = { call, modelOf, say }
