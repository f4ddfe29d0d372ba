//! The Rust types that stand for Wasm's, alone and in lists.
#![allow(unsafe_code)]
#![allow(
    private_bounds,
    reason = "private supertraits seal these traits and hide their methods"
)]

use breakeven_module::{HeapType, RefType, ValType};
use breakeven_runtime::abi::Locator;
use breakeven_runtime::{FuncRef, Value, gc};

use crate::store::Core;
use crate::{Func, GcRef, I31, Result, Rooted, V128};

/// A Rust type that stands for a Wasm type.
///
/// | Rust | Wasm |
/// | --- | --- |
/// | `i32`, `u32` | `i32` |
/// | `i64`, `u64` | `i64` |
/// | `f32`, `f64`, [`V128`] | `f32`, `f64`, `v128` |
/// | [`Func`], [`I31`] | `(ref func)`, `(ref i31)` |
/// | [`Rooted<ExternRef>`](Rooted), and so for each [`GcRef`] | `(ref extern)` |
/// | `Option` of a reference | its type with null, such as `funcref` |
pub trait WasmTy: Single + Send + 'static {}

impl<T: Single + Send + 'static> WasmTy for T {}

/// A list of values: one [`WasmTy`], or a tuple of up to 17.
pub trait WasmTyList: List + Send + 'static {}

impl<T: List + Send + 'static> WasmTyList for T {}

/// The arguments of a [`TypedFunc`](crate::TypedFunc): any [`WasmTyList`].
pub trait WasmParams: WasmTyList {}

impl<T: WasmTyList> WasmParams for T {}

/// The results of a [`TypedFunc`](crate::TypedFunc): any [`WasmTyList`].
pub trait WasmResults: WasmParams {}

impl<T: WasmParams> WasmResults for T {}

pub(crate) trait Single: Sized {
    const TYPE: ValType;

    /// Puts it at an index of the scratch array, if it is this store's.
    fn write(self, core: &mut Core, index: usize) -> Result<()>;

    /// # Safety
    /// That index of the scratch array holds a value of [`Self::TYPE`].
    unsafe fn read(core: &mut Core, index: usize) -> Self;
}

macro_rules! numbers {
    ($($ty:ty: $wasm:ident, $value:ident => $to_bits:expr, $bits:ident => $from_bits:expr;)+) => {$(
        impl Single for $ty {
            const TYPE: ValType = ValType::$wasm;

            #[inline]
            fn write(self, core: &mut Core, index: usize) -> Result<()> {
                let $value = self;
                core.raw.scratch[index].low = $to_bits;
                Ok(())
            }

            #[inline]
            unsafe fn read(core: &mut Core, index: usize) -> Self {
                let $bits = core.raw.scratch[index].low;
                $from_bits
            }
        }
    )+};
}

numbers! {
    i32: I32, value => (value as u32).into(), bits => bits as i32;
    u32: I32, value => value.into(), bits => bits as u32;
    i64: I64, value => value as u64, bits => bits as i64;
    u64: I64, value => value, bits => bits;
    f32: F32, value => value.to_bits().into(), bits => f32::from_bits(bits as u32);
    f64: F64, value => value.to_bits(), bits => f64::from_bits(bits);
}

impl Single for V128 {
    const TYPE: ValType = ValType::V128;

    #[inline]
    fn write(self, core: &mut Core, index: usize) -> Result<()> {
        core.raw.scratch[index] = Value::from_bits(self.into());
        Ok(())
    }

    #[inline]
    unsafe fn read(core: &mut Core, index: usize) -> Self {
        core.raw.scratch[index].bits().into()
    }
}

/// A reference that is not null.
trait Reference: Sized {
    const HEAP: HeapType;

    fn to_bits(&self, core: &Core) -> Result<u32>;

    /// # Safety
    /// The bits are a live reference of this store, to a [`Self::HEAP`].
    unsafe fn from_bits(core: &mut Core, bits: u32) -> Self;
}

impl Reference for Func {
    const HEAP: HeapType = HeapType::Func;

    fn to_bits(&self, core: &Core) -> Result<u32> {
        Ok(self.get(core)?.0)
    }

    unsafe fn from_bits(core: &mut Core, bits: u32) -> Self {
        // SAFETY: as required of the caller.
        unsafe { Self::from_ref(core, FuncRef(bits)) }
    }
}

impl Reference for I31 {
    const HEAP: HeapType = HeapType::I31;

    fn to_bits(&self, _: &Core) -> Result<u32> {
        Ok(gc::ref_i31(self.get_u32()))
    }

    unsafe fn from_bits(_: &mut Core, bits: u32) -> Self {
        Self::from_reference(bits)
    }
}

impl<T: GcRef> Reference for Rooted<T> {
    const HEAP: HeapType = T::HEAP;

    fn to_bits(&self, core: &Core) -> Result<u32> {
        self.bits(core)
    }

    unsafe fn from_bits(core: &mut Core, bits: u32) -> Self {
        // SAFETY: as required of the caller.
        unsafe { core.root(bits) }
    }
}

impl<R: Reference> Single for R {
    const TYPE: ValType = ValType::Ref(RefType::non_null(R::HEAP));

    fn write(self, core: &mut Core, index: usize) -> Result<()> {
        Single::write(self.to_bits(core)?, core, index)
    }

    unsafe fn read(core: &mut Core, index: usize) -> Self {
        // SAFETY: as required of the caller.
        unsafe { R::from_bits(core, core.raw.scratch[index].low as u32) }
    }
}

impl<R: Reference> Single for Option<R> {
    const TYPE: ValType = ValType::Ref(RefType::null(R::HEAP));

    fn write(self, core: &mut Core, index: usize) -> Result<()> {
        let bits = self.map_or(Ok(0), |reference| reference.to_bits(core))?;
        Single::write(bits, core, index)
    }

    unsafe fn read(core: &mut Core, index: usize) -> Self {
        let is_set = core.raw.scratch[index].low as u32 != 0;
        // SAFETY: as required of the caller, and the reference is not null.
        is_set.then(|| unsafe { Single::read(core, index) })
    }
}

/// Once inlined, the locator's work is done at compile time.
pub(crate) trait List: Sized {
    const TYPES: &'static [ValType];

    /// Puts the values in the scratch array, if they are this store's.
    fn write_all(self, core: &mut Core, locator: Locator) -> Result<()>;

    /// # Safety
    /// The scratch array holds values of [`Self::TYPES`].
    unsafe fn read_all(core: &mut Core, locator: Locator) -> Self;
}

impl<T: Single> List for T {
    const TYPES: &'static [ValType] = &[T::TYPE];

    #[inline(always)]
    fn write_all(self, core: &mut Core, locator: Locator) -> Result<()> {
        (self,).write_all(core, locator)
    }

    #[inline(always)]
    unsafe fn read_all(core: &mut Core, locator: Locator) -> Self {
        // SAFETY: as required of the caller.
        unsafe { <(T,)>::read_all(core, locator) }.0
    }
}

/// Calls a macro with each list of 0 to 17 type parameters, each with a variable.
macro_rules! for_each_arity {
    ($each:ident) => {
        for_each_arity!($each: A1 a1 A2 a2 A3 a3 A4 a4 A5 a5 A6 a6 A7 a7 A8 a8 A9 a9
            A10 a10 A11 a11 A12 a12 A13 a13 A14 a14 A15 a15 A16 a16 A17 a17);
    };
    ($each:ident:) => {
        $each!();
    };
    ($each:ident: $first:ident $variable:ident $($rest:ident)*) => {
        $each!($first $variable $($rest)*);
        for_each_arity!($each: $($rest)*);
    };
}
pub(super) use for_each_arity;

macro_rules! tuple {
    ($($ty:ident $value:ident)*) => {
        #[allow(unused, clippy::unused_unit, reason = "the empty tuple has no values")]
        impl<$($ty: Single),*> List for ($($ty,)*) {
            const TYPES: &'static [ValType] = &[$($ty::TYPE),*];

            #[inline(always)]
            fn write_all(self, core: &mut Core, mut locator: Locator) -> Result<()> {
                let ($($value,)*) = self;
                $($value.write(core, locator.next($ty::TYPE))?;)*
                Ok(())
            }

            #[inline(always)]
            unsafe fn read_all(core: &mut Core, mut locator: Locator) -> Self {
                // SAFETY: as required of the caller.
                unsafe { ($($ty::read(core, locator.next($ty::TYPE)),)*) }
            }
        }
    };
}

for_each_arity!(tuple);
