// The agent on your own machine. Whatever the settings do not name gets a stand-in.
import { scriptedModel } from 'turnkeep/testing'
import { refundsAgent } from './agent'
import { standInModel } from './stand-ins/model'
import { startOrders } from './stand-ins/orders'
import { startPayments } from './stand-ins/payments'

const { env } = process

// The addresses stay in the environment, so a reload keeps the same servers.
env.PAYMENTS_URL ||= (await startPayments()).url
env.ORDERS_URL ||= (await startOrders()).url

export default { ...refundsAgent(env), model: env.MODEL_BASE_URL?.trim() ? undefined : scriptedModel(standInModel) }
