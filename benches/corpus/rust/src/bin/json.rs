//! Writes orders as JSON, parses them into a tree, totals them by city and prints them again.
//! The work is the number of orders.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Write};

use guest::{Checksum, Rng};

enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    Array(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

impl Value {
    fn get(&self, key: &str) -> &Value {
        match self {
            Value::Object(members) => members.get(key).unwrap_or(&Value::Null),
            _ => &Value::Null,
        }
    }

    fn items(&self) -> &[Value] {
        match self {
            Value::Array(items) => items,
            _ => &[],
        }
    }

    fn number(&self) -> f64 {
        match self {
            Value::Number(number) => *number,
            _ => 0.0,
        }
    }
}

fn write_text(f: &mut fmt::Formatter, text: &str) -> fmt::Result {
    f.write_char('"')?;
    for c in text.chars() {
        match c {
            '"' | '\\' => write!(f, "\\{c}")?,
            '\n' => f.write_str("\\n")?,
            ..' ' => write!(f, "\\u{:04x}", u32::from(c))?,
            _ => f.write_char(c)?,
        }
    }
    f.write_char('"')
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Value::Null => f.write_str("null"),
            Value::Bool(flag) => flag.fmt(f),
            Value::Number(number) => number.fmt(f),
            Value::Text(text) => write_text(f, text),
            Value::Array(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(index))?;
                }
                f.write_char(']')
            }
            Value::Object(members) => {
                f.write_char('{')?;
                for (index, (key, value)) in members.iter().enumerate() {
                    f.write_str(comma(index))?;
                    write_text(f, key)?;
                    write!(f, ":{value}")?;
                }
                f.write_char('}')
            }
        }
    }
}

/// Each method returns `None` on text that is not JSON.
struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        let after = self.rest.strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn list(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.rest = &self.rest[1..];
        if self.eat(close) {
            return Some(());
        }
        loop {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
    }

    fn value(&mut self) -> Option<Value> {
        self.rest = self.rest.trim_ascii_start();
        match self.rest.as_bytes().first()? {
            b'n' => self.expect("null").map(|()| Value::Null),
            b't' => self.expect("true").map(|()| Value::Bool(true)),
            b'f' => self.expect("false").map(|()| Value::Bool(false)),
            b'"' => self.text().map(Value::Text),
            b'[' => {
                let mut items = Vec::new();
                self.list("]", |parser| parser.value().map(|item| items.push(item)))?;
                Some(Value::Array(items))
            }
            b'{' => {
                let mut members = BTreeMap::new();
                self.list("}", |parser| {
                    let key = parser.text()?;
                    parser.expect(":")?;
                    members.insert(key, parser.value()?);
                    Some(())
                })?;
                Some(Value::Object(members))
            }
            _ => self.number().map(Value::Number),
        }
    }

    fn number(&mut self) -> Option<f64> {
        let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let len = self.rest.bytes().take_while(is_part).count();
        let digits;
        (digits, self.rest) = self.rest.split_at(len);
        digits.parse().ok()
    }

    fn text(&mut self) -> Option<String> {
        self.expect("\"")?;
        let mut text = String::new();
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find(['"', '\\'])?);
            text += plain;
            let (c, len) = match rest.as_bytes() {
                [b'"', ..] => {
                    self.rest = &rest[1..];
                    return Some(text);
                }
                [_, b'n', ..] => ('\n', 2),
                [_, b't', ..] => ('\t', 2),
                [_, b'u', ..] => {
                    let code = u32::from_str_radix(rest.get(2..6)?, 16).ok()?;
                    (char::from_u32(code)?, 6)
                }
                [_, c @ (b'"' | b'\\' | b'/'), ..] => (char::from(*c), 2),
                _ => return None,
            };
            text.push(c);
            self.rest = &rest[len..];
        }
    }
}

fn order(rng: &mut Rng) -> String {
    let lines: Vec<String> = (0..=rng.below(3))
        .map(|_| {
            let (item, count, cents) = (rng.word(), 1 + rng.below(9), rng.below(20_000));
            let price = f64::from(cents) / 100.0;
            format!(r#"{{"item": "{item}", "count": {count}, "price": {price}}}"#)
        })
        .collect();
    format!(
        r#"{{"id": {}, "city": "{}", "paid": {}, "coupon": null, "note": "{}\n\u00e9\"", "lines": [{}]}}"#,
        rng.below(1_000_000),
        rng.word(),
        rng.below(4) != 0,
        rng.prose(5),
        lines.join(", ")
    )
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    let mut by_city = HashMap::<String, f64>::new();
    for count in guest::batches(work, 200) {
        let orders: Vec<String> = (0..count).map(|_| order(&mut rng)).collect();
        let source = format!("[\n  {}\n]", orders.join(",\n  "));
        let document = Parser { rest: &source }.value().expect("valid JSON");
        for order in document.items() {
            if let (Value::Text(city), Value::Bool(true)) = (order.get("city"), order.get("paid")) {
                let cost = |line: &Value| line.get("count").number() * line.get("price").number();
                let total: f64 = order.get("lines").items().iter().map(cost).sum();
                *by_city.entry(city.clone()).or_default() += total;
            }
        }
        sum.add_bytes(document.to_string());
    }
    let mut totals: Vec<_> = by_city.into_iter().collect();
    totals.sort_by(|a, b| a.0.cmp(&b.0));
    for (city, total) in totals {
        sum.add_bytes(format!("{city}: {total:.2}"));
    }
}

guest::main!(run);
