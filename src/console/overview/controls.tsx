import type { VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import { mayOperate } from '../account/site'
import { getJson } from '../api/request'
import type { Answer, Controls } from '../api/shapes'
import { ActionButton, Dialog, DialogButton, openDialog } from '../parts/actions'
import { Loaded } from '../parts/loaded'
import { poll } from '../polling'
import { Store, useStore } from '../store'

const controls = new Store<Controls>({ paused: false, disabledTools: [] })

type Tool = NonNullable<Answer<'getControls'>['tools']>[number]

const load = async (): Promise<void> => controls.set(await getJson('controls'))
const loadTools = (): Promise<Answer<'getControls'>> => getJson('controls', { query: { include: 'tools' } })

const isSame = (name: string, other: string): boolean => name.toLowerCase() === other.toLowerCase()

async function set(body: Partial<Controls>, done: string): Promise<string> {
  controls.set(await getJson('controls', { method: 'PUT', body }))
  return `${done} Every instance follows within 10 seconds.`
}

/** Changes the list as it is stored now, so that it does not undo what another operator has just set. */
async function setDisabled(name: string, disabled: boolean): Promise<string> {
  const others = (await getJson<Controls>('controls')).disabledTools.filter((other) => !isSame(name, other))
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
            {/* A toolset's server may be slow, and must not keep an operator from pausing. */}
            <Loaded load={loadTools}>{(list) => <Tools {...list} />}</Loaded>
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

function DisableByName(): VNode {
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

function Tools({ tools = [], unlistedToolsets = [] }: Answer<'getControls'>): VNode {
  const { disabledTools } = useStore(controls)
  const others = disabledTools.filter((name) => !tools.some((tool) => isSame(tool.name, name)))
  return (
    <section class="card" aria-label="Tools" tabIndex={-1}>
      <div class="concern">
        <div>
          <h2>Tools</h2>
          <p class="quiet">A disabled tool does not run, even if it was approved earlier. The model is told why.</p>
          {unlistedToolsets.length > 0 && (
            <p class="quiet">
              The tools of {unlistedToolsets.join(', ')} could not be listed. You can disable them by name.
            </p>
          )}
        </div>
        {mayOperate() && (
          <div class="actions">
            <button onClick={() => openDialog(<DisableByName />)}>Disable by name…</button>
          </div>
        )}
      </div>
      <ul class="tools">
        {[...tools, ...others.map((name) => ({ name }))].map((tool) => (
          <ToolRow key={tool.name} {...tool} disabled={disabledTools.some((name) => isSame(name, tool.name))} />
        ))}
      </ul>
    </section>
  )
}

function ToolRow({ name, description, agent, disabled }: Tool & { disabled: boolean }): VNode {
  return (
    <li class="actions" aria-label={name} tabIndex={-1}>
      <div>
        <code>{name}</code> {agent && <small class="quiet">of {agent}</small>}{' '}
        {disabled && <span class="badge warn">Disabled</span>}
        <small class="clipped quiet" title={description}>
          {description}
        </small>
      </div>
      {mayOperate() &&
        (disabled ? (
          <ActionButton act={() => setDisabled(name, false)}>Enable</ActionButton>
        ) : (
          <DialogButton
            label="Disable…"
            title={`Disable ${name} for everyone?`}
            confirm="Disable tool"
            danger
            act={() => setDisabled(name, true)}
          >
            <p>Its calls are refused until you enable it again, also those that were approved earlier.</p>
          </DialogButton>
        ))}
    </li>
  )
}
