import { use } from '../stage'
import { acquaintance, begin, withCard, type Studio } from './scene'

/** A paused app with a disabled tool, its usage, a spent budget, and the work that the pause holds up. */
export async function recordControls({ stage, startHost }: Studio) {
  const host = await startHost()
  const leaver = await acquaintance(stage)
  const spender = stage.activities()
  stage.model.next({ text: 'That was dear.', usage: { input: 60_000, cached: 1000 } })
  await stage.say(spender, 'spend it all', 'dear')
  const approved = await withCard(stage, begin(stage, use('pay', 'paid after the pause')))
  await stage.hears(approved, 'Result')
  await stage.reaches(approved, 'waiting')

  await stage.ok('PUT', 'controls', { paused: true, disabledTools: ['act'] })
  const kept = stage.activities()
  const message = await stage.say(kept, 'anyone there?', 'paused')
  await stage.click(approved, approved.card.actions[0])
  await stage.hears(approved, 'paused')
  const usage = {}
  for (const by of ['day', 'user', 'model']) usage[by] = (await stage.ok('GET', `usage?by=${by}`)).usage
  await host.kill()
  return { leaver, spender, approved, kept: { ...kept, message }, usage }
}
