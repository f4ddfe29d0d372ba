//! The lock for whatever threads share.

use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;

use crate::fork::{self, Hold};

/// A mutex that is never locked during a `fork`, so a child can use it. See [`Hold`] for what must
/// not be done under it.
///
/// It is never poisoned: its data must be whole between any two steps.
#[derive(Debug, Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

/// Access to a [`Mutex`]'s data.
#[derive(Debug)]
pub struct MutexGuard<'a, T> {
    // Fields drop in order, so the lock is released first.
    data: std::sync::MutexGuard<'a, T>,
    _hold: Hold,
}

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub const fn new(data: T) -> Self {
        Self(std::sync::Mutex::new(data))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard {
            _hold: fork::hold(),
            data: self.0.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    /// The data, which no other thread can reach.
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}
