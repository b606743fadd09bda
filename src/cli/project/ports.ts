import { once } from 'node:events'
import { connect, type AddressInfo, type Server } from 'node:net'
import { TurnkeepError } from '../../errors'

export const loopback = '127.0.0.1'

/** Listens on loopback only, and gives the port. Port 0 takes any free one. */
export async function listen(server: Server, port: number): Promise<number> {
  try {
    await once(server.listen(port, loopback), 'listening')
  } catch (error) {
    const why =
      (error as NodeJS.ErrnoException).code === 'EADDRINUSE'
        ? 'is in use. Stop what is using it, or'
        : 'cannot be opened. Please'
    throw new TurnkeepError('port_unavailable', `Port ${port} ${why} set PORT to another.`)
  }
  return (server.address() as AddressInfo).port
}

export async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, loopback)
  try {
    await once(socket, 'connect')
    return true
  } catch {
    return false
  } finally {
    socket.destroy()
  }
}
