//! The ways in which a call ends without returning.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::{Module, Root};

macro_rules! traps {
    ($($name:ident $message:literal,)*) => {
        /// Why the guest stopped. Each message begins with the specification's wording.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        #[non_exhaustive]
        pub enum Trap {
            $(#[doc = $message] $name,)*
        }

        impl Trap {
            /// Every trap, at the index of its discriminant.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// What users read.
            pub const fn message(self) -> &'static str {
                match self {
                    $(Self::$name => $message,)*
                }
            }
        }
    };
}

traps! {
    StackOverflow "call stack exhausted",
    MemoryOutOfBounds "out of bounds memory access",
    HeapMisaligned "unaligned atomic",
    TableOutOfBounds "out of bounds table access",
    UndefinedElement "undefined element: the index of an indirect call is past the table's end",
    IndirectCallToNull "uninitialized element",
    BadSignature "indirect call type mismatch",
    IntegerOverflow "integer overflow",
    IntegerDivisionByZero "integer divide by zero",
    BadConversionToInteger "invalid conversion to integer",
    UnreachableCodeReached "unreachable executed",
    Interrupt "interrupted: the time allowed has passed",
    OutOfFuel "all fuel consumed",
    AtomicWaitNonSharedMemory "expected shared memory",
    NullReference "null reference",
    NullFunctionReference "null function reference",
    NullStructReference "null structure reference",
    NullArrayReference "null array reference",
    NullI31Reference "null i31 reference",
    NullExceptionReference "null exception reference",
    ArrayOutOfBounds "out of bounds array access",
    AllocationTooLarge "allocation too large: the GC heap is at its limit",
    CastFailure "cast failure",
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Trap {}

/// What ended a call or an instantiation.
pub enum Cause {
    /// The guest trapped.
    Trap(Trap),
    /// An exception was thrown, and not caught. From a host function, this throws it.
    Exception(Root),
    /// A host function failed. The payload is the embedding API's error.
    Host(Box<dyn Any + Send + Sync>),
    /// A host function panicked. The embedding API resumes the panic.
    Panic(Box<dyn Any + Send>),
    /// Under `lazy-validate`, a body turned out to be invalid.
    Invalid(breakeven_module::Error),
    /// The system or a limit refused a resource. The message names it.
    Resources(String),
}

impl From<Trap> for Cause {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

/// A [`Cause`], and where the guest was.
pub struct Fault {
    /// What happened.
    pub cause: Cause,
    /// The innermost [`BACKTRACE_FRAMES`] guest frames at most, innermost first.
    pub backtrace: Vec<Position>,
}

impl<T: Into<Cause>> From<T> for Box<Fault> {
    #[cold]
    fn from(cause: T) -> Self {
        Box::new(Fault {
            cause: cause.into(),
            backtrace: Vec::new(),
        })
    }
}

/// How many frames a backtrace keeps.
pub const BACKTRACE_FRAMES: usize = 64;

/// The instruction that a frame was executing.
#[derive(Clone)]
pub struct Position {
    /// The function's module.
    pub module: Arc<Module>,
    /// The offset of the instruction's opcode in that module's bytes.
    pub offset: u32,
}

/// Says that the store now holds a fault or an exception, and that running code must unwind.
#[derive(Debug)]
#[must_use]
pub struct Raised(pub(crate) ());
