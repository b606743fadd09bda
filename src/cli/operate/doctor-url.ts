// Tries a deployed app from outside. The app runs the checks that need its storage, and streams what it finds.
import { EventSourceParserStream } from 'eventsource-parser/stream'
import { z } from 'zod'
import { TurnkeepError } from '../../errors'
import { finding, opening, PAUSE_MS, WAIT_SECONDS, type Finding } from '../../frontends/admin/doctor/finding'
import { isTrustworthy } from '../../http/access/identity'
import { checkFunctions, reasonOf } from './doctor-functions'

/** Beyond the wait itself, for an app that starts cold and for clearing up. */
const SPARE_SECONDS = 45

const KEY_FIX = 'Give the host key as --key or TURNKEEP_KEY. "azd hooks run postdeploy" prints the whole command.'

export async function* checkFromOutside(given: { url: string; key?: string; wait?: string }): AsyncGenerator<Finding> {
  const api = apiAddress(given.url)
  const key = (given.key ?? process.env.TURNKEEP_KEY)?.trim() || undefined
  if (key && !/^[!-~]+$/.test(key)) throw misuse('The key holds a space or a character that no key has.')
  const waitSeconds = Number(given.wait ?? WAIT_SECONDS.usual)
  if (!(waitSeconds >= 1 && waitSeconds <= WAIT_SECONDS.most))
    throw misuse(`--wait is a number of seconds from 1 to ${WAIT_SECONDS.most}.`)
  const isLocalHost = !key && api.protocol === 'http:'

  const answer = await fetch(new URL('turnkeep-doctor', api), {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(key && { 'x-functions-key': key }) },
    body: JSON.stringify({ waitSeconds }),
    // A redirect would take the key along.
    redirect: 'manual',
    signal: AbortSignal.timeout((waitSeconds + SPARE_SECONDS) * 1000),
  }).catch((error: unknown) => reasonOf(error))
  if (typeof answer === 'string') {
    const fix = 'Check the address, and that the app is started.'
    return yield { status: 'FAIL', subject: 'App', detail: `${api.origin} gave no answer (${answer}).`, fix }
  }
  if (!answer.body || !answer.headers.get('content-type')?.startsWith('text/event-stream')) {
    yield await refusal(answer, api)
    if (answer.status !== 404) yield* await checkFunctions(api, undefined, isLocalHost)
    return
  }
  const functions = yield* follow(answer.body)
  yield* await checkFunctions(api, functions, isLocalHost)
}

/** Gives the functions that the app says it serves. */
async function* follow(body: NonNullable<Response['body']>): AsyncGenerator<Finding, string[] | undefined> {
  const subject = 'Stream'
  let opened: { at: number; functions: string[] } | undefined
  let reason = 'it ended early'
  try {
    for await (const { data } of body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream())) {
      if (!opened) opened = { at: performance.now(), ...opening.parse(JSON.parse(data)) }
      else if (data !== '[DONE]') yield finding.parse(JSON.parse(data))
      else {
        const fix =
          'Turn off response buffering in any proxy or gateway before the app, and keep "enableHttpStream" on.'
        yield performance.now() - opened.at > PAUSE_MS / 4
          ? { status: 'ok', subject, detail: 'arrived piece by piece.' }
          : { status: 'FAIL', subject, detail: 'arrived all at once, so people would wait for each whole answer.', fix }
        return opened.functions
      }
    }
  } catch (error) {
    reason = reasonOf(error)
  }
  const fix =
    'Raise the timeout of any proxy or gateway before the app to 230 seconds. If there is none, run this again.'
  yield { status: 'FAIL', subject, detail: `broke off before the last check (${reason}).`, fix }
  return opened?.functions
}

async function refusal(answer: Response, api: URL): Promise<Finding> {
  const { status } = answer
  const problem = z
    .object({ code: z.string(), detail: z.string() })
    .safeParse(await answer.json().catch(() => null)).data
  const detail =
    `answered ${status} at ${api.href}turnkeep-doctor, so nothing inside it was tried. ${problem?.detail ?? ''}`.trim()
  const fixes: [applies: boolean, fix: string][] = [
    [problem?.code === 'invalid_settings', 'Set that in infra/environments.json, and run "azd provision".'],
    [status === 401 || status === 403, KEY_FIX],
    [
      status === 404,
      'Check the address, and that the app does not omit turnkeepDoctor. If it has no functions at all, its code failed to load: see the log.',
    ],
    [status < 500, "Give the function app's own address."],
  ]
  const fix = fixes.find(([applies]) => applies)?.[1] ?? 'Run this again in a minute. If it still fails, see the log.'
  return { status: 'FAIL', subject: 'App', detail, fix }
}

/** Takes the app's address, or any that azd has printed. A path without /api is taken for another route prefix. */
function apiAddress(text: string): URL {
  const typed = text.trim()
  const scheme = /^(localhost|127\.0\.0\.1)(:|$)/i.test(typed) ? 'http' : 'https'
  const url = URL.parse(typed.includes('://') ? typed : `${scheme}://${typed}`)
  if (!url || !isTrustworthy(url.href)) throw misuse('--url is an https address, or that of a local host.')
  const prefix = url.pathname.replace(/\/api\/.*/i, '/api').replace(/\/+$/, '') || '/api'
  return new URL(`${url.origin}${prefix}/`)
}

const misuse = (message: string): TurnkeepError => new TurnkeepError('invalid_arguments', message)
