//! Kinds of fault that engines have shipped with, each under every tier and several mixes.

mod calls;
mod control;
mod heap;
mod memory;
mod numbers;
mod ranges;
