//! Parameters: their values, and every combination of them.

use anyhow::{Context, Result, ensure};

use crate::measure::script::Bindings;
use crate::record::{FIELD_LIMIT, distinct};

/// More combinations than a record could hold as arms times cells.
const MOST: usize = 31 * 256;

/// A name that stands, in braces, for each of some values.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub values: Vec<String>,
}

impl Parameter {
    pub fn new(name: &str, values: Vec<String>) -> Result<Self> {
        ensure!(
            !name.is_empty() && !name.contains(['{', '}']),
            "`{name}` cannot name a parameter; give the name without braces"
        );
        ensure!(!values.is_empty(), "the parameter {name} has no values");
        ensure!(
            values.len() <= 256,
            "the parameter {name} has more than 256 values"
        );
        ensure!(
            distinct(&values).len() == values.len(),
            "the parameter {name} has a value twice"
        );
        Ok(Self {
            name: name.into(),
            values,
        })
    }

    /// From values with commas between them. `\,` is a comma and `\\` a backslash.
    pub fn list(name: &str, list: &str) -> Result<Self> {
        let (mut values, mut value) = (Vec::new(), String::new());
        let mut chars = list.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\\' => value.push(chars.next_if(|c| matches!(c, ',' | '\\')).unwrap_or(c)),
                ',' => values.push(std::mem::take(&mut value)),
                _ => value.push(c),
            }
        }
        values.push(value);
        Self::new(name, values)
    }

    /// From a range of decimal numbers, which includes its ends.
    pub fn scan(name: &str, least: &str, most: &str, step: &str) -> Result<Self> {
        let places = |text: &str| text.split_once('.').map_or(0, |(_, tail)| tail.len());
        let decimals = places(least).max(places(most)).max(places(step));
        let [least, most, step] = [least, most, step].map(|text| {
            let digits = text.replacen('.', "", 1) + &"0".repeat(decimals - places(text));
            let number = digits.parse::<i64>().ok().filter(|_| decimals <= 15);
            number.with_context(|| format!("`{text}` is not a decimal number"))
        });
        let (least, most, step) = (least?, most?, step?);
        ensure!(step > 0, "the step of {name} is not above 0");
        let scale = 10u64.pow(decimals as u32);
        let written = |value: i64| {
            let (sign, size) = (if value < 0 { "-" } else { "" }, value.unsigned_abs());
            match decimals {
                0 => value.to_string(),
                _ => format!("{sign}{}.{:0decimals$}", size / scale, size % scale),
            }
        };
        let values = (least..=most).step_by(step as usize).take(257);
        Self::new(name, values.map(written).collect())
    }
}

/// Every choice of one value for each parameter. The last parameter varies fastest.
pub fn combinations<'a>(
    parameters: impl IntoIterator<Item = &'a Parameter>,
) -> Result<Vec<Bindings>> {
    let mut all = vec![Bindings::new()];
    for Parameter { name, values } in parameters {
        ensure!(
            all.len() * values.len() <= MOST,
            "the parameters have more combinations than a record holds"
        );
        let extended = |bindings: &Bindings, value: &String| {
            let mut bindings = bindings.clone();
            bindings.insert(name.clone(), value.clone());
            bindings
        };
        all = (all.iter())
            .flat_map(|bindings| values.iter().map(|value| extended(bindings, value)))
            .collect();
    }
    Ok(all)
}

/// Every combination of two or three factors. Combination m has the second value of those in the
/// bit mask m.
pub fn factorial(factors: &[Parameter]) -> Result<Vec<Bindings>> {
    ensure!(
        (2..=3).contains(&factors.len()) && factors.iter().all(|each| each.values.len() == 2),
        "an interaction is among two or three factors, each with two values"
    );
    combinations(factors.iter().rev())
}

/// Bindings for a reader: `level=9, tool=xz`.
pub fn label(bindings: &Bindings) -> String {
    let pairs = bindings
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(", ")
}

/// A work size: a whole number, perhaps written as `1k`, `2.5M`, `64Ki` or `1_000`.
pub fn size(text: &str) -> Result<i64> {
    let digits = text.trim().replace('_', "");
    let (number, suffix) = digits.split_at(
        digits
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(digits.len()),
    );
    let unit: Option<i128> = match suffix {
        "" => Some(1),
        "k" | "K" => Some(1_000),
        "M" => Some(1_000_000),
        "G" => Some(1_000_000_000),
        "Ki" => Some(1 << 10),
        "Mi" => Some(1 << 20),
        "Gi" => Some(1 << 30),
        _ => None,
    };
    let exact = || {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scaled = i128::from(format!("{whole}{fraction}").parse::<i64>().ok()?) * unit?;
        let scale = 10i128.checked_pow(fraction.len() as u32)?;
        let size = i64::try_from(scaled / scale).ok()?;
        (scaled % scale == 0 && size < FIELD_LIMIT).then_some(size)
    };
    exact().with_context(|| {
        format!("`{text}` is not a size: a whole number of at most 15 digits, which may end in k, M, G, Ki, Mi or Gi")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_exact() {
        let sizes = ["0", "1k", "2.5M", "64Ki", "1_000", " 7"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [0, 1000, 2_500_000, 65_536, 1000, 7]);
        for bad in ["", "k", "1.5", "-1", "1m", "1.2.3k", "9999999G"] {
            assert!(size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_scan_has_no_rounding_error_and_a_list_may_hold_a_comma() {
        let scan = |least, most, step| Parameter::scan("x", least, most, step).unwrap().values;
        assert_eq!(scan("-0.1", "0.3", "0.2"), ["-0.1", "0.1", "0.3"]);
        assert_eq!(scan("1", "3", "1"), ["1", "2", "3"]);
        assert!(Parameter::scan("x", "1", "9999999999", "1").is_err());
        let list = Parameter::list("x", r"a\,b,,c\d\\").unwrap();
        assert_eq!(list.values, ["a,b", "", r"c\d\"]);
    }
}
