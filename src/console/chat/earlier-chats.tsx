import type { VNode } from 'preact'
import { useId } from 'preact/hooks'
import { chatLink } from '../place'
import { useStore } from '../store'
import { earlierChats } from './session'

export function EarlierChats({ current }: { current: string }): VNode {
  const id = useId()
  const chats = useStore(earlierChats).filter((chat) => chat.id !== current)
  return (
    <>
      <button popovertarget={id}>Earlier chats</button>
      <nav id={id} popover="auto" class="card earlier" aria-label="Earlier chats">
        <h2>Earlier chats</h2>
        {chats.map((chat) => (
          <a
            key={chat.id}
            class="clipped"
            href={chatLink(chat.id)}
            onClick={() => document.getElementById(id)?.hidePopover()}
          >
            {chat.title}
          </a>
        ))}
        <p class="quiet">
          Find a chat from another tab or day under <a href="#/threads">Threads</a>, and choose Open in Chat.
        </p>
      </nav>
    </>
  )
}
