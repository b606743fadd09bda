// The whole process, from a signed contract to the first day.
import { defineAgent, workflow, type Flow } from 'turnkeep'
import { z } from 'zod'
import { directory, supplier } from './systems'

const text = z.string().trim().min(1).max(200)

export const hireSchema = z.object({
  employeeId: text.toUpperCase(),
  name: text,
  startsOn: z.string().trim().pipe(z.iso.date()),
  /** Each is a person's Entra object id or, on your own machine, the `--user` of a chat. */
  manager: text,
  deputy: text,
})

export type Hire = z.output<typeof hireSchema>

const equipment = z.object({ laptop: z.enum(['13', '15']), note: z.string().optional() })

async function askForEquipment({ name, startsOn, manager, deputy }: Hire, flow: Flow) {
  const question = `${name} starts on ${startsOn}. Which laptop do they need?`
  const answer =
    (await flow.ask('equipment', {
      of: [manager],
      text: question,
      schema: equipment,
      remindAfter: { days: 2 },
      timeout: { days: 4 },
    })) ??
    (await flow.ask('equipment, escalated', {
      of: [manager, deputy],
      text: `Nobody has answered for four days. ${question}`,
      schema: equipment,
      timeout: { days: 3 },
    }))
  if (!answer) throw new Error(`Nobody chose a laptop for ${name} within a week.`)
  return answer.value
}

async function awaitDelivery({ name, manager }: Hire, flow: Flow) {
  const delivery = flow.waitFor('delivered', { timeout: { days: 30 } })
  const isLate = await Promise.race([delivery.then(() => false), flow.sleep('late', { days: 10 }).then(() => true)])
  if (isLate) await flow.send('say that it is late', { userId: manager, text: `The laptop for ${name} is late.` })
  const delivered = await delivery
  if (!delivered) throw new Error(`The laptop for ${name} did not come within 30 days.`)
  return delivered.value
}

export const onboard = workflow({
  description: 'Sets up a new colleague.',
  inputSchema: hireSchema,
  version: 1,
  async run(hire, flow) {
    // The directory honours idempotency keys, so after a crash this step simply runs again.
    const account = await flow.step('account', (step) => directory.create(hire, step), {
      replay: 'safe',
      retries: 3,
      undo: (created, step) => directory.remove(created.id, step),
      undoReplay: 'safe',
    })
    const choice = await askForEquipment(hire, flow)
    // The supplier does not. If its answer is lost, the task waits for an operator, and no second laptop is ordered.
    const order = await flow.step('order', (step) => supplier.order({ ...choice, reference: flow.id }, step), {
      undo: (placed, step) => supplier.cancel(placed.id, step),
      undoReplay: 'safe',
    })
    const delivery = await awaitDelivery(hire, flow)
    await flow.sleep('first day', new Date(`${hire.startsOn}T06:00:00Z`))
    await flow.send('tell the manager', {
      userId: hire.manager,
      text: `The account ${account.id} and the laptop are ready for ${hire.name}.`,
    })
    return { account: account.id, order: order.id, delivery }
  },
})

export const agent = defineAgent({
  workflows: { onboard },
  onMessage: (turn) => turn.reply('I will write to you here when a new colleague needs something.'),
})
