import { Basket, type Product } from "./basket";
import { element } from "./element";
import { Money } from "./money";
import products from "./products.json";
import "./shop.css";

const offerOf = ({ offer }: Product) => offer && `${offer.buy} for ${offer.pay}`;

const shelf = (basket: Basket) => (
  <ul className="shelf">
    {products.map((product: Product) => (
      <li onClick={() => basket.change(product)}>
        {product.name} <em>{offerOf(product) ?? false}</em> <b>{`${new Money(product.price)}`}</b>
      </li>
    ))}
  </ul>
);

const receipt = (basket: Basket) => (
  <table className="receipt">
    {[...basket].map(([product, count]) => (
      <tr onClick={() => basket.change(product, -1)}>
        <td>{count} &times; {product.name}</td>
      </tr>
    ))}
    <tr><th>{`${basket.total}`}</th></tr>
  </table>
);

export async function open(root: HTMLElement, closing: AsyncIterable<boolean>): Promise<Money> {
  const basket = new Basket();
  const draw = () => root.replaceChildren(shelf(basket), receipt(basket));
  using _watching = basket.watch(draw);
  draw();
  for await (const isClosed of closing) if (isClosed) break;
  return basket.total;
}
