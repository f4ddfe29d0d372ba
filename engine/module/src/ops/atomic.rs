//! The rows of the op table for threads. See [`for_each_op!`](crate::for_each_op) for the columns.

#[doc(hidden)]
#[macro_export]
macro_rules! __atomic_ops {
    (atomic_sync $next:tt $callback:tt $($rows:tt)*) => { $crate::for_each_op! { @gather $next $callback $($rows)*
        MemoryAtomicNotify memory_atomic_notify "memory.atomic.notify" 0xfe 0x00 MemArg(2) [Addr I32] -> [I32] Threads DIAG;
        MemoryAtomicWait32 memory_atomic_wait32 "memory.atomic.wait32" 0xfe 0x01 MemArg(2) [Addr I32 I64] -> [I32] Threads DIAG;
        MemoryAtomicWait64 memory_atomic_wait64 "memory.atomic.wait64" 0xfe 0x02 MemArg(3) [Addr I64 I64] -> [I32] Threads DIAG;
        AtomicFence atomic_fence "atomic.fence" 0xfe 0x03 ZeroByte [] -> [] Threads NONE;
    } };
    (atomic_load $next:tt $callback:tt $($rows:tt)*) => { $crate::for_each_op! { @gather $next $callback $($rows)*
        I32AtomicLoad i32_atomic_load "i32.atomic.load" 0xfe 0x10 MemArg(2) [Addr] -> [I32] Threads DIAG;
        I64AtomicLoad i64_atomic_load "i64.atomic.load" 0xfe 0x11 MemArg(3) [Addr] -> [I64] Threads DIAG;
        I32AtomicLoad8U i32_atomic_load8_u "i32.atomic.load8_u" 0xfe 0x12 MemArg(0) [Addr] -> [I32] Threads DIAG;
        I32AtomicLoad16U i32_atomic_load16_u "i32.atomic.load16_u" 0xfe 0x13 MemArg(1) [Addr] -> [I32] Threads DIAG;
        I64AtomicLoad8U i64_atomic_load8_u "i64.atomic.load8_u" 0xfe 0x14 MemArg(0) [Addr] -> [I64] Threads DIAG;
        I64AtomicLoad16U i64_atomic_load16_u "i64.atomic.load16_u" 0xfe 0x15 MemArg(1) [Addr] -> [I64] Threads DIAG;
        I64AtomicLoad32U i64_atomic_load32_u "i64.atomic.load32_u" 0xfe 0x16 MemArg(2) [Addr] -> [I64] Threads DIAG;
    } };
    (atomic_store $next:tt $callback:tt $($rows:tt)*) => { $crate::for_each_op! { @gather $next $callback $($rows)*
        I32AtomicStore i32_atomic_store "i32.atomic.store" 0xfe 0x17 MemArg(2) [Addr I32] -> [] Threads DIAG;
        I64AtomicStore i64_atomic_store "i64.atomic.store" 0xfe 0x18 MemArg(3) [Addr I64] -> [] Threads DIAG;
        I32AtomicStore8 i32_atomic_store8 "i32.atomic.store8" 0xfe 0x19 MemArg(0) [Addr I32] -> [] Threads DIAG;
        I32AtomicStore16 i32_atomic_store16 "i32.atomic.store16" 0xfe 0x1a MemArg(1) [Addr I32] -> [] Threads DIAG;
        I64AtomicStore8 i64_atomic_store8 "i64.atomic.store8" 0xfe 0x1b MemArg(0) [Addr I64] -> [] Threads DIAG;
        I64AtomicStore16 i64_atomic_store16 "i64.atomic.store16" 0xfe 0x1c MemArg(1) [Addr I64] -> [] Threads DIAG;
        I64AtomicStore32 i64_atomic_store32 "i64.atomic.store32" 0xfe 0x1d MemArg(2) [Addr I64] -> [] Threads DIAG;
    } };
    (atomic_rmw $next:tt $callback:tt $($rows:tt)*) => { $crate::for_each_op! { @gather $next $callback $($rows)*
        I32AtomicRmwAdd i32_atomic_rmw_add "i32.atomic.rmw.add" 0xfe 0x1e MemArg(2) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmwAdd i64_atomic_rmw_add "i64.atomic.rmw.add" 0xfe 0x1f MemArg(3) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmw8AddU i32_atomic_rmw8_add_u "i32.atomic.rmw8.add_u" 0xfe 0x20 MemArg(0) [Addr I32] -> [I32] Threads DIAG;
        I32AtomicRmw16AddU i32_atomic_rmw16_add_u "i32.atomic.rmw16.add_u" 0xfe 0x21 MemArg(1) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmw8AddU i64_atomic_rmw8_add_u "i64.atomic.rmw8.add_u" 0xfe 0x22 MemArg(0) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw16AddU i64_atomic_rmw16_add_u "i64.atomic.rmw16.add_u" 0xfe 0x23 MemArg(1) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw32AddU i64_atomic_rmw32_add_u "i64.atomic.rmw32.add_u" 0xfe 0x24 MemArg(2) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmwSub i32_atomic_rmw_sub "i32.atomic.rmw.sub" 0xfe 0x25 MemArg(2) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmwSub i64_atomic_rmw_sub "i64.atomic.rmw.sub" 0xfe 0x26 MemArg(3) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmw8SubU i32_atomic_rmw8_sub_u "i32.atomic.rmw8.sub_u" 0xfe 0x27 MemArg(0) [Addr I32] -> [I32] Threads DIAG;
        I32AtomicRmw16SubU i32_atomic_rmw16_sub_u "i32.atomic.rmw16.sub_u" 0xfe 0x28 MemArg(1) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmw8SubU i64_atomic_rmw8_sub_u "i64.atomic.rmw8.sub_u" 0xfe 0x29 MemArg(0) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw16SubU i64_atomic_rmw16_sub_u "i64.atomic.rmw16.sub_u" 0xfe 0x2a MemArg(1) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw32SubU i64_atomic_rmw32_sub_u "i64.atomic.rmw32.sub_u" 0xfe 0x2b MemArg(2) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmwAnd i32_atomic_rmw_and "i32.atomic.rmw.and" 0xfe 0x2c MemArg(2) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmwAnd i64_atomic_rmw_and "i64.atomic.rmw.and" 0xfe 0x2d MemArg(3) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmw8AndU i32_atomic_rmw8_and_u "i32.atomic.rmw8.and_u" 0xfe 0x2e MemArg(0) [Addr I32] -> [I32] Threads DIAG;
        I32AtomicRmw16AndU i32_atomic_rmw16_and_u "i32.atomic.rmw16.and_u" 0xfe 0x2f MemArg(1) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmw8AndU i64_atomic_rmw8_and_u "i64.atomic.rmw8.and_u" 0xfe 0x30 MemArg(0) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw16AndU i64_atomic_rmw16_and_u "i64.atomic.rmw16.and_u" 0xfe 0x31 MemArg(1) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw32AndU i64_atomic_rmw32_and_u "i64.atomic.rmw32.and_u" 0xfe 0x32 MemArg(2) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmwOr i32_atomic_rmw_or "i32.atomic.rmw.or" 0xfe 0x33 MemArg(2) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmwOr i64_atomic_rmw_or "i64.atomic.rmw.or" 0xfe 0x34 MemArg(3) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmw8OrU i32_atomic_rmw8_or_u "i32.atomic.rmw8.or_u" 0xfe 0x35 MemArg(0) [Addr I32] -> [I32] Threads DIAG;
        I32AtomicRmw16OrU i32_atomic_rmw16_or_u "i32.atomic.rmw16.or_u" 0xfe 0x36 MemArg(1) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmw8OrU i64_atomic_rmw8_or_u "i64.atomic.rmw8.or_u" 0xfe 0x37 MemArg(0) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw16OrU i64_atomic_rmw16_or_u "i64.atomic.rmw16.or_u" 0xfe 0x38 MemArg(1) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw32OrU i64_atomic_rmw32_or_u "i64.atomic.rmw32.or_u" 0xfe 0x39 MemArg(2) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmwXor i32_atomic_rmw_xor "i32.atomic.rmw.xor" 0xfe 0x3a MemArg(2) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmwXor i64_atomic_rmw_xor "i64.atomic.rmw.xor" 0xfe 0x3b MemArg(3) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmw8XorU i32_atomic_rmw8_xor_u "i32.atomic.rmw8.xor_u" 0xfe 0x3c MemArg(0) [Addr I32] -> [I32] Threads DIAG;
        I32AtomicRmw16XorU i32_atomic_rmw16_xor_u "i32.atomic.rmw16.xor_u" 0xfe 0x3d MemArg(1) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmw8XorU i64_atomic_rmw8_xor_u "i64.atomic.rmw8.xor_u" 0xfe 0x3e MemArg(0) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw16XorU i64_atomic_rmw16_xor_u "i64.atomic.rmw16.xor_u" 0xfe 0x3f MemArg(1) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw32XorU i64_atomic_rmw32_xor_u "i64.atomic.rmw32.xor_u" 0xfe 0x40 MemArg(2) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmwXchg i32_atomic_rmw_xchg "i32.atomic.rmw.xchg" 0xfe 0x41 MemArg(2) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmwXchg i64_atomic_rmw_xchg "i64.atomic.rmw.xchg" 0xfe 0x42 MemArg(3) [Addr I64] -> [I64] Threads DIAG;
        I32AtomicRmw8XchgU i32_atomic_rmw8_xchg_u "i32.atomic.rmw8.xchg_u" 0xfe 0x43 MemArg(0) [Addr I32] -> [I32] Threads DIAG;
        I32AtomicRmw16XchgU i32_atomic_rmw16_xchg_u "i32.atomic.rmw16.xchg_u" 0xfe 0x44 MemArg(1) [Addr I32] -> [I32] Threads DIAG;
        I64AtomicRmw8XchgU i64_atomic_rmw8_xchg_u "i64.atomic.rmw8.xchg_u" 0xfe 0x45 MemArg(0) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw16XchgU i64_atomic_rmw16_xchg_u "i64.atomic.rmw16.xchg_u" 0xfe 0x46 MemArg(1) [Addr I64] -> [I64] Threads DIAG;
        I64AtomicRmw32XchgU i64_atomic_rmw32_xchg_u "i64.atomic.rmw32.xchg_u" 0xfe 0x47 MemArg(2) [Addr I64] -> [I64] Threads DIAG;
    } };
    (atomic_cmpxchg $next:tt $callback:tt $($rows:tt)*) => { $crate::for_each_op! { @gather $next $callback $($rows)*
        I32AtomicRmwCmpxchg i32_atomic_rmw_cmpxchg "i32.atomic.rmw.cmpxchg" 0xfe 0x48 MemArg(2) [Addr I32 I32] -> [I32] Threads DIAG;
        I64AtomicRmwCmpxchg i64_atomic_rmw_cmpxchg "i64.atomic.rmw.cmpxchg" 0xfe 0x49 MemArg(3) [Addr I64 I64] -> [I64] Threads DIAG;
        I32AtomicRmw8CmpxchgU i32_atomic_rmw8_cmpxchg_u "i32.atomic.rmw8.cmpxchg_u" 0xfe 0x4a MemArg(0) [Addr I32 I32] -> [I32] Threads DIAG;
        I32AtomicRmw16CmpxchgU i32_atomic_rmw16_cmpxchg_u "i32.atomic.rmw16.cmpxchg_u" 0xfe 0x4b MemArg(1) [Addr I32 I32] -> [I32] Threads DIAG;
        I64AtomicRmw8CmpxchgU i64_atomic_rmw8_cmpxchg_u "i64.atomic.rmw8.cmpxchg_u" 0xfe 0x4c MemArg(0) [Addr I64 I64] -> [I64] Threads DIAG;
        I64AtomicRmw16CmpxchgU i64_atomic_rmw16_cmpxchg_u "i64.atomic.rmw16.cmpxchg_u" 0xfe 0x4d MemArg(1) [Addr I64 I64] -> [I64] Threads DIAG;
        I64AtomicRmw32CmpxchgU i64_atomic_rmw32_cmpxchg_u "i64.atomic.rmw32.cmpxchg_u" 0xfe 0x4e MemArg(2) [Addr I64 I64] -> [I64] Threads DIAG;
    } };
    ($other:ident $($rest:tt)*) => {
        compile_error!(concat!("the op table has no group `", stringify!($other), "`"));
    };
}
