// Approvals and sign-in among several people, some of whom have never written to the bot.
import { waitFor } from '../../../support/host'
import { person, teamsChat } from '../../../support/teams-activities'
import type { Rig } from '../../../support/teams-rig'

export function organisation(theRig: () => Rig) {
  const newChat = (type?: string, user?) => teamsChat(theRig().connector.serviceUrl, type, user)
  const cardsIn = ({ id }) =>
    theRig()
      .connector.shown(id)
      .flatMap(({ attachments }) => attachments?.[0].content ?? [])
  const cardIn = (chat) => waitFor(() => cardsIn(chat)[0])
  const closedIn = async (chat) => JSON.stringify(await waitFor(() => cardsIn(chat).find(({ actions }) => !actions)))
  const press = (chat, { verb, data }) => theRig().post(chat.invoke('adaptiveCard/action', { action: { verb, data } }))
  function stranger(name: string) {
    const chat = newChat('personal', person(name))
    theRig().connector.install(chat)
    return chat
  }

  test.concurrent.each([
    ['personal', 0, 'Approved by Bea.'],
    ['groupChat', 1, 'Denied by Bea.'],
  ])(
    'from a %s chat, approvers who never wrote get a chat and a card, and every copy shows the end',
    async (type, button, outcome) => {
      const rig = theRig()
      const [asker, bea, cy] = [newChat(type), stranger('Bea'), stranger('Cy')]
      const approvers = [
        bea.user.aadObjectId.toUpperCase(),
        cy.user.id,
        cy.user.aadObjectId,
        person('Not installed').id,
      ]
      await rig.post(asker.mention(`@ vote ${JSON.stringify({ approvers })}`))
      await cardIn(cy)
      await press(bea, (await cardIn(bea)).actions[button])
      for (const chat of [bea, cy]) expect(await closedIn(chat)).toContain(outcome)
      expect(cardsIn(cy)).toHaveLength(1)
      expect(await rig.thread(bea.id)).toMatchObject({ user: bea.user, turns: 0 })
      expect(await closedIn(asker)).toContain(outcome)
      const news = await waitFor(() => rig.connector.shown(asker.id).filter(({ text }) => text)[1])
      expect(news.text.startsWith('<at>Test User</at>')).toBe(type === 'groupChat')
    },
  )

  test.concurrent('an approver whom Teams will not let the bot reach fails the call at once', async () => {
    const chat = newChat()
    await theRig().post(chat.message(`grant {"approver":"${person('Nobody').aadObjectId}"}`))
    expect((await theRig().reply(chat.id)).text).toContain('no approver could be reached')
  })

  test.concurrent('a card whose request has expired shows that', async () => {
    const chat = newChat('groupChat')
    await theRig().post(chat.mention('@ hurry {}'))
    expect(await closedIn(chat)).toContain('This request has expired.')
  })

  test.concurrent("a sign-in from a group goes to the person's own chat, and the group is told", async () => {
    const rig = theRig()
    const own = stranger('Dee')
    const group = newChat('channel', own.user)
    await rig.post(group.mention('@ mail {}'))
    expect(await cardIn(own)).toMatchObject({ connectionName: 'graph' })
    expect((await rig.reply(group.id, 2)).text).toBe(
      '<at>Dee</at> Please sign in. I have sent you a card in our own chat.',
    )
    await rig.post(own.message(rig.tokenService.signIn(own.user.id)))
    expect((await rig.reply(group.id, 3)).text).toMatch(/^<at>Dee<\/at> .*mail run 1/s)
    expect([...cardsIn(group), ...rig.connector.refusedTo(group.id)]).toEqual([])
  })

  test.concurrent('with no chat to send a sign-in to, the call fails and says what to do', async () => {
    const group = newChat('groupChat')
    await theRig().post(group.mention('@ mail {}'))
    expect((await theRig().reply(group.id)).text).toContain('in a chat of their own with this bot')
  })
}
