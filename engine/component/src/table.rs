//! A table in which a host keeps the values behind its resources.

use std::any::Any;
use std::fmt;

use slab::Slab;

use crate::Resource;

/// Values of any type, each behind a [`Resource`]. A parent cannot be deleted before its children.
#[derive(Debug)]
pub struct ResourceTable {
    entries: Slab<Entry>,
    max_capacity: usize,
}

#[derive(Debug)]
struct Entry {
    value: Box<dyn Any + Send>,
    parent: Option<u32>,
    children: u32,
}

/// Why a [`ResourceTable`] refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceTableError {
    /// It holds as many values as it may.
    Full,
    /// It has no such value.
    NotPresent,
    /// The value has another type.
    WrongType,
    /// The value has children.
    HasChildren,
}

impl fmt::Display for ResourceTableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the resource table is full",
            Self::NotPresent => "the resource is not in the table",
            Self::WrongType => "the resource has another type",
            Self::HasChildren => "the resource has children, which must be dropped first",
        })
    }
}

impl std::error::Error for ResourceTableError {}

type Result<T> = std::result::Result<T, ResourceTableError>;

impl Default for ResourceTable {
    fn default() -> Self {
        Self::new()
    }
}

impl ResourceTable {
    /// An empty table, for up to a million values.
    pub fn new() -> Self {
        Self {
            entries: Slab::new(),
            max_capacity: 1_000_000,
        }
    }

    /// Sets how many values it may hold.
    pub fn set_max_capacity(&mut self, most: usize) {
        self.max_capacity = most.min(u32::MAX as usize);
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds a value.
    pub fn push<R: Send + 'static>(&mut self, value: R) -> Result<Resource<R>> {
        if self.entries.len() >= self.max_capacity {
            return Err(ResourceTableError::Full);
        }
        let entry = Entry {
            value: Box::new(value),
            parent: None,
            children: 0,
        };
        Ok(Resource::new_own(self.entries.insert(entry) as u32))
    }

    /// Adds a value that must be deleted before `parent` is.
    pub fn push_child<R: Send + 'static, P: 'static>(
        &mut self,
        value: R,
        parent: &Resource<P>,
    ) -> Result<Resource<R>> {
        self.entry(parent.rep())?;
        let child = self.push(value)?;
        self.entry(child.rep())?.parent = Some(parent.rep());
        self.entry(parent.rep())?.children += 1;
        Ok(child)
    }

    /// A value.
    pub fn get<R: 'static>(&self, key: &Resource<R>) -> Result<&R> {
        let entry = self
            .entries
            .get(key.rep() as usize)
            .ok_or(ResourceTableError::NotPresent)?;
        entry
            .value
            .downcast_ref()
            .ok_or(ResourceTableError::WrongType)
    }

    /// A value.
    pub fn get_mut<R: 'static>(&mut self, key: &Resource<R>) -> Result<&mut R> {
        self.get_any_mut(key.rep())?
            .downcast_mut()
            .ok_or(ResourceTableError::WrongType)
    }

    /// A value, by its resource's number.
    pub fn get_any_mut(&mut self, rep: u32) -> Result<&mut dyn Any> {
        Ok(&mut *self.entry(rep)?.value)
    }

    /// Takes a value out.
    pub fn delete<R: 'static>(&mut self, key: Resource<R>) -> Result<R> {
        self.get(&key)?;
        if self.entry(key.rep())?.children > 0 {
            return Err(ResourceTableError::HasChildren);
        }
        let entry = self.entries.remove(key.rep() as usize);
        if let Some(parent) = entry.parent {
            self.entry(parent)?.children -= 1;
        }
        Ok(*entry.value.downcast().expect("its type was checked"))
    }

    fn entry(&mut self, rep: u32) -> Result<&mut Entry> {
        self.entries
            .get_mut(rep as usize)
            .ok_or(ResourceTableError::NotPresent)
    }
}
