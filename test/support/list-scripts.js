// Preloaded into a host. On SIGUSR2 it logs every file that V8 has parsed, as a CommonJS or an ES module.
const { Session } = require('node:inspector')

process.on('SIGUSR2', () => {
  const urls = []
  const session = new Session()
  session.connect()
  session.on('Debugger.scriptParsed', ({ params: { url } }) => url.startsWith('file:') && urls.push(url))
  session.post('Debugger.enable')
  session.disconnect()
  console.log(JSON.stringify({ time: new Date(), event: 'scripts', urls }))
})
