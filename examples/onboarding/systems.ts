// The clients of the two systems that onboarding changes.
import type { StepContext } from 'turnkeep'

interface Created {
  id: string
}

type System = 'DIRECTORY_URL' | 'SUPPLIER_URL'

async function call(system: System, method: string, path: string, step: StepContext, body?: object) {
  const url = process.env[system]?.trim()
  if (!url) throw new Error(`The setting ${system} is missing.`)
  // A connection that breaks here is an unknown outcome without being told, so its error is let through.
  const response = await fetch(url + path, {
    method,
    headers: { 'content-type': 'application/json', 'idempotency-key': step.idempotencyKey },
    body: JSON.stringify(body),
    signal: step.abortSignal,
  })
  // A 5xx may come after the effect. A plain error would say that there was none.
  if (response.status >= 500) throw step.outcomeUnknown(`${method} ${path} answered ${response.status}.`)
  const isGone = method === 'DELETE' && response.status === 404
  if (!response.ok && !isGone) throw new Error(`${method} ${path} answered ${response.status}.`)
  return response
}

async function create(system: System, path: string, body: object, step: StepContext): Promise<Created> {
  const response = await call(system, 'POST', path, step, body)
  return response.json().catch(() => {
    throw step.outcomeUnknown(`POST ${path} was accepted, but its answer could not be read.`)
  })
}

/** Harmless when repeated. */
async function remove(system: System, path: string, id: string, step: StepContext): Promise<void> {
  await call(system, 'DELETE', `${path}/${encodeURIComponent(id)}`, step)
}

export const directory = {
  create: ({ employeeId, name }: { employeeId: string; name: string }, step: StepContext) =>
    create('DIRECTORY_URL', '/accounts', { employeeId, name }, step),
  remove: (id: string, step: StepContext) => remove('DIRECTORY_URL', '/accounts', id, step),
}

export const supplier = {
  /** The supplier's webhook gives `reference` back, to say which task a delivery is for. */
  order: (order: { laptop: string; note?: string; reference: string }, step: StepContext) =>
    create('SUPPLIER_URL', '/orders', order, step),
  cancel: (id: string, step: StepContext) => remove('SUPPLIER_URL', '/orders', id, step),
}
