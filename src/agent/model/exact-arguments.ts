// The AI SDK parses a call's arguments with `JSON.parse`, so they are looked at while they are still text.
import type { LanguageModelMiddleware } from 'ai'
import { parseExact, type LargeNumber } from '../../exact-json'

type Streamed = Awaited<ReturnType<NonNullable<LanguageModelMiddleware['wrapStream']>>>['stream']
type StreamPart = Streamed extends ReadableStream<infer Part> ? Part : never

/** Google's API holds arguments as doubles, and its provider writes their text from those. */
const parsesArguments = (provider: string): boolean => provider.startsWith('google') && !provider.includes('anthropic')

/**
 * Adds to `found` one entry for each call that is ours to run. A large number goes on as its digits, so that the
 * history never shows the model a rounded one to copy.
 */
export function exactArguments(stream: Streamed, provider: string, found: (LargeNumber | undefined)[]): Streamed {
  const options = { mayBeRounded: parsesArguments(provider) }
  return stream.pipeThrough(
    new TransformStream<StreamPart, StreamPart>({
      async transform(part, controller) {
        if (part.type !== 'tool-call' || part.providerExecuted) return controller.enqueue(part)
        const parsed = await parseExact(part.input, options).catch(() => undefined)
        found.push(parsed?.large)
        controller.enqueue(parsed?.large ? { ...part, input: JSON.stringify(parsed.value) } : part)
      },
    }),
  )
}
