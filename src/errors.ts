/** The base of every error that Turnkeep throws on purpose. `code` and `name` are stable; messages may change. */
export class TurnkeepError extends Error {
  readonly code: string

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
    this.name = new.target === TurnkeepError ? 'TurnkeepError' : new.target.name
  }
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof TurnkeepError && error.code === code
}

/** An error's message may quote a user, so only its code or name is logged. */
export function errorCode(error: unknown): string {
  if (error instanceof TurnkeepError) return error.code
  return (error as Error | undefined)?.name ?? 'Error'
}

export function messageOf(error: unknown): string {
  const message = (error as Error | undefined)?.message ?? String(error)
  return String(message).slice(0, 1000)
}

/** What may be logged of an error. Another library's message can quote a user's text, so it is left out. */
export function describeError(error: unknown): Record<string, string | undefined> {
  if (!(error instanceof Error)) return { error: typeof error }
  if (error instanceof TurnkeepError) return { error: error.code, detail: error.message }
  const frames = error.stack?.split('\n').filter((line) => /^\s+at /.test(line)) ?? []
  const { code } = error as NodeJS.ErrnoException
  return { error: code ? `${error.name} ${code}` : error.name, stack: frames.slice(0, 6).join('').trim() }
}
