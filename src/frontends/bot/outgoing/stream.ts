// A Teams stream as it is stored, so that any instance can go on with it or end it.
import { setTimeout as sleep } from 'node:timers/promises'
import { DeliveryError } from '../../../engine/ports'
import { ConnectorRefusal } from '../bot-service'

export interface OpenStream {
  id: string
  /** When its next request may be sent, and when its time is up. */
  notBefore: number
  until: number
  /** Absent once no further chunk may be sent. `length` and `digest` are those of the text that it shows. */
  progress?: { sequence: number; length: number; digest: string }
}

export type Activity = Record<string, unknown> & { entities?: object[]; channelData?: object }

/** One request to a conversation. With a `target`, it edits or deletes that message. */
export type Post = (activity: Activity, options: { target?: string; signal: AbortSignal }) => Promise<{ id?: string }>

// Teams wants a second between a stream's requests.
export const STREAM_GAP_MS = 1050

export function withStreamInfo(activity: Activity, info: object): Activity {
  const entities = [...(activity.entities ?? []), { type: 'streaminfo', ...info }]
  return { ...activity, entities, channelData: { ...activity.channelData, ...info } }
}

export const isRefusal = (error: unknown): boolean => error instanceof DeliveryError && error.kind === 'refused'

export const ranOutOfTime = (error: unknown): boolean => error instanceof ConnectorRefusal && error.streamTimedOut

/** Makes the message the stream's last word. False if Teams will not have that, so that an ordinary one is needed. */
export async function endStream(
  post: Post,
  stream: OpenStream,
  message: Activity,
  signal: AbortSignal,
): Promise<boolean> {
  const edit = (): Promise<unknown> => post(message, { target: stream.id, signal })
  const finish = (): Promise<unknown> =>
    post(withStreamInfo(message, { streamId: stream.id, streamType: 'final' }), { signal }).catch((error: unknown) =>
      ranOutOfTime(error) ? edit() : Promise.reject(error),
    )
  await sleep(Math.min(Math.max(0, stream.notBefore - Date.now()), STREAM_GAP_MS), undefined, { signal })
  try {
    await (Date.now() > stream.until ? edit() : finish())
    return true
  } catch (error) {
    if (isRefusal(error)) return false
    throw error
  }
}

export async function removeMessage(post: Post, target: string, signal: AbortSignal): Promise<void> {
  await post({ type: 'messageDelete' }, { target, signal })
}
