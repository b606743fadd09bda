// Puts a file where Teams has said to, in the person's OneDrive. That address is its own credential, and gets no token.
import { DeliveryError } from '../../../engine/ports'
import type { BotAddress, BotService } from '../bot-service'
import { isFileHost } from '../incoming/download'
import type { Upload } from './file-messages'

export async function upload(
  service: BotService,
  { serviceUrl, unsigned }: BotAddress,
  { url: given, base64 }: Upload,
  signal: AbortSignal,
): Promise<{ id?: string }> {
  const url = URL.parse(given)
  const isConnector = service.mayCall(serviceUrl, unsigned) && url?.origin === new URL(serviceUrl).origin
  if (!url || url.username || !(isConnector || (!unsigned && isFileHost(url)))) {
    throw new DeliveryError('refused', 'The address for the upload is not on SharePoint.')
  }
  const body = Buffer.from(base64, 'base64')
  const headers = { 'content-range': `bytes 0-${body.length - 1}/${body.length}` }
  const { ok, status, body: answer } = await fetch(url, { method: 'PUT', headers, body, redirect: 'manual', signal })
  await answer?.cancel()
  if (ok) return {}
  const passes = (status >= 500 && status !== 507) || status === 408 || status === 429
  throw new DeliveryError(passes ? 'retry' : 'refused', `The upload was answered with ${status}.`)
}
