// Decides which calls someone must hear of when the model will not tell them, and how each stands. A failure, a stop,
// a late Stop on a reply, the dismissal of a sub-agent and a rewind all ask here. Otherwise the act could be asked for again.
import { asksSomeone } from '../../record/calls'
import type { Call } from '../../record/head'
import type { Standing } from '../../words/for-people'
import { effectOf, mayHaveActed } from '../calls/effects'

function standingOf(call: Call, isNews: boolean): Standing {
  const { status, kind, attempts } = call
  // A sub-agent tells of its own doubts.
  if (effectOf(call) === 'unknown' && kind !== 'child') return 'unknown'
  if (isNews && (attempts === 0 || asksSomeone(call))) return 'notRun'
  if (status === 'failed') return kind === 'child' ? 'subAgentFailed' : 'failed'
  if (status === 'waiting') return 'underWay'
  return status === 'completed' || status === 'unknown' ? status : 'unclear'
}

/** `news` has the ids of the calls that a turn was to report. They are told of even if they did nothing. */
export function effectsToTell(calls: Call[], news: string[] = []): { call: Call; standing: Standing }[] {
  return calls.flatMap((call) => {
    const isNews = news.includes(call.id)
    return isNews || mayHaveActed(call) ? { call, standing: standingOf(call, isNews) } : []
  })
}
