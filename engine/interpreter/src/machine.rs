//! The state that handlers pass each other in registers, and the ways in which a handler ends.
//!
//! x86-64 has six argument registers, and they hold the [`Registers`]. A handler is written as an
//! inlined function of a [`Machine`], which [`handler!`] gives that signature. It ends in one of:
//!
//! - [`Machine::next`], a jump to the next opcode's handler. The compiler makes that call a jump
//!   only if no local's address has been passed to a function that is not inlined.
//! - [`Machine::jump`], a jump to a handler that continues this opcode out of line.
//! - [`Machine::pause`], a return to the activation's loop, which calls the next handler. That is
//!   right whatever the compiler does, so the long and rare paths use it.
//! - [`Machine::trap`], or another [`Exit`] that the stub acts on.

use std::ptr;

use breakeven_module::Observer;
use breakeven_runtime::Trap;
use breakeven_runtime::ops::V128;

use crate::activation::Act;
use crate::dispatch::Row;
use crate::handlers::peek::Peeks;
use crate::handlers::vector;

/// Runs one opcode and whatever follows it. The top operand comes fourth because x86-64 passes that
/// argument in the register which shifts take their count from.
pub type Handler = unsafe extern "C" fn(Ip, *mut u64, Act, u64, *mut u64, Table) -> Exit;

/// A position in a module's bytes.
pub type Ip = *const u8;

/// A dispatch table: the address of 256 handlers, by an opcode's first byte.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Table(pub *const Handler);

impl Table {
    #[inline(always)]
    pub unsafe fn handler(self, row: Row, byte: u8) -> Handler {
        *self.0.add(256 * row as usize + usize::from(byte))
    }

    #[inline(always)]
    pub unsafe fn peeks<'a>(self, is_wide: bool) -> &'a Peeks {
        &(*self.0.cast::<[Peeks; 2]>().sub(1))[usize::from(is_wide)]
    }
}

/// Why the chain of handlers returned. All but the last are the stub's actions.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Exit {
    Return,
    Call,
    TailCall,
    Unwind,
    /// The registers are saved, and execution goes on from them.
    Paused,
}

/// The hot state, as it is saved while no handler runs.
#[derive(Clone, Copy)]
pub struct Registers {
    pub ip: Ip,
    pub sp: *mut u64,
    pub top: u64,
    pub fp: *mut u64,
    pub table: Table,
}

/// A running handler's view of the interpreter.
#[derive(Clone, Copy)]
pub struct Machine {
    /// The next byte to decode.
    pub ip: Ip,
    /// The top operand's slot. With no operands it is a spare slot just below the first's.
    pub sp: *mut u64,
    /// The top operand. Its slot is stale, but a `v128`'s high half is always in memory.
    pub top: u64,
    /// The whole top operand, if it is a `v128` that is in a vector register too.
    pub vector: Option<V128>,
    /// The slot of local 0.
    pub fp: *mut u64,
    pub table: Table,
    pub act: Act,
    /// Where the current opcode starts.
    pub start: Ip,
    /// The current opcode's class. In most handlers it is a constant.
    class: Observer,
    /// What this copy of the handler does for every opcode. Like the next two, it is a constant.
    pub duty: Duty,
    /// Whether the handler peeks at the next opcode.
    pub peeks: bool,
    /// Whether the handler is one that only functions with a `v128` run.
    pub is_wide: bool,
}

/// What a copy of a handler does as each opcode begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    None,
    /// It writes the position back, whatever the opcode's class.
    WriteBack,
    /// It takes the opcode's fuel.
    Charge,
}

impl Duty {
    /// By discriminant, as a const parameter cannot be an enum.
    pub const ALL: [Self; 3] = [Self::None, Self::WriteBack, Self::Charge];
}

/// Begins the opcode with this name, whose columns in the op table are then constants.
macro_rules! begin {
    ($m:ident, $op:ident) => {{
        use breakeven_module::Op;
        $m.charge(const { breakeven_runtime::abi::fuel_cost(Op::$op) });
        $m.begin(const { Op::$op.info().observer });
    }};
}

/// Declares `$name` as a [`Handler`] that runs `$body` on a machine.
macro_rules! declare_handler {
    ($name:ident $(<const $flag:ident>)?, |$m:ident $(, $more:ident: $ty:ty)?| $body:expr) => {
        #[inline(never)]
        #[allow(improper_ctypes_definitions, non_snake_case, unused_mut, clippy::redundant_closure_call)]
        unsafe extern "C" fn $name $(<const $flag: usize>)? (
            ip: $crate::machine::Ip,
            sp: *mut u64,
            act: $crate::activation::Act,
            top: u64,
            fp: *mut u64,
            table: $crate::machine::Table,
            $($more: $ty,)?
        ) -> $crate::machine::Exit {
            let registers = $crate::machine::Registers { ip, sp, top, fp, table };
            let mut $m = $crate::machine::Machine::new(registers, act);
            $body
        }
    };
}

/// A [`Handler`] for an inlined function of a machine. Given an opcode, it begins that opcode first.
macro_rules! handler {
    ($op:ident => $body:expr) => {{
        declare_handler!($op, |m| {
            begin!(m, $op);
            $body(m)
        });
        $op as $crate::machine::Handler
    }};
    ($body:expr) => {{
        declare_handler!(out_of_line, |m| $body(m));
        out_of_line as $crate::machine::Handler
    }};
}

impl Machine {
    #[inline(always)]
    pub fn new(
        Registers {
            ip,
            sp,
            top,
            fp,
            table,
        }: Registers,
        act: Act,
    ) -> Self {
        Self {
            ip,
            sp,
            top,
            fp,
            table,
            act,
            vector: None,
            start: ip,
            class: Observer::NONE,
            duty: Duty::None,
            peeks: false,
            is_wide: false,
        }
    }

    /// Starts the opcode at the position, and steps over its first byte.
    #[inline(always)]
    pub unsafe fn begin(&mut self, class: Observer) {
        (self.start, self.class) = (self.ip, class);
        if class == Observer::READS || self.duty == Duty::WriteBack {
            self.act.position = self.start;
        } else if cfg!(feature = "poison") {
            self.act.position = ptr::null();
        }
        self.ip = self.ip.add(1);
    }

    #[inline(always)]
    pub unsafe fn charge(&mut self, fuel: u32) {
        if self.duty == Duty::Charge {
            self.act.fuel = self.act.fuel.wrapping_sub(fuel.into());
        }
    }

    /// The same machine, for a handler that moves high halves.
    #[inline(always)]
    pub fn wide(self) -> Self {
        Self {
            is_wide: true,
            ..self
        }
    }

    /// Goes back to the start of the current opcode.
    #[inline(always)]
    pub fn rewound(self) -> Self {
        Self {
            ip: self.start,
            ..self
        }
    }

    /// Writes the position back on a slow path, if the opcode's class says that it has one.
    #[inline(always)]
    pub unsafe fn publish_position(&mut self) {
        if self.class == Observer::DIAG {
            self.act.position = self.start;
        }
    }

    /// Continues in `handler`, which must not lead back here but through [`Self::next`].
    #[inline(always)]
    pub unsafe fn jump(self, handler: Handler) -> Exit {
        handler(self.ip, self.sp, self.act, self.top, self.fp, self.table)
    }

    /// Runs the opcode at the position.
    #[inline(always)]
    pub unsafe fn dispatch(self) -> Exit {
        self.jump(self.table.handler(Row::First, *self.ip))
    }

    /// Ends a handler, to go on with the opcode at the position.
    #[inline(always)]
    pub unsafe fn next(self) -> Exit {
        if !cfg!(tail_calls) {
            self.pause()
        } else if self.sees_vector_prefix() {
            vector::prefix(self)
        } else {
            self.dispatch()
        }
    }

    /// As [`Self::next`], by way of the activation's loop.
    #[inline(always)]
    pub unsafe fn pause(self) -> Exit {
        self.save(Exit::Paused)
    }

    /// Saves the registers, to leave the handlers for `exit`.
    #[inline(always)]
    pub unsafe fn save(self, exit: Exit) -> Exit {
        let Self {
            ip,
            sp,
            top,
            fp,
            table,
            mut act,
            ..
        } = self;
        act.saved = Registers {
            ip,
            sp,
            top,
            fp,
            table,
        };
        exit
    }

    /// Ends the activation with a trap at the current opcode.
    #[inline(always)]
    pub unsafe fn trap(mut self, trap: Trap) -> Exit {
        #[cold]
        #[inline(never)]
        #[allow(improper_ctypes_definitions)]
        unsafe extern "C" fn raise(mut act: Act, fp: *mut u64, trap: Trap) -> Exit {
            act.saved.fp = fp;
            let _ = (*act.store).raise(trap.into());
            // A constant result would be returned by the caller, which would then need a frame.
            std::hint::black_box(Exit::Unwind)
        }
        self.publish_position();
        raise(self.act, self.fp, trap)
    }

    /// Lets the runtime walk the frames, collect, and run the host's code, until [`Self::fill`]. The
    /// operands now on the stack are the live ones.
    #[inline(always)]
    pub unsafe fn expose_frames(&mut self) {
        self.spill();
        self.act.saved.fp = self.fp;
        self.act.saved.sp = self.sp;
        (*self.act.store).run.value_top = self.sp.add(1);
    }
}

/// Unwraps a `Result<_, Trap>`, or ends the handler with its trap.
macro_rules! or_trap {
    ($m:ident, $result:expr) => {
        match $result {
            Ok(value) => value,
            Err(trap) => return $m.trap(trap),
        }
    };
}
