import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { utils, write } from '@e965/xlsx'
import { strToU8, unzipSync, zipSync } from 'fflate'
import { encode } from 'iconv-lite'
import { z } from 'zod'
import { OFFICE } from '../../src/agent/attachments'
import { textIn, typeOf } from '../../src/agent/files/read-file'
import { chatRoute } from '../support/chat-route'
import { createWorld, DAY, dump } from './world'

const fixture = (name) => readFileSync(join(__dirname, '../fixtures/files', name))
const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex')
const read = async (name, bytes) => textIn(bytes, await typeOf({ name, bytes }))

describe('what a file is', () => {
  test.each([
    ['a.csv', 'application/vnd.ms-excel', Buffer.from('a;b\n1;2'), 'text/csv'],
    ['A.CSV ', '', Buffer.from('BMI,age\n21,40'), 'text/csv'],
    ['a.xls', 'application/vnd.ms-excel', Buffer.from('a\tb\n1\t2'), 'text/plain'],
    ['a.ts', 'video/mp2t', Buffer.from('export const a = 1'), 'text/plain'],
    ['a.txt', 'text/plain', PNG, 'image/png'],
    [undefined, 'image/*', Buffer.from('R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==', 'base64'), 'image/gif'],
    ['photo', '', Buffer.concat([PNG, Buffer.from('\x1b$Bab\x1b(B')]), 'image/png'],
    ['cities', '', encode('имя;город\nИван;Москва', 'windows-1251'), 'text/plain'],
    ['b.png', '', Buffer.from('<html>Sign in</html>'), 'application/octet-stream'],
    ['a.png', 'image/png', Buffer.from([0, 1, 2, 3]), 'application/octet-stream'],
    [undefined, 'image/svg+xml', Buffer.from('<svg></svg>'), 'image/svg+xml'],
    ['gifts.csv', '', Buffer.from('GIFT,price\nMug,4'), 'text/csv'],
    ['export.xls', '', encode('a\tb\n1\t2', 'utf-16'), 'text/plain'],
    ['a.xml', '', Buffer.from('<?xml version="1.0"?><a/>'), 'text/plain'],
    ['a.xlsm', '', write(utils.book_new(utils.aoa_to_sheet([[1]])), { type: 'buffer', bookType: 'xlsm' }), OFFICE.xlsx],
    ['a.wav', '', Buffer.from(`RIFF\0\0\0\0WAVEfmt \0\0\0\0${'a\0'.repeat(4000)}`), 'audio/wav'],
    ['cut.xlsx', '', fixture('orders.xlsx').subarray(0, 317), OFFICE.xlsx],
    ['download', 'application/zip', fixture('orders.xlsx'), OFFICE.xlsx],
  ])('%s, labelled %s', async (name, label, bytes, type) => {
    expect(await typeOf({ name, label, bytes })).toBe(type)
  })
})

describe('its text', () => {
  test.each([
    ['Renée Müßig;€12', 'windows-1252'],
    ['Renée Müßig;€12', 'utf-16'],
    ['name;price\r\nRenée Müßig;12', 'utf-16le'],
    ['the café and the other things', 'utf-8'],
    ['\ufeffRenée Müßig;€12', 'utf-8'],
    ['名前,都市\r\n山田太郎,東京\r\n', 'shift_jis'],
    ['BMI,age\n21,40', 'utf-8'],
    ['BMI;name\r\n21;Renée Müßig', 'utf-8'],
    ['имя;город\nИван;Москва\nПетр;Казань', 'windows-1251'],
    ['first name,drink\r\nMarie,un café', 'windows-1252'],
    ['Name,Amount\r\nJohn Smith,£1200\r\nMary Jones,£950', 'windows-1252'],
    ['Łukasz Wiśniewski;Łódź\nMałgorzata Dąbrowska;Częstochowa\nGrażyna Zając;Poznań', 'windows-1250'],
    ['name;city\nŞükrü Yılmaz;İzmir\nAyşe Çalışkan;Diyarbakır', 'windows-1254'],
  ])('%j in %s', async (text, encoding) => {
    expect(await read('a.csv', encode(text, encoding))).toBe(text.replace('\ufeff', ''))
  })

  test.each([
    ['BMW;Müßig', 'windows-1252'],
    ['item,price\nMug,£4', 'windows-1252'],
    ['José Muñoz;€12', 'windows-1252'],
    ['name\nJosić', 'windows-1250'],
  ])('%j in %s cannot be told for certain, and is refused with the remedy', async (text, encoding) => {
    await expect(read('a.csv', encode(text, encoding))).rejects.toThrow('cannot be told for certain. Save it as UTF-8')
  })

  test.each(['Renée Müßig;Köln\r\n', '\ufeffRenée Müßig;Köln\r\n', 'Иван Петров;Москва\r\n'])(
    'UTF-8 with a row from a code page is refused, and not read as that code page: %j',
    async (row) => {
      const bytes = Buffer.concat([
        encode(row.repeat(3), 'utf-8'),
        encode('José;Lyon\r\n', 'latin1'),
        encode(row, 'utf-8'),
      ])
      await expect(read('a.csv', bytes)).rejects.toThrow('Save it as UTF-8')
    },
  )

  test('UTF-8 that ends within a letter is refused', async () => {
    await expect(read('a.csv', Buffer.from('Renée Müßig;12 €').subarray(0, -1))).rejects.toThrow('Save it as UTF-8')
  })

  test('a short table from Western Windows is read right or refused, and never as another language', async () => {
    const outcomes = { right: 0, refused: 0, wrong: [] }
    for (const header of ['item,price', 'Name;Amount', 'Employee,Salary'])
      for (const name of ['Mug', 'Alice Smith', 'Taxi', 'Søren Østli', 'Nicolò Spanò', 'Gävle'])
        for (const value of ['£4', '£1,200.50', '€12', '½', '25°C', '¥300', 'café', 'Zoë', 'Muñoz', '5µg']) {
          const text = `${header}\r\n${name},${value}${header.includes(';') ? '\r\n' : ''}`
          const got = await read('a.csv', encode(text, 'windows-1252')).catch(() => undefined)
          if (got === undefined) outcomes.refused++
          else if (got === text) outcomes.right++
          else outcomes.wrong.push(got)
        }
    expect(outcomes.wrong).toEqual([])
    expect(outcomes.right).toBeGreaterThan(outcomes.refused)
  })

  test.each([
    ['Renée Müßig;€12', 'utf-8'],
    ['Renée Müßig;€12', 'windows-1252'],
    ['Mary Jones;£950;London', 'windows-1252'],
    ['Иван Петров;Москва;Главный бухгалтер\nАнна Смирнова;Казань;Старший инженер', 'windows-1251'],
  ])('%j decides the encoding, %s, however far into the file it comes', async (last, encoding) => {
    for (const rows of [1000, 20_000]) {
      const text = `${'John Smith;1200;Leeds\n'.repeat(rows)}${last}`
      expect((await read('a.csv', encode(text, encoding))).slice(-last.length)).toBe(last)
    }
  })

  test('a letter after 100,000 rows of numbers is read right', async () => {
    const text = `${'1,2\n'.repeat(100_000)}Renée Müßig;€12`
    for (const encoding of ['utf-8', 'windows-1252'])
      expect((await read('a.csv', encode(text, encoding))).slice(-15)).toBe('Renée Müßig;€12')
  })

  test("a workbook keeps its sheets' names, and its dates and numbers as they are shown", async () => {
    expect((await read('orders.xlsx', fixture('orders.xlsx'))).split('\n')).toEqual([
      '## Sheet: Orders',
      'Customer,Date,Amount,Share,Id',
      'Renée Müßig,01.02.2026,"€1,234.50",12.5%,123456789012345',
      '"Søren, Jr.",24.12.2026,€12.00,50.0%,7',
      '',
      '## Sheet: Notes',
      'Due,2026-02-01,=B1+30',
    ])
  })

  test('a document keeps its tables, and a presentation its notes and charts', async () => {
    expect(await read('policy.docx', fixture('policy.docx'))).toMatch(
      /^<h1>Travel policy<\/h1><p>Renée may spend €12.<\/p><table>.*<td><p>Oslo<\/p><\/td><td><p>90/,
    )
    expect(await read('plan.pptx', fixture('plan.pptx'))).toBe(
      '## Slide 1\nPlan for 2027 & beyond\nNotes: Mention Oslo\n\n## Slide 2\nCity | Seats\nÅrhus | 12\nChart:\nSales: Q1 3, Q2 4',
    )
  })

  /** The file with something replaced in some of its parts. */
  function edited(bytes, edits) {
    const parts = unzipSync(bytes)
    for (const [name, found, replacement] of edits) {
      const xml = Buffer.from(parts[name]).toString()
      expect(xml).toMatch(found)
      parts[name] = strToU8(xml.replace(found, replacement))
    }
    return zipSync(parts)
  }
  const bookOf = (...cells) => write(utils.book_new(utils.aoa_to_sheet([cells])), { type: 'buffer' })
  const cellsOf = async (bytes) => (await read('a.xlsx', bytes)).replace('## Sheet: Sheet1\n', '')

  test.each([
    [-1234.5, '0.00;[Red]0.00', '-1234.50'],
    [-1234.5, '0.00;[Red](0.00)', '(1234.50)'],
    [-1234.5, '0.00', '-1234.50'],
    [-1, ';;;', ''],
  ])('%d in the format %s keeps its sign', async (v, z, text) => {
    expect(await cellsOf(bookOf({ t: 'n', v, z }))).toBe(text)
  })

  test.each([
    [31, '2026-02-01'],
    [58, '2026-02-01'],
    [32, '12:00:00'],
    [55, '2026-02-01 12:00'],
    [47, '00:00.0'],
  ])("a date in Excel's own format %d is not a bare number", async (id, text) => {
    const edit = ['xl/styles.xml', 'numFmtId="2"', `numFmtId="${id}"`]
    expect(await cellsOf(edited(bookOf({ t: 'n', v: 46054.5, z: '0.00' }), [edit]))).toBe(text)
  })

  test('a workbook may give such a number to a format of its own', async () => {
    const edit = ['xl/styles.xml', /numFmtId="60"/g, 'numFmtId="50"']
    expect(await cellsOf(edited(bookOf({ t: 'n', v: 12, z: '0.000' }), [edit]))).toBe('12.000')
  })

  test("the 0 that a program writes for a formula's result is not taken for it", async () => {
    const book = bookOf(0, { t: 'n', v: 0, f: 'A1+1' }, { t: 'n', v: 2, f: 'A1+2' })
    const edit = ['xl/workbook.xml', '</workbook>', '<calcPr fullCalcOnLoad="1"/></workbook>']
    expect([await cellsOf(edited(book, [edit])), await cellsOf(book)]).toEqual(['0,=A1+1,2', '0,0,2'])
  })

  test('empty cells that only have a style do not count, however far out they lie', async () => {
    const far = '<c r="XFD1" s="0"/></row><row r="1048576"><c r="Z1048576" s="0"/></row>'
    expect(await cellsOf(edited(bookOf(1, 2), [['xl/worksheets/sheet1.xml', '</row>', far]]))).toBe('1,2')
  })

  const run = (text) => `<w:r><w:t>${text}</w:t></w:r>`
  test.each([
    [`<w:fldSimple w:instr="MERGEFIELD Sum">${run('€90')}</w:fldSimple>`, '€90'],
    [`<w:dir w:val="rtl">${run('שלום')}</w:dir>`, 'שלום'],
    [`<w:r><w:ruby><w:rt>${run('ひがし')}</w:rt><w:rubyBase>${run('東')}</w:rubyBase></w:ruby></w:r>`, '東'],
    ['<w:r><w:t>1</w:t><w:cr/><w:t>2</w:t></w:r>', '1<br />2'],
    ['<m:oMathPara><m:oMath><m:r><m:t>x</m:t></m:r></m:oMath></m:oMathPara>', '[equation]'],
  ])('a document does not lose %s', async (xml, text) => {
    const edit = ['word/document.xml', '<w:body>', `<w:body><w:p>${xml}</w:p>`]
    expect((await read('a.docx', edited(fixture('policy.docx'), [edit]))).split('<h1>')[0]).toBe(`<p>${text}</p>`)
  })

  test("a slide's field stays in its place", async () => {
    const edit = ['ppt/slides/slide1.xml', '<a:r>', '<a:fld id="1" type="datetime1"><a:t>2/1/2026: </a:t></a:fld><a:r>']
    expect(await read('a.pptx', edited(fixture('plan.pptx'), [edit]))).toContain('\n2/1/2026: Plan for 2027')
  })

  test('one that unpacks past the limit is refused, and so is a sheet with a cell in its far corner', async () => {
    const parts = { ...unzipSync(fixture('policy.docx')), 'word/document.xml': strToU8(' '.repeat(13 * 2 ** 20)) }
    await expect(read('a.docx', zipSync(parts, { level: 1 }))).rejects.toThrow('too large when unpacked')
    const book = unzipSync(write(utils.book_new(utils.aoa_to_sheet([[1], [null, 2]])), { type: 'buffer' }))
    const xml = Buffer.from(book['xl/worksheets/sheet1.xml']).toString()
    book['xl/worksheets/sheet1.xml'] = strToU8(xml.replace('r="2"', 'r="999999"').replace('r="B2"', 'r="XFD999999"'))
    await expect(read('a.xlsx', zipSync(book))).rejects.toThrow('too large when unpacked')
  })
})

describe('in a turn', () => {
  const part = (filename, mediaType, bytes) => ({
    ...{ type: 'file', mediaType, filename },
    url: `data:${mediaType};base64,${Buffer.from(bytes).toString('base64')}`,
  })
  const wordsIn = ({ content }) =>
    typeof content === 'string'
      ? [content]
      : content
          .flatMap((one) => one.output?.value ?? one)
          .map((one) => one.text ?? `${one.mediaType}: ${Buffer.from(one.data, 'base64')}`)

  /** The model calls the first of an agent's tools once, if it has one. */
  function setUp(agent = {}) {
    const prompts = []
    async function callModel({ messages, tools }) {
      prompts.push(messages)
      const usage = { inputTokens: 1, outputTokens: 1 }
      const toolName = Object.keys(tools)[0]
      if (!toolName || messages.at(-1).role === 'tool')
        return { text: 'Fine.', calls: [], message: { role: 'assistant', content: 'Fine.' }, usage }
      const call = { toolCallId: `c${prompts.length}`, toolName, input: { task: 'Sum it.' } }
      const message = { role: 'assistant', content: [{ type: 'tool-call', ...call }] }
      return { text: '', calls: [{ ...call, callId: call.toolCallId }], message, usage }
    }
    const world = createWorld(agent, { callModel })
    return { prompts, world, chat: chatRoute(world.engine) }
  }
  const tool = (execute, more = {}) => ({ look: { inputSchema: z.object({ task: z.string() }), execute, ...more } })

  test('a CSV that Windows labels as a workbook is text to the model and to a tool, and a zip file is named', async () => {
    const seen = []
    const tools = tool(async (_, { attachments: [csv] }) => seen.push(csv.contentType, await csv.text()))
    const { chat, prompts } = setUp({ tools })
    await chat.send('m', 'look', [
      part('a.csv', 'application/vnd.ms-excel', encode('Renée Müßig;€12', 'windows-1252')),
      part('b.zip', 'application/zip', zipSync({ a: strToU8('a') })),
    ])
    expect(wordsIn(prompts[0][0])).toEqual([
      'text/plain: Renée Müßig;€12',
      '["b.zip" (application/zip) is not shown: you cannot read that type of file.]',
      'look',
    ])
    expect(seen).toEqual(['text/csv', 'Renée Müßig;€12'])
  })

  test('a long file is cut between lines with a note, a short one beside it is whole, and a tool gets all', async () => {
    const long = Array.from({ length: 20_000 }, (_, row) => `${row},100`).join('\n')
    let whole
    const tools = tool(async (_, { attachments }) => void (whole = await attachments[0].text()))
    const { chat, prompts } = setUp({ tools, contextTokens: 20_000 })
    await chat.send('m', 'look', [part('a.csv', 'text/csv', long), part('b.csv', 'text/csv', 'a,b')])
    const [cut, short] = wordsIn(prompts[0][0])
    expect(cut).toMatch(/,100\n\[The file is cut here, after 23\d{3} of its 188889 characters\./)
    expect([short, whole === long]).toEqual(['text/plain: a,b', true])
  })

  test('an empty file is refused by name', async () => {
    const answer = await setUp().chat.send('m', 'look', [part('a.csv', 'text/csv', '')])
    expect(JSON.parse(answer)).toMatchObject({ status: 400, detail: '"a.csv" is empty.' })
  })

  test('a damaged and a protected file are named to the person once, and the turn is answered', async () => {
    const { chat, prompts } = setUp({ tools: tool(() => 'ok') })
    await chat.send('m', 'look', [
      part('half.xlsx', OFFICE.xlsx, fixture('orders.xlsx').subarray(0, 3000)),
      // This is orders.xlsx, encrypted with the password "secret".
      part('locked.xlsx', 'application/octet-stream', fixture('locked.xlsx')),
    ])
    await chat.send('again')
    const texts = (await chat.page()).messages.map(({ parts }) => parts.flatMap(({ text }) => text ?? []))
    const told = ['half.xlsx', 'locked.xlsx'].map((name) => `I could not read \`${name}\`: it is protected or damaged.`)
    expect([texts[1], texts[3]]).toEqual([['Fine.', told.join('\n\n')], ['Fine.']])
    expect(wordsIn(prompts[0][0])[0]).toMatch(/"half.xlsx" .* is not shown: it is protected or damaged/)
  })

  test('a file that a tool sends is a file part in the stream and after a reload, and goes with the journal', async () => {
    const bytes = 'a,b\n'.repeat(1000)
    const { chat, world } = setUp({ tools: tool((_, { attach }) => attach({ name: 'a/b.csv', bytes })) })
    const url = `data:text/csv;base64,${btoa(bytes)}`
    const sent = { type: 'file', mediaType: 'text/csv', url, providerMetadata: { turnkeep: { filename: 'a_b.csv' } } }
    expect(await chat.send('look')).toContain(JSON.stringify(sent))
    const copiesAfter = async (...days) => {
      for (const wait of days) await world.pass(wait * DAY).then(() => world.engine.cleanup())
      return JSON.stringify(await dump(world.threadStorage)).split(btoa(bytes)).length - 1
    }
    expect(await copiesAfter(1.1, 1.1)).toBe(1)
    expect((await chat.page()).messages[1].parts.at(-1)).toEqual(sent)
    expect(await copiesAfter(31, 1.1, 1.1)).toBe(0)
  })

  test("a tool's workbook is read, and its SVG is named", async () => {
    const item = (mediaType, bytes) => ({ type: 'file-data', mediaType, data: Buffer.from(bytes).toString('base64') })
    const value = [item('application/octet-stream', fixture('orders.xlsx')), item('image/svg+xml', '<svg></svg>')]
    const { chat, prompts } = setUp({ tools: tool(() => 'ok', { toModelOutput: () => ({ type: 'content', value }) }) })
    await chat.send('look')
    expect(wordsIn(prompts[1].at(-1))).toEqual([
      expect.stringMatching(/^## Sheet: Orders\n/),
      '["A file" (image/svg+xml) is not shown: you cannot read that type of file.]',
    ])
  })
})

test('a library is loaded only when a file that needs it comes', async () => {
  const loaded = []
  jest.resetModules()
  for (const name of ['jschardet', '@e965/xlsx', 'mammoth', 'pptxtojson/dist/index.cjs'])
    jest.doMock(name, () => (loaded.push(name), jest.requireActual(name)))
  const { engine } = (await import('./world')).createWorld({})
  const chat = (await import('../support/chat-route')).chatRoute(engine)
  await chat.send('hello')
  expect(loaded).toEqual([])
  const url = `data:${OFFICE.xlsx};base64,${fixture('orders.xlsx').toString('base64')}`
  await chat.send('m', 'look', [{ type: 'file', mediaType: OFFICE.xlsx, url }])
  expect(loaded).toEqual(['jschardet', '@e965/xlsx'])
})
