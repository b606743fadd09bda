// With `beforeReply` set, the model's words are shown and stored only as the hook lets them through.
import type { BeforeReplyContext } from '../../agent/agent'
import { errorCode, TurnkeepError } from '../../errors'
import type { Reply } from '../../record/head'
import { asText, repliesOf } from '../replies/given-replies'
import type { Run } from '../run/run'
import { callHook } from './call-hook'

type Words = Pick<BeforeReplyContext, 'text' | 'output' | 'final'>

/** The replies that take the place of the words. */
export async function checkWords(run: Run, words: Words): Promise<Reply[]> {
  const { agent } = run.services
  if (!agent.beforeReply || words.text.trim() === '') return repliesOf(words.text)
  return callHook(
    run,
    'beforeReply',
    async (context) => repliesOf((await agent.beforeReply?.({ ...context, ...words })) ?? words.text),
    // The error's message may well quote what it objects to.
    (error) => new TurnkeepError('reply_withheld', `"beforeReply" failed with ${errorCode(error)}.`),
  )
}

/** Gives undefined if the hook lets nothing of it through. */
export async function checkSummary(run: Run, text: string): Promise<string | undefined> {
  const replies = await checkWords(run, { text, output: undefined, final: false }).catch((error: unknown) =>
    errorCode(error) === 'reply_withheld' ? [] : Promise.reject(error),
  )
  const summary = asText(replies)
  if (summary.trim() !== '') return summary
  run.services.log('warn', 'summary.withheld', { threadId: run.thread.id })
  return undefined
}
