//! Calls whose values are numbers, each as its bits. The component model is built on them.
#![allow(unsafe_code)]

use breakeven_module::{self as inner, ValType};
use breakeven_runtime::Value;
use breakeven_runtime::abi::Locator;

use super::Host;
use crate::store::Core;
use crate::{AsContextMut, Caller, Func, FuncType, Result, ensure};

/// The most parameters, or results, that a raw host function may have.
const MAX_VALUES: usize = 17;

/// How many values a call of this type needs room for, if they are all numbers.
#[inline]
fn room(ty: &inner::FuncType) -> Result<usize> {
    let is_number = |ty: &ValType| {
        matches!(
            ty,
            ValType::I32 | ValType::I64 | ValType::F32 | ValType::F64
        )
    };
    ensure!(
        ty.params().iter().chain(ty.results()).all(is_number),
        "a raw call takes only numbers, not {ty}"
    );
    Ok(ty.params().len().max(ty.results().len()))
}

impl Core {
    #[inline]
    fn write_numbers(&mut self, mut locator: Locator, values: &[u64], types: &[ValType]) {
        for (&bits, &ty) in values.iter().zip(types) {
            self.raw.scratch[locator.next(ty)] = Value::scalar(bits);
        }
    }

    #[inline]
    fn read_numbers(&self, mut locator: Locator, values: &mut [u64], types: &[ValType]) {
        for (bits, &ty) in values.iter_mut().zip(types) {
            let is_wide = matches!(ty, ValType::I64 | ValType::F64);
            *bits = self.raw.scratch[locator.next(ty)].low
                & if is_wide { u64::MAX } else { u32::MAX.into() };
        }
    }
}

impl Func {
    /// A host function of up to 17 numbers. It is given its arguments' bits, zero-extended, and overwrites
    /// the first of them with its results'.
    pub fn new_raw<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        ty: &FuncType,
        func: impl Fn(Caller<'_, T>, &mut [u64]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut store = store.as_context_mut();
        let id = ty.0.lower(store.engine())?;
        let signature = store.engine().registry().func_type(id);
        let room = room(signature)?;
        ensure!(
            room <= MAX_VALUES,
            "a raw host function has at most {MAX_VALUES} values"
        );
        let body = move |core: &mut Core| {
            let mut values = [0; MAX_VALUES];
            // SAFETY: the store outlives its call, and `Host::new` runs this with a `Store<T>`.
            let (ty, caller) = unsafe {
                let ty = core.signature(id);
                core.read_numbers(Locator::params(), &mut values, ty.params());
                (ty, Caller::new(core))
            };
            func(caller, &mut values[..room])?;
            core.write_numbers(Locator::results(), &values, ty.results());
            Ok(())
        };
        // SAFETY: any bits are a number.
        let host = unsafe { Host::new(id, signature.params(), &[&[], &[]], body) };
        Ok(host.add_to(&mut store))
    }

    /// Calls a function of numbers. `values` starts with its arguments' bits, and then with its results',
    /// zero-extended.
    ///
    /// # Errors
    ///
    /// If it takes or gives anything else, or `values` is too short. Otherwise as for [`call`](Self::call).
    #[inline]
    pub fn call_raw(&self, mut store: impl AsContextMut, values: &mut [u64]) -> Result<()> {
        let core = store.as_context_mut().core;
        let func = self.get(core)?;
        // SAFETY: the signature is not used after this function, during which the store lives.
        let ty = unsafe { core.signature(core.raw.funcs.get(func).ty) };
        ensure!(
            room(ty)? <= values.len(),
            "a call of {ty} needs room for more than {} values",
            values.len()
        );
        core.write_numbers(Locator::params(), values, ty.params());
        // SAFETY: the function is this store's, and any bits are a number.
        unsafe { core.call(func) }?;
        core.read_numbers(Locator::results(), values, ty.results());
        Ok(())
    }
}
