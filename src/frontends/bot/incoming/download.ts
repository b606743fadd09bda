// Fetches a file that someone sent. Its address comes from their message, so it is trusted no further than this allows.
import { z } from 'zod'
import { TEAMS_FILE, type Download, type DownloadLimits, type StoredAttachment } from '../../../engine/ports'
import type { BotAddress, BotService } from '../bot-service'

const teamsFile = z.object({ downloadUrl: z.string() })
const MAX_REDIRECTS = 5

export function isFileHost({ protocol, hostname, port }: URL): boolean {
  return protocol === 'https:' && port === '' && /\.(sharepoint\.com|svc\.ms)$/.test(hostname)
}

/** Elsewhere on the connector the bot's token would read other conversations for whoever sent the address. */
const isAttachment = ({ pathname }: URL): boolean => pathname.includes('/attachments/') && !/%2f|%5c/i.test(pathname)

/** Follows redirects one by one, since each must pass the same rule. Undefined if one does not. */
async function open(
  service: BotService,
  address: BotAddress,
  first: string,
  { wantsToken, signal }: { wantsToken: boolean; signal: AbortSignal },
): Promise<Response | undefined> {
  const connector = service.mayCall(address.serviceUrl, address.unsigned) && new URL(address.serviceUrl).origin
  let url = URL.parse(first)
  // The file is in the address itself.
  if (url?.protocol === 'data:') return fetch(url)
  for (let hop = 0; url && !url.username && !url.password && hop <= MAX_REDIRECTS; hop++) {
    const isConnector = url.origin === connector && url.protocol !== 'blob:'
    // Nobody has vouched for an unsigned activity, so nothing that it names is fetched beyond loopback.
    if (!isConnector && (address.unsigned || !isFileHost(url))) return undefined
    wantsToken &&= isConnector && isAttachment(url)
    const headers = wantsToken ? await service.authorization(address, signal) : {}
    const response: Response = await fetch(url, { headers, redirect: 'manual', signal })
    const next = response.status >= 300 && response.status < 400 && response.headers.get('location')
    if (!next) return response
    await response.body?.cancel()
    url = URL.parse(next, url.href)
  }
  return undefined
}

/** Undefined as soon as it is known to be larger. */
async function readUpTo({ headers, body }: Response, maxBytes: number): Promise<Buffer | undefined> {
  if (Number(headers.get('content-length')) > maxBytes) return void (await body?.cancel())
  const chunks: Uint8Array[] = []
  let length = 0
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    if ((length += chunk.length) > maxBytes) return undefined
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

export async function download(
  service: BotService,
  address: BotAddress,
  attachment: StoredAttachment,
  { maxBytes, signal }: DownloadLimits,
): Promise<Download> {
  const { contentType, contentUrl, content } = attachment
  const isTeamsFile = contentType === TEAMS_FILE
  const url = isTeamsFile ? teamsFile.safeParse(content).data?.downloadUrl : contentUrl
  // A file in a group or a channel is only a reference to SharePoint, which needs Graph.
  if (!url || contentType === 'reference') return { problem: 'outOfReach' }
  const response = await open(service, address, url, { wantsToken: !isTeamsFile, signal })
  if (!response) return { problem: 'outOfReach' }
  if (!response.ok) {
    await response.body?.cancel()
    return { problem: response.status === 429 || response.status >= 500 ? 'unavailable' : 'refused' }
  }
  const bytes = await readUpTo(response, maxBytes)
  // Teams calls every pasted image `image/*`.
  const label = isTeamsFile || contentType.endsWith('/*') ? response.headers.get('content-type') : contentType
  return bytes ? { bytes, mediaType: label ?? '' } : { problem: 'tooLarge' }
}
