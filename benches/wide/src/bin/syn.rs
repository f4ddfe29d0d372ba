//! Parses Rust with `syn` and prints it with `prettyplease`. The work is the number of items.

use guest::{Checksum, Rng};

fn expression(rng: &mut Rng, depth: u32) -> String {
    let Some(depth) = depth.checked_sub(1) else {
        let leaves = ["count", "self.len", "17u32", "\"text\"", "items[0]", "None"];
        return rng.pick(&leaves).into();
    };
    let other_depth = rng.below(depth + 1);
    let (a, b) = (expression(rng, depth), expression(rng, other_depth));
    match rng.below(6) {
        0 => format!("({a}) + 2 * ({b})"),
        1 => format!("items.iter().map(|item| {a}).fold({b}, Ord::max)"),
        2 => format!("if let Some(count) = ({a}) {{ {b} }} else {{ return Err(Error::Empty) }}"),
        3 => format!("match ({a}) {{ 0..=9 | 20 => {b}, other if other > 3 => 1, _ => 0 }}"),
        4 => format!(
            "{{ let mut total: Vec<u8> = {a}; for _ in 0..4 {{ total.push({b}); }} total }}"
        ),
        _ => format!("Pair::<T>::new(&({a}), {b})?"),
    }
}

fn item(rng: &mut Rng, id: u32) -> String {
    let body = expression(rng, 2);
    match rng.below(4) {
        0 => format!(
            "/// A record.\n#[derive(Clone, Debug)] pub struct Record{id}<'a, T: Copy> {{ name: &'a str, pub parts: Vec<(T, [u8; 4])> }}"
        ),
        1 => format!(
            "impl<T> Step for Record{id}<'_, T> where T: Ord {{ type Output = u32; fn step(&mut self) -> u32 {{ {body} }} }}"
        ),
        _ => format!(
            "pub fn step{id}(items: &[u32], count: usize) -> Result<u32, Error> {{ {body} }}"
        ),
    }
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    for items in guest::batches(work, 40) {
        let source: String = (0..items).map(|id| item(&mut rng, id)).collect();
        sum.add_bytes(prettyplease::unparse(&syn::parse_file(&source).unwrap()));
    }
}

guest::main!(run);
