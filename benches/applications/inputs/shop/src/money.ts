export enum Currency {
  Euro = "EUR",
  Pound = "GBP",
  Yen = "JPY",
}

/** An exact amount, in its currency's smallest unit. */
export class Money {
  static readonly #digits: Record<Currency, number> = { EUR: 2, GBP: 2, JPY: 0 };

  constructor(readonly units: number, readonly currency: Currency = Currency.Euro) {
    if (!Number.isSafeInteger(units)) throw new RangeError(`${units} is not a whole number of units`);
  }

  plus(other: Money): Money {
    if (other.currency !== this.currency) throw new TypeError(`cannot add ${other.currency} to ${this.currency}`);
    return new Money(this.units + other.units, this.currency);
  }

  times(factor: number): Money {
    return new Money(Math.round(this.units * factor), this.currency);
  }

  toString(): string {
    const digits = Money.#digits[this.currency];
    return `${(this.units / 10 ** digits).toFixed(digits)} ${this.currency}`;
  }
}
