import { waitFor } from '../../support/host'
import type { Studio } from './scene'

/** A hosted bot: a finished conversation, and turns killed after a step and on both sides of the user state's write. */
export async function recordBot({ stage, proxy, startHost }: Studio) {
  const host = await startHost()
  const [talked, afterStep, beforeWrite, afterWrite] = Array.from({ length: 4 }, () => stage.activities())
  const message = await stage.say(talked, 'count', 'here 1, all 1')
  await stage.say(talked, 'post', 'draft')
  await stage.reaches(talked, 'idle')
  const draftId = stage.connector.calls.find(({ activity }) => activity?.text === 'draft').id
  await stage.say(beforeWrite, 'count', 'here 1, all 1')

  let held = 0
  const hold = () => new Promise(() => held++)
  const userWrite =
    ({ user }) =>
    ({ kind, url, body }) =>
      kind === 'write' && url.includes('/data/') && body.includes(user.id)
  proxy.inject(userWrite(beforeWrite), { before: hold }, Infinity)
  proxy.inject(userWrite(afterWrite), { loseAnswer: true, meanwhile: hold })
  const cut = Promise.allSettled([
    stage.post(afterStep.message('pay held')),
    stage.post(beforeWrite.message('pay before')),
    stage.post(afterWrite.message('pay after')),
  ])
  await waitFor(() => held >= 2 && stage.count('held'))
  await host.kill()
  await cut
  return { talked: { ...talked, message, draftId }, afterStep, beforeWrite, afterWrite }
}
