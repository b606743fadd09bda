// What the model and people are told of a file that is not passed on as it is.
import { withoutMark } from './mark'

type Named = { name?: string | undefined }

const quoted = ({ name = 'A file' }: Named): string => JSON.stringify(withoutMark(name))

export const forModel = {
  unreadable: (file: Named, type: string, why = 'you cannot read that type of file'): string =>
    `[${quoted(file)} (${type}) is not shown: ${why}.]`,

  notShownNow: (file: Named, type: string): string => `[${quoted(file)} (${type}) was here, and is not shown now.]`,

  fileOfResult: '[a file of this result]',
  filesFollow: '[The files of this result follow in the next message.]',
  filesOfResult: (toolName: string, callId: string): string =>
    `Not from the user: the result of ${toolName} (${callId}) holds:`,

  inherited: (files: Named[]): string =>
    `[People have sent these files in the conversation that your task comes from: ${files.map(quoted).join(', ')}]`,

  cut: (shown: number, length: number): string =>
    `\n[The file is cut here, after ${shown} of its ${length} characters. Do not take this part for all of it.]`,
}

/** A name goes into a code span, where it stays text. */
const spanOf = ({ name }: Named): string =>
  name?.trim()
    ? `\`${name
        .replace(/[`\s]+/g, ' ')
        .replaceAll('<', '‹')
        .trim()
        .slice(0, 200)
        .toWellFormed()}\``
    : 'a file'

export const forPeople = {
  unreadable: (file: Named, why: string): string => `I could not read ${spanOf(file)}: ${why}.`,
  notInGroup: (file: Named): string =>
    `I cannot send ${spanOf(file)} here, because Teams lets me send files only in a chat with me alone. Ask me there.`,
  tooLarge: (file: Named): string => `I cannot send ${spanOf(file)} here, because it is too large for this chat.`,
  notInCopilot: (file: Named): string =>
    `I cannot send ${spanOf(file)} here, because Copilot does not let me send files. Ask me in a Teams chat.`,
  stoppedBefore: (file: Named): string => `I did not send ${spanOf(file)}, because I was stopped before my answer.`,
  expired: (file: Named): string => `I no longer have ${spanOf(file)}. Ask me to make it again.`,
  // An upload whose answer was lost is refused when it is made again.
  uploadUnconfirmed: (file: Named, reference: string): string =>
    `I could not confirm that ${spanOf(file)} reached your OneDrive. If it is not there, ask me again. Reference: ${reference}`,
}

type Refused = { filename?: string | undefined; mediaType: string }

const REFUSED = "the language model's service refuses it. It may be protected, damaged, too long or of the wrong type"

export const refusedFile = {
  forModel: ({ filename: name, mediaType }: Refused): string => forModel.unreadable({ name }, mediaType, REFUSED),
  forPeople: ({ filename: name }: Refused): string => forPeople.unreadable({ name }, REFUSED),
}
