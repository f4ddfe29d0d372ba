//! The JSON that a record may hold, its canonical form, and the hashes.

use std::io::{self, Read};

use anyhow::Result;
use serde::de::{self, DeserializeSeed};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::rule::stats::MAX;

const MOST_NESTING: usize = 32;

/// The longest array or object that is kept on one line.
const LINE: usize = 150;

/// The SHA-256 hash of some bytes, in hexadecimal.
pub fn hash(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The hash of a stream, which is never held whole.
pub fn hash_stream(mut stream: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), [0; 1 << 15]);
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(format!("{:x}", hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Parses `record.json`, refusing whatever another language might read differently.
pub fn parse(bytes: &[u8]) -> Result<Map<String, Value>> {
    Portable { open: 0 }.deserialize(&mut serde_json::Deserializer::from_slice(bytes))?;
    Ok(serde_json::from_slice(bytes)?)
}

/// Walks the text, and so also sees a value that a repeated key overrides.
#[derive(Clone, Copy)]
struct Portable {
    open: usize,
}

fn require<E: de::Error>(holds: bool, otherwise: &str) -> Result<(), E> {
    if holds {
        Ok(())
    } else {
        Err(E::custom(otherwise))
    }
}

impl Portable {
    fn inside<E: de::Error>(self) -> Result<Self, E> {
        require(self.open < MOST_NESTING, "it is nested too deeply")?;
        Ok(Self {
            open: self.open + 1,
        })
    }
}

impl<'de> DeserializeSeed<'de> for Portable {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, text: D) -> Result<(), D::Error> {
        text.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Portable {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an integer")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_u64(number.unsigned_abs())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        require(number <= MAX as u64, "a number has more than 53 bits")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inside = self.inside()?;
        while items.next_element_seed(inside)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inside = self.inside()?;
        while let Some(key) = entries.next_key::<String>()? {
            require(key.is_ascii(), "a key is not ASCII")?;
            entries.next_value_seed(inside)?;
        }
        Ok(())
    }
}

/// The id of a record: the hash of its canonical form, without any id that it has.
pub fn id(record: &Map<String, Value>) -> String {
    let mut record = record.clone();
    record.remove("id");
    let mut record = Value::Object(record);
    record.sort_all_objects();
    hash(record.to_string())
}

/// A record as it is stored: what identifies it first, and small objects on one line.
pub fn pretty(record: &Map<String, Value>) -> String {
    const FIRST: [&str; 8] = [
        "format",
        "id",
        "time",
        "kind",
        "rule",
        "break_even",
        "plan",
        "results",
    ];
    let mut entries: Vec<_> = record.iter().collect();
    entries.sort_by_key(|(key, _)| {
        FIRST
            .iter()
            .position(|first| first == key)
            .unwrap_or(FIRST.len())
    });
    enclose(
        ['{', '}'],
        entries.into_iter().map(|entry| pretty_entry(entry, 1)),
        0,
    ) + "\n"
}

fn pretty_entry((key, value): (&String, &Value), depth: usize) -> String {
    format!(
        "{}: {}",
        Value::from(key.as_str()),
        pretty_value(value, depth)
    )
}

fn pretty_value(value: &Value, depth: usize) -> String {
    let line = value.to_string();
    match value {
        Value::Array(items) if line.len() > LINE => enclose(
            ['[', ']'],
            items.iter().map(|item| pretty_value(item, depth + 1)),
            depth,
        ),
        Value::Object(object) if line.len() > LINE => enclose(
            ['{', '}'],
            object.iter().map(|entry| pretty_entry(entry, depth + 1)),
            depth,
        ),
        _ => line,
    }
}

fn enclose([open, close]: [char; 2], items: impl Iterator<Item = String>, depth: usize) -> String {
    let indent = " ".repeat(depth);
    let items: Vec<String> = items.map(|item| format!("{indent} {item}")).collect();
    format!("{open}\n{}\n{indent}{close}", items.join(",\n"))
}

/// The path of the first place at which `found` differs from `wanted`. If `loosely`, `found` may
/// have more keys, and may leave out those that are null.
pub fn difference(wanted: &Value, found: &Value, loosely: bool) -> Option<String> {
    match (wanted, found) {
        (Value::Object(wanted), Value::Object(found)) => {
            let extra = found
                .keys()
                .find(|key| !loosely && !wanted.contains_key(*key));
            let differing = wanted.iter().find_map(|(key, value)| {
                let rest = match found.get(key) {
                    Some(other) => difference(value, other, loosely)?,
                    None if loosely && value.is_null() => return None,
                    None => " is missing".into(),
                };
                Some(format!(".{key}{rest}"))
            });
            differing.or(extra.map(|key| format!(".{key} should not be there")))
        }
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => {
            (wanted.iter().zip(found).enumerate()).find_map(|(index, (a, b))| {
                Some(format!("[{index}]{}", difference(a, b, loosely)?))
            })
        }
        _ => (wanted != found).then(|| {
            format!(
                " is {:.80}, and should be {:.80}",
                found.to_string(),
                wanted.to_string()
            )
        }),
    }
}
