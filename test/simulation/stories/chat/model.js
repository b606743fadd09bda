// The simulated model. Like a real one, it asks again for a call whose outcome is unknown.
const { build } = require('../../world/build')
const { call, modelOf, say } = require('../../world/model')
const { SECOND } = require('../../world/timeline')

const CALLS = {
  pay: ['pay', 'look'],
  charge: ['pay'],
  chart: ['chart'],
  deny: ['grant'],
  ignore: ['grant'],
  ...Object.fromEntries(['vote', 'assign', 'settle', 'cut', 'carry'].map((name) => [name, [name]])),
  blunder: ['broken', 'no_such_tool', 'pay'],
  ...Object.fromEntries(['wire', 'dawdle', 'vanish', 'grant', 'order', 'rush', 'remind', 'mail'].map((n) => [n, [n]])),
}
const HALF = 'Half of an ans'

function callsArePaired(messages) {
  const count = (message, type) =>
    Array.isArray(message?.content) ? message.content.filter((p) => p.type === type) : []
  return [undefined, ...messages].every(
    (message, index) => count(message, 'tool-call').length === count(messages[index], 'tool-result').length,
  )
}

function decide({ instructions, messages, onChunk }, { world }) {
  if (!callsArePaired(messages)) world.surprises.push('The model was shown a tool call parted from its result.')
  const start = messages.findLastIndex(({ role }) => role === 'user')
  const [{ content: text }, ...steps] = messages.slice(start)
  // Only compaction gives instructions.
  if (instructions) return say('Much was said.')

  const news = /call of (\w+) with .*"(j\d+)".* is now (\w+)/.exec(text)
  if (news) return say(`${news[2]} has news: ${news[1]} is ${news[3]}`)
  const [verb, job] = text.split(' ')
  if (verb === 'filtered') throw new build.ModelError('filtered', 'The prompt was filtered.')
  if (verb === 'flaky') {
    const attempt = world.on.attempt(`model ${job}`)
    if (attempt === 1) throw new build.ModelError('unavailable', '429', 2 * SECOND)
    if (attempt === 2) onChunk(HALF)
    if (attempt === 2) throw new build.ModelError('unavailable', 'The answer was cut off.')
  }
  if (steps.length === 0 && CALLS[verb]) return call(CALLS[verb], verb === 'blunder' ? { of: job } : { job })
  const unknown = steps.length === 2 && steps[1].content.find(({ output }) => output.value?.status === 'unknown')
  return unknown ? call([unknown.toolName], { job }) : say(`${job} is answered (${verb})`)
}

const answer = modelOf(decide, ({ messages }) => (messages.at(-1).content.startsWith?.('ponder') ? 20 * SECOND : 300))

module.exports = { answer, HALF }
