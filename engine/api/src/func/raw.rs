//! Calls whose values are numbers, each as its bits. The component model is built on them.
#![allow(unsafe_code)]

use breakeven_module::{self as inner, ValType};
use breakeven_runtime::Value;
use breakeven_runtime::abi::Locator;

use super::Host;
use crate::store::Core;
use crate::{AsContext, AsContextMut, Caller, Context, Func, FuncType, Result};

/// The most parameters, or results, that a raw call may have.
const MAX_VALUES: usize = 17;

/// Where a call's parameters, or its results, are in the scratch array.
#[derive(Clone, Copy, Debug)]
struct Slots {
    len: u8,
    /// Each one's index, and how many of its 64 bits are not its value's.
    slots: [(u8, u8); MAX_VALUES],
}

impl Slots {
    /// Those of a function's parameters, and those of its results.
    fn of(ty: &inner::FuncType) -> Result<[Self; 2]> {
        let params = Self::new(Locator::params(), ty.params());
        let results = Self::new(Locator::results(), ty.results());
        let both = params.zip(results).map(Into::into);
        both.with_context(|| format!("a raw call takes at most {MAX_VALUES} numbers, not {ty}"))
    }

    fn new(mut locator: Locator, types: &[ValType]) -> Option<Self> {
        let mut slots = [(0, 0); MAX_VALUES];
        for (slot, &ty) in slots.get_mut(..types.len())?.iter_mut().zip(types) {
            let unused = match ty {
                ValType::I32 | ValType::F32 => 32,
                ValType::I64 | ValType::F64 => 0,
                _ => return None,
            };
            *slot = (locator.next(ty).try_into().ok()?, unused);
        }
        let len = types.len() as u8;
        Some(Self { len, slots })
    }

    #[inline(always)]
    fn write(&self, core: &mut Core, values: &[u64]) {
        for (&bits, &(index, _)) in values[..self.len.into()].iter().zip(&self.slots) {
            core.raw.scratch[usize::from(index)] = Value::scalar(bits);
        }
    }

    #[inline(always)]
    fn read(&self, core: &Core, values: &mut [u64]) {
        for (bits, &(index, unused)) in values[..self.len.into()].iter_mut().zip(&self.slots) {
            *bits = core.raw.scratch[usize::from(index)].low & u64::MAX >> unused;
        }
    }
}

/// A function of up to 17 numbers, from [`Func::raw`].
#[derive(Clone, Copy, Debug)]
pub struct RawFunc {
    func: Func,
    params: Slots,
    results: Slots,
}

impl RawFunc {
    /// Calls it. `values` starts with its arguments' bits, and then with its results', zero-extended.
    /// Errors are as for [`Func::call`].
    ///
    /// # Panics
    ///
    /// If `values` is too short for either.
    #[inline]
    pub fn call(&self, mut store: impl AsContextMut, values: &mut [u64]) -> Result<()> {
        let core = store.as_context_mut().core;
        let func = self.func.get(core)?;
        self.params.write(core, values);
        // SAFETY: the function is this store's, and any bits are a number.
        unsafe { core.call(func) }?;
        self.results.read(core, values);
        Ok(())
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
        let [params, results] = Slots::of(signature)?;
        let room = usize::from(params.len.max(results.len));
        let body = move |core: &mut Core| {
            let mut values = [0; MAX_VALUES];
            params.read(core, &mut values);
            // SAFETY: `Host::new` runs this with a `Store<T>`.
            func(unsafe { Caller::new(core) }, &mut values[..room])?;
            results.write(core, &values);
            Ok(())
        };
        // SAFETY: any bits are a number.
        let host = unsafe { Host::new(id, signature.params(), &[&[], &[]], body) };
        Ok(host.add_to(&mut store))
    }

    /// Prepares it for calls with its values' bits.
    ///
    /// # Errors
    ///
    /// Unless it takes up to 17 numbers, and gives up to as many.
    pub fn raw(&self, store: impl AsContext) -> Result<RawFunc> {
        let core = store.as_context().core;
        let ty = core.raw.funcs.get(self.get(core)?).ty;
        // SAFETY: the signature is not used after this function, during which the store lives.
        let [params, results] = Slots::of(unsafe { core.signature(ty) })?;
        Ok(RawFunc {
            func: *self,
            params,
            results,
        })
    }
}
