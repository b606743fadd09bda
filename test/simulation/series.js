// A series is the tour of one act, with each fault at each of its calls, or a story's mixes. However few of a series'
// schedules are run, they are spread over the whole of it.
const { FAULTS, runSchedule, toursOf } = require('./schedules')
const { stories } = require('./stories')

const KINDS = Object.keys(FAULTS)
const GOLDEN = (Math.sqrt(5) - 1) / 2
/** What the quick run spends on a tour, in calls. */
const QUICK_CALLS = 400
const MIXES = 10_000

const gcd = (a, b) => (b === 0 ? a : gcd(b, a % b))

/** Steps of the golden ratio leave no wide gap at any point, and come to every place once. */
function strideOver(length) {
  let stride = Math.round(length * GOLDEN)
  while (gcd(stride, length) > 1) stride++
  return stride
}

async function tourSeries(name, { quick }) {
  const { calls } = await runSchedule(name)
  const places = calls * KINDS.length
  const stride = strideOver(places)
  const placeAt = (index) => (index * stride) % places
  return {
    weight: 1,
    length: 1 + (quick ? Math.floor(QUICK_CALLS / calls) : places),
    nameAt: (index) =>
      index === 0
        ? name
        : `${name}:${KINDS[placeAt(index) % KINDS.length]}@${Math.floor(placeAt(index) / KINDS.length) + 1}`,
  }
}

function mixSeries(storyName, { quick, minutes, mixes, from = 1 }) {
  const weight = Math.max(10, Object.keys(stories[storyName].acts).length)
  const length = mixes ?? (quick ? 2 * weight : minutes ? Infinity : MIXES)
  return { weight, length, nameAt: (index) => `${storyName}:${from + index}` }
}

/** `only` names a story, one of its acts, or `<story>:mixes`. */
async function seriesFor(options) {
  const { only, mixes } = options
  const wanted = (name) => !only || `${name}:`.startsWith(`${only}:`)
  const series = []
  for (const [storyName, story] of Object.entries(stories)) {
    if (wanted(`${storyName}:mixes`)) series.push({ kind: 'mixes', ...mixSeries(storyName, options) })
    for (const name of mixes ? [] : toursOf(story).map((act) => `${storyName}:${act}`)) {
      if (wanted(name)) series.push({ kind: 'tours', ...(await tourSeries(name, options)) })
    }
  }
  if (series.length === 0) throw new Error(`No story or act is named ${only}.`)
  return series
}

/**
 * One worker's share. The series that has had the least time goes next, so all advance together. A part is every so
 * many schedules of each series, and is the same however many workers share it.
 */
async function* runSeries(options, { worker, workers }) {
  const { minutes = Infinity, part = 1, parts = 1 } = options
  const endAt = Date.now() + minutes * 60_000
  const all = await seriesFor(options)
  let open = all.map((series, place) => ({
    ...series,
    next: part - 1 + parts * ((worker + place) % workers),
    spent: 0,
  }))
  while (Date.now() < endAt && (open = open.filter(({ next, length }) => next < length)).length > 0) {
    const series = open.reduce((a, b) => (b.spent < a.spent ? b : a))
    const name = series.nameAt(series.next)
    const outcome = await runSchedule(name)
    series.next += parts * workers
    series.spent += outcome.calls / series.weight
    yield { name, kind: series.kind, ...outcome }
  }
}

module.exports = { runSeries, strideOver }
