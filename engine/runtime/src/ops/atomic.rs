//! Atomic accesses, each sequentially consistent. The caller checks bounds and alignment.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst, fence};

define! {
    atomic_fence() -> () = fence(SeqCst);
}

/// Defines the accesses of one operand type to one width of cell. Operands are wrapped to that
/// width, and results are zero-extended from it.
macro_rules! accesses {
    ($($ty:ty, $cell:ty: $load:ident $store:ident $add:ident $sub:ident $and:ident $or:ident
       $xor:ident $xchg:ident $cmpxchg:ident;)*) => {$(
        define! {
            $load(cell: &$cell) -> $ty = cell.load(SeqCst) as _;
            $store(cell: &$cell, a: $ty) -> () = cell.store(a as _, SeqCst);
            $add(cell: &$cell, a: $ty) -> $ty = cell.fetch_add(a as _, SeqCst) as _;
            $sub(cell: &$cell, a: $ty) -> $ty = cell.fetch_sub(a as _, SeqCst) as _;
            $and(cell: &$cell, a: $ty) -> $ty = cell.fetch_and(a as _, SeqCst) as _;
            $or(cell: &$cell, a: $ty) -> $ty = cell.fetch_or(a as _, SeqCst) as _;
            $xor(cell: &$cell, a: $ty) -> $ty = cell.fetch_xor(a as _, SeqCst) as _;
            $xchg(cell: &$cell, a: $ty) -> $ty = cell.swap(a as _, SeqCst) as _;
            $cmpxchg(cell: &$cell, expected: $ty, a: $ty) -> $ty =
                match cell.compare_exchange(expected as _, a as _, SeqCst, SeqCst) {
                    Ok(old) | Err(old) => old as _,
                };
        }
    )*};
}

accesses! {
    u32, AtomicU8:
        i32_atomic_load8_u i32_atomic_store8 i32_atomic_rmw8_add_u i32_atomic_rmw8_sub_u
        i32_atomic_rmw8_and_u i32_atomic_rmw8_or_u i32_atomic_rmw8_xor_u i32_atomic_rmw8_xchg_u
        i32_atomic_rmw8_cmpxchg_u;
    u32, AtomicU16:
        i32_atomic_load16_u i32_atomic_store16 i32_atomic_rmw16_add_u i32_atomic_rmw16_sub_u
        i32_atomic_rmw16_and_u i32_atomic_rmw16_or_u i32_atomic_rmw16_xor_u i32_atomic_rmw16_xchg_u
        i32_atomic_rmw16_cmpxchg_u;
    u32, AtomicU32:
        i32_atomic_load i32_atomic_store i32_atomic_rmw_add i32_atomic_rmw_sub i32_atomic_rmw_and
        i32_atomic_rmw_or i32_atomic_rmw_xor i32_atomic_rmw_xchg i32_atomic_rmw_cmpxchg;
    u64, AtomicU8:
        i64_atomic_load8_u i64_atomic_store8 i64_atomic_rmw8_add_u i64_atomic_rmw8_sub_u
        i64_atomic_rmw8_and_u i64_atomic_rmw8_or_u i64_atomic_rmw8_xor_u i64_atomic_rmw8_xchg_u
        i64_atomic_rmw8_cmpxchg_u;
    u64, AtomicU16:
        i64_atomic_load16_u i64_atomic_store16 i64_atomic_rmw16_add_u i64_atomic_rmw16_sub_u
        i64_atomic_rmw16_and_u i64_atomic_rmw16_or_u i64_atomic_rmw16_xor_u i64_atomic_rmw16_xchg_u
        i64_atomic_rmw16_cmpxchg_u;
    u64, AtomicU32:
        i64_atomic_load32_u i64_atomic_store32 i64_atomic_rmw32_add_u i64_atomic_rmw32_sub_u
        i64_atomic_rmw32_and_u i64_atomic_rmw32_or_u i64_atomic_rmw32_xor_u i64_atomic_rmw32_xchg_u
        i64_atomic_rmw32_cmpxchg_u;
    u64, AtomicU64:
        i64_atomic_load i64_atomic_store i64_atomic_rmw_add i64_atomic_rmw_sub i64_atomic_rmw_and
        i64_atomic_rmw_or i64_atomic_rmw_xor i64_atomic_rmw_xchg i64_atomic_rmw_cmpxchg;
}
