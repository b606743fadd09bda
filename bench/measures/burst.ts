import { createInstance } from '../rig/instance'
import { QUESTION, type Stack } from '../rig/stack'
import { ratioRow, type Measure } from '../table'

/** The storage requests of so many messages at once into one thread, until all are answered. */
export async function burstRequests(stack: Stack, size: number) {
  const instance = createInstance(stack)
  const chat = stack.chat()
  await instance.say(chat)
  return (await stack.count(() => instance.sayAll(chat, Array(size).fill(QUESTION)))).total
}

export const burst: Measure = async (stack) => {
  const [few, many] = [await burstRequests(stack, 10), await burstRequests(stack, 100)]
  return [ratioRow('Requests for 100 messages at once, against 10', many / few, 12, `${many} : ${few}`)]
}
