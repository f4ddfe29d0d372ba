//! The types of a function's locals.

use std::collections::HashSet;

use super::{Ty, Types, Validator};
use crate::{Error, Result, limits};

/// The locals of the function being validated.
///
/// A few bytes can declare 50,000 locals, so only as many as the body has bytes are listed one by one.
#[derive(Debug, Default)]
pub(super) struct Locals {
    /// The types of the first locals, which all start with a value.
    pub listed: Vec<Ty>,
    params: Types,
    pub all_start_set: bool,
    /// The locals that are not listed: the index just past each run of one type, and that type.
    runs: Vec<(u32, Ty)>,
    /// The locals without a default value that have been set, in order.
    pub assigned: Vec<u32>,
    is_assigned: Option<HashSet<u32>>,
}

impl Locals {
    pub fn clear(&mut self) {
        self.listed.clear();
        self.runs.clear();
        self.all_start_set = true;
        self.forget_since(0);
    }

    /// Forgets all but the first `count` assignments, as the end of a block does.
    #[inline]
    pub fn forget_since(&mut self, count: u32) {
        if let Some(is_assigned) = &mut self.is_assigned {
            self.assigned
                .drain(count as usize..)
                .for_each(|index| _ = is_assigned.remove(&index));
        }
    }
}

impl Validator<'_> {
    /// Reads the declarations at the start of a body.
    pub(super) fn declare_locals(&mut self, params: Types) -> Result<()> {
        let room = self.cursor.remaining() + 64;
        let listed_params = self.module.context.list(&params);
        self.locals.params = params;
        self.locals
            .listed
            .extend_from_slice(&listed_params[..listed_params.len().min(room)]);
        let mut total = params.len as usize;
        let limit = match self.is_translation() {
            true => limits::LOCALS_AND_RETHROWS,
            false => limits::LOCALS,
        };
        let mut cursor = self.cursor;
        cursor.local_runs(|count, raw, offset| {
            self.at = offset;
            let ty = self.resolve(raw)?;
            let Locals { listed, runs, .. } = &mut self.locals;
            let is_next = listed.len() == total;
            total += count as usize;
            limit.check(total, offset)?;
            if is_next && ty.is_defaultable() {
                listed.resize(total.min(room), ty);
            }
            if listed.len() < total {
                runs.push((total as u32, ty));
            }
            self.locals.all_start_set &= ty.is_defaultable();
            self.facts.flags.0 |= ty.flags();
            Ok(())
        })?;
        self.cursor = cursor;
        self.facts.num_locals = total as u32;
        Ok(())
    }

    /// The type of local `index`, and whether it starts with a value.
    fn local(&self, index: u32) -> Result<(Ty, bool)> {
        let Locals {
            listed,
            params,
            runs,
            ..
        } = &self.locals;
        if let Some(&ty) = listed
            .get(index as usize)
            .or_else(|| self.module.context.list(params).get(index as usize))
        {
            return Ok((ty, true));
        }
        let run = runs.get(runs.partition_point(|&(end, _)| end <= index));
        run.map(|&(_, ty)| (ty, ty.is_defaultable()))
            .ok_or_else(|| Error::unknown(self.at, "local", index))
    }

    pub(super) fn local_get(&mut self) -> Result<()> {
        let index = self.cursor.u32()?;
        let (ty, starts_set) = self.local(index)?;
        let is_set = starts_set
            || self
                .locals
                .is_assigned
                .as_ref()
                .is_some_and(|set| set.contains(&index));
        self.ensure(is_set, format_args!("uninitialized local {index}"))?;
        self.push(ty);
        Ok(())
    }

    /// Validates a `local.set`, and returns the local's type.
    pub(super) fn local_set(&mut self) -> Result<Ty> {
        let index = self.cursor.u32()?;
        let (ty, starts_set) = self.local(index)?;
        if !starts_set
            && self
                .locals
                .is_assigned
                .get_or_insert_default()
                .insert(index)
        {
            self.locals.assigned.push(index);
        }
        self.pop(&[ty]).map(|()| ty)
    }
}
