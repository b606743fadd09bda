import { routes } from '../../src/frontends/chat/routes'
import { createServer } from '../../src/http/server'

/** The chat's routes on an engine of the test's, for the holder of the function's key. */
export function chatRoute(engine, agent = {}) {
  const log = () => undefined
  const serve = createServer({ routes }, { name: 'chat', keyed: true, log, app: async () => ({ engine, agent, log }) })
  const post = async (body) => {
    const request = new Request('http://app/chat', { method: 'POST', body: JSON.stringify({ id: 'c', ...body }) })
    return (await serve(request, ['chat'])).text()
  }
  const get = (query = '') => serve(new Request(`http://app/chat/c?${query}`), ['chat', 'c'])
  const said = (id, text, files = []) => ({ id, role: 'user', parts: [...files, { type: 'text', text }] })
  return {
    ...{ post, get, said },
    changes: (since = '') => serve(new Request(`http://app/chat/c/changes?since=${since}`), ['chat', 'c', 'changes']),
    page: async (query = '') => (await get(query)).json(),
    send: (id, text = id, files = []) => post({ message: said(id, text, files) }),
    edit: (id, text) => post({ message: said(id, text), messageId: id }),
    regenerate: (id, text = id, files = []) => post({ message: said(id, text, files), trigger: 'regenerate-message' }),
  }
}
