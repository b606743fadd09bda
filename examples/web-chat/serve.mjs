// Serves the page, and passes the routes that it needs on to the agent's host so that the two share an origin.
import { createServer, request } from 'node:http'
import { pipeline } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

const { AGENT_URL = 'http://127.0.0.1:7071', PORT = '3000' } = process.env
const TYPES = { '/index.html': 'text/html', '/style.css': 'text/css', '/page.js': 'text/javascript' }

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL('.', import.meta.url)),
  entryPoints: ['index.html', 'style.css', 'page.tsx'],
  loader: { '.html': 'copy' },
  minify: true,
  jsx: 'automatic',
  bundle: true,
  outdir: 'site',
  write: false,
})

const server = createServer((incoming, outgoing) => {
  const { pathname, search } = new URL(incoming.url, 'http://page')
  if (/^\/api\/(chat|requests)(\/|$)/.test(pathname)) {
    const { method, headers } = incoming
    const passed = request(AGENT_URL + pathname + search, { method, headers }, (answer) => {
      pipeline(answer, outgoing.writeHead(answer.statusCode, answer.headers), () => undefined)
    })
    outgoing.on('close', () => passed.destroy())
    return incoming
      .pipe(passed)
      .on('error', () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end()))
  }
  const name = pathname === '/' ? '/index.html' : pathname
  const file = TYPES[name] && outputFiles.find(({ path }) => path.endsWith(name.slice(1)))
  if (!file) return outgoing.writeHead(404).end()
  outgoing.writeHead(200, { 'content-type': `${TYPES[name]}; charset=utf-8` }).end(file.contents)
})
server.listen(Number(PORT), '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`))
