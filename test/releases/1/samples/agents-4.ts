import { defineAgent } from 'turnkeep'

class Money {
  constructor(readonly cents: number) {}
}

export default defineAgent<{ total?: Money }>({
  types: {
    'shop.Money': {
      is: (value) => value instanceof Money,
      encode: (money: Money) => money.cents,
      decode: (cents: number) => new Money(cents),
    },
  },
})
