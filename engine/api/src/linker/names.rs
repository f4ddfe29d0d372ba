//! A map from pairs of names, cheap to fill: every short run builds one for all of WASI.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::hash_table::Entry as Place;
use hashbrown::{DefaultHashBuilder, HashTable};

/// Enough for WASI preview 1 and a few more, so that nothing is hashed or moved twice.
const USUAL_ENTRIES: usize = 56;

/// Values by (module, name), in the order of their first insertion.
#[derive(Clone)]
pub(super) struct Names<V> {
    /// All the names, end to end.
    text: String,
    entries: Vec<(Key, V)>,
    /// Indices into `entries`.
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

/// Where a pair of names lies in the text.
#[derive(Clone)]
struct Key {
    module: Range<usize>,
    name: Range<usize>,
}

impl Key {
    #[inline]
    fn bytes<'a>(&self, text: &'a str) -> (&'a [u8], &'a [u8]) {
        let text = text.as_bytes();
        (&text[self.module.clone()], &text[self.name.clone()])
    }
}

impl<V> Names<V> {
    pub(super) fn new() -> Self {
        Self {
            text: String::new(),
            entries: Vec::new(),
            table: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        }
    }

    #[inline]
    pub(super) fn get(&self, key: (&[u8], &[u8])) -> Option<&V> {
        let is_key = |&index: &u32| self.entries[index as usize].0.bytes(&self.text) == key;
        let &index = self.table.find(self.hasher.hash_one(key), is_key)?;
        Some(&self.entries[index as usize].1)
    }

    /// Inserts `value`, unless the names have one and `replace` is false. Says whether it did.
    pub(super) fn insert(&mut self, module: &str, name: &str, value: V, replace: bool) -> bool {
        if self.entries.is_empty() {
            self.text.reserve(16 * USUAL_ENTRIES);
            self.entries.reserve(USUAL_ENTRIES);
            self.table = HashTable::with_capacity(USUAL_ENTRIES);
        }
        let key = (module.as_bytes(), name.as_bytes());
        let key_at = |&index: &u32| self.entries[index as usize].0.bytes(&self.text);
        let hash = |key| self.hasher.hash_one(key);
        match self
            .table
            .entry(hash(key), |i| key_at(i) == key, |i| hash(key_at(i)))
        {
            Place::Occupied(_) if !replace => return false,
            Place::Occupied(place) => self.entries[*place.get() as usize].1 = value,
            Place::Vacant(place) => {
                place.insert(self.entries.len() as u32);
                let last = self.entries.last().map(|(key, _)| key.module.clone());
                let last = last.filter(|last| self.text.as_bytes()[last.clone()] == *key.0);
                let mut push = |part: &str| {
                    self.text.push_str(part);
                    self.text.len() - part.len()..self.text.len()
                };
                let module = last.unwrap_or_else(|| push(module));
                let name = push(name);
                self.entries.push((Key { module, name }, value));
            }
        }
        true
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str, &V)> {
        let text = |range: &Range<usize>| &self.text[range.clone()];
        let entries = self.entries.iter();
        entries.map(move |(key, value)| (text(&key.module), text(&key.name), value))
    }
}
