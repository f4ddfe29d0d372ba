import { Money } from "./money";

export interface Product {
  id: string;
  name: string;
  price: number;
  offer?: { buy: number; pay: number };
}

type Listener = (basket: Basket) => void;

export class Basket implements Iterable<[Product, number]> {
  #counts = new Map<Product, number>();
  #listeners = new Set<Listener>();

  watch(listener: Listener): Disposable {
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) };
  }

  change(product: Product, by = 1): void {
    const count = (this.#counts.get(product) ?? 0) + by;
    if (count > 0) this.#counts.set(product, count);
    else this.#counts.delete(product);
    for (const listener of this.#listeners) listener(this);
  }

  *[Symbol.iterator]() {
    yield* this.#counts;
  }

  get total(): Money {
    return [...this].reduce((sum, [{ price, offer }, count]) => {
      const free = offer ? Math.floor(count / offer.buy) * (offer.buy - offer.pay) : 0;
      return sum.plus(new Money(price).times(count - free));
    }, new Money(0));
  }
}
