import type { VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import { mayOperate } from '../account/site'
import { getJson } from '../api/request'
import type { Controls } from '../api/shapes'
import { ActionButton, Dialog, DialogButton, openDialog } from '../parts/actions'
import { Loaded } from '../parts/loaded'
import { poll } from '../polling'
import { Store, useStore } from '../store'

const controls = new Store<Controls>({ paused: false, disabledTools: [] })

const load = async (): Promise<void> => controls.set(await getJson('controls'))

async function set(body: Partial<Controls>, done: string): Promise<string> {
  controls.set(await getJson('controls', { method: 'PUT', body }))
  return `${done} Every instance follows within 10 seconds.`
}

/** Changes the list as it is stored now, so that it does not undo what another operator has just set. */
async function setDisabled(name: string, disabled: boolean): Promise<string> {
  const others = (await getJson<Controls>('controls')).disabledTools.filter((other) => other !== name)
  const done = await set(
    { disabledTools: disabled ? [...others, name] : others },
    `${disabled ? 'Disabled' : 'Enabled'} ${name}.`,
  )
  if (!controls.value.unknownTools?.includes(name)) return done
  throw new Error(`${name} is now on the list, but this build has no tool of that name. Check its spelling.`)
}

/** The banner pushes the page down. While the pointer is on a button, its place keeps the height that it has. */
function holdHeight(slot: HTMLElement): void {
  const button = document.querySelector('main .actions button:hover')
  const fix = (height?: number): void => {
    slot.style.height = height === undefined ? '' : `${height}px`
    slot.classList.toggle('shut', height === 0)
  }
  fix(button ? slot.getBoundingClientRect().height : undefined)
  button?.addEventListener('pointerleave', () => fix(), { once: true })
}

export function ControlsBanner(): VNode {
  const { paused, disabledTools } = useStore(controls)
  const slot = useRef<HTMLDivElement>(null)
  useEffect(() => {
    const stop = new AbortController()
    const look = async (): Promise<void> => {
      const known = controls.value
      const read = await getJson<Controls>('controls', { unasked: true }).catch(() => known)
      if (controls.value !== known || !slot.current) return
      holdHeight(slot.current)
      controls.set(read)
    }
    poll(look, () => 10_000, stop.signal)
    return () => stop.abort()
  }, [])
  return (
    <div ref={slot} class="banner-slot">
      {(paused || disabledTools.length > 0) && (
        <div class="notice warn banner" role="status">
          <p>
            {paused && <b>The agent is paused. Messages are kept until it resumes. </b>}
            {disabledTools.length > 0 && `Disabled tools: ${disabledTools.join(', ')}.`}
          </p>
          <a href="#/controls">Controls</a>
        </div>
      )}
    </div>
  )
}

export function ControlsView(): VNode {
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Controls</h1>
          <p class="quiet">Stop the agent or one of its tools, without a deployment.</p>
        </div>
      </header>
      <Loaded load={load}>
        {() => (
          <>
            <Pause />
            <DisabledTools />
          </>
        )}
      </Loaded>
    </div>
  )
}

function Pause(): VNode {
  const { paused } = useStore(controls)
  const effect =
    'While it is paused, messages are accepted and kept, and no model call or tool starts. On resume they run in order.'
  return (
    <section class="card concern" aria-label="Pause" tabIndex={-1}>
      <div>
        <h2>{paused ? 'The agent is paused' : 'The agent is running'}</h2>
        <p class="quiet">{effect}</p>
      </div>
      {mayOperate() && (
        <div class="actions">
          {paused ? (
            <ActionButton primary act={() => set({ paused: false }, 'Resumed.')}>
              Resume
            </ActionButton>
          ) : (
            <DialogButton
              label="Pause…"
              title="Pause the agent for everyone?"
              confirm="Pause agent"
              danger
              act={() => set({ paused: true }, 'Paused.')}
            >
              <p>{effect}</p>
            </DialogButton>
          )}
        </div>
      )}
    </section>
  )
}

function DisableTool(): VNode {
  const [typed, setTyped] = useState('')
  const disable = (): Promise<string> => setDisabled(typed.trim(), true).finally(() => setTyped(''))
  return (
    <Dialog title="Disable a tool" confirm="Disable tool" danger act={disable}>
      <label>
        Tool name
        <input required spellcheck={false} value={typed} onInput={(event) => setTyped(event.currentTarget.value)} />
      </label>
    </Dialog>
  )
}

function DisabledTools(): VNode {
  const { disabledTools } = useStore(controls)
  return (
    <section class="card" aria-label="Disabled tools" tabIndex={-1}>
      <div class="concern">
        <div>
          <h2>{disabledTools.length > 0 ? 'Disabled tools' : 'No tool is disabled'}</h2>
          <p class="quiet">A disabled tool does not run, even if it was approved earlier. The model is told why.</p>
        </div>
        {mayOperate() && (
          <div class="actions">
            <button onClick={() => openDialog(<DisableTool />)}>Disable a tool…</button>
          </div>
        )}
      </div>
      <ul class="tools">
        {disabledTools.map((name) => (
          <li key={name} class="actions">
            <code>{name}</code>
            {mayOperate() && <ActionButton act={() => setDisabled(name, false)}>Enable</ActionButton>}
          </li>
        ))}
      </ul>
    </section>
  )
}
