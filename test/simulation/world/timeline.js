// Units of time, and the seeded chance that decides the order of everything in a schedule.
const { uniformInt } = require('pure-rand/distribution/uniformInt')
const { xoroshiro128plus } = require('pure-rand/generator/xoroshiro128plus')

const SECOND = 1000
const MINUTE = 60 * SECOND
const HOUR = 60 * MINUTE
const DAY = 24 * HOUR
const START = Date.UTC(2030, 0, 1)

function createChance(seed) {
  const generator = xoroshiro128plus(seed)
  // Neighbouring seeds begin alike.
  generator.jump()
  const between = (low, high) => uniformInt(generator, low, high)
  return {
    between,
    oneIn: (count) => between(1, count) === 1,
    pick: (list) => list[between(0, list.length - 1)],
    hex: (length) => Array.from({ length }, () => between(0, 15).toString(16)).join(''),
  }
}

module.exports = { SECOND, MINUTE, HOUR, DAY, START, createChance }
