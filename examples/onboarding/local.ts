// The app on your own machine. Whatever the settings do not name gets a stand-in.
import './app'
import './stand-ins/agency'
import { startOffice } from './stand-ins/office'

const { env } = process

// The addresses stay in the environment, so a reload keeps the same server.
if (!env.DIRECTORY_URL || !env.SUPPLIER_URL) {
  const { url } = await startOffice(console.log)
  env.DIRECTORY_URL ||= url
  env.SUPPLIER_URL ||= url
}
