//! Dispatch tables. The gates and settings choose a function's table, so no handler tests them.

use std::ptr;

use breakeven_module::gates::Endtable;
use breakeven_module::{Gate, Op, for_each_op};
use breakeven_runtime::{Module, ops};

use crate::handlers::INVALID;
use crate::handlers::peek::{self, Peeks};
use crate::handlers::scan::Scan;
use crate::handlers::side_table::SideTable;
use crate::handlers::{
    access, atomic, call, control, exception, gc, meter, nan, numeric, reference, state, variable,
    vector,
};
use crate::machine::{Duty, Handler, Machine, Table};

/// Everything that decides which handlers a function runs with.
#[derive(Clone, Copy)]
pub struct Mode {
    /// Branches search for their targets.
    pub scans: bool,
    /// Untyped opcodes move high halves too.
    pub is_wide: bool,
    pub duty: Duty,
    /// Every opcode goes through the meter, to be counted.
    pub counts: bool,
    /// Code tests fuel or the deadline.
    pub polls: bool,
    /// Arithmetic gives only canonical NaNs.
    pub is_deterministic: bool,
}

impl Mode {
    pub fn new(module: &Module, is_wide: bool) -> Self {
        let (gates, settings) = (&module.info.gates, &module.engine.settings);
        Self {
            scans: gates.endtable() == Endtable::Scan,
            is_wide,
            duty: match (settings.fuel, gates.is_on(Gate::DeferState)) {
                (true, _) => Duty::Charge,
                (false, true) => Duty::None,
                (false, false) => Duty::WriteBack,
            },
            counts: settings.count_work,
            polls: settings.polls(),
            is_deterministic: settings.deterministic,
        }
    }
}

/// A row of 256 handlers in a table. It has only the rows that its mode needs.
#[derive(Clone, Copy)]
pub enum Row {
    /// What the handlers jump through.
    First,
    /// What the meter goes on with.
    Metered,
    /// Each opcode's own handler, with no duty.
    Plain,
}

struct Builder {
    handlers: [[Handler; 256]; 3],
    mode: Mode,
}

/// Enters handlers in a table: by a one-byte opcode, or by a prefix and a name.
macro_rules! set {
    ($table:ident; $($op:ident => $body:expr),* $(,)?) => {$(
        set!(@at $table, const { Op::$op.info().code }, $op, const { peek::is_common(Op::$op) }, |m| {
            begin!(m, $op);
            $body(m)
        });
    )*};
    ($table:ident; $($prefix:literal $name:ident => $body:expr),* $(,)?) => {$(
        set!(@at $table, $prefix, $name, false, |m| {
            if m.duty == Duty::WriteBack {
                m.act.position = m.ip;
            }
            $body(m)
        });
    )*};
    (@at $table:ident, $byte:expr, $name:ident, $is_common:expr, |$m:ident| $body:expr) => {{
        declare_handler!($name<const DUTY>, |$m| {
            ($m.duty, $m.peeks) = (const { Duty::ALL[DUTY] }, $is_common);
            $body
        });
        $table.enter(
            $byte as usize,
            $name::<{ Duty::None as usize }>,
            $name::<{ Duty::WriteBack as usize }>,
            if $is_common { Some($name::<{ Duty::Charge as usize }>) } else { None },
        );
    }};
}

/// What a [`Table`] points into.
#[repr(C)]
pub struct Dispatch<Handlers: ?Sized = [[Handler; 256]]> {
    peeks: [Peeks; 2],
    /// By [`Row`].
    handlers: Handlers,
}

impl Dispatch {
    pub fn new(mode: Mode) -> Box<Self> {
        let mut table = Builder {
            handlers: [[INVALID; 256]; 3],
            mode,
        };
        table.arithmetic();
        table.accesses();
        table.untyped();
        table.control();
        table.others();
        let (peeks, handlers) = (
            [Peeks::new(mode, false), Peeks::new(mode, true)],
            table.handlers,
        );
        if mode.counts || mode.duty == Duty::Charge || mode.is_deterministic {
            Box::new(Dispatch { peeks, handlers })
        } else {
            Box::new(Dispatch {
                peeks,
                handlers: [handlers[0]],
            })
        }
    }

    /// A table with one handler for every byte, past which no handler peeks.
    pub fn uniform(handler: Handler) -> Box<Self> {
        Box::new(Dispatch {
            peeks: [Peeks::NONE; 2],
            handlers: [[handler; 256]],
        })
    }

    pub fn table(&self) -> Table {
        Table(
            ptr::from_ref(self)
                .cast::<[Peeks; 2]>()
                .wrapping_add(1)
                .cast(),
        )
    }
}

impl Builder {
    /// Chooses among a handler's copies. Only a common opcode has one that charges its own fuel.
    #[inline(never)]
    fn enter(
        &mut self,
        byte: usize,
        plain: Handler,
        writing_back: Handler,
        charging: Option<Handler>,
    ) {
        let meter = handler!(meter::meter);
        self.handlers[Row::Plain as usize][byte] = plain;
        let (plain, writing_back, charging) =
            if self.mode.is_deterministic && nan::may_start_with(byte as u8) {
                let canonicalizing = handler!(nan::canonicalizing);
                (canonicalizing, canonicalizing, None)
            } else {
                (plain, writing_back, charging)
            };
        self.handlers[Row::Metered as usize][byte] = plain;
        self.handlers[Row::First as usize][byte] = match self.mode.duty {
            _ if self.mode.counts => meter,
            Duty::None => plain,
            Duty::WriteBack => writing_back,
            Duty::Charge => charging.unwrap_or(meter),
        };
    }

    fn arithmetic(&mut self) {
        macro_rules! rows {
            ($($op:ident $name:ident $text:literal $prefix:literal $code:literal None
               $params:tt -> $results:tt $proposal:ident $class:ident;)*) => {
                set!(self; $($op => |m| apply!($params)(m, ops::$name)),*)
            };
        }
        for_each_op!(compare, unary, binary, checked => rows);
        set! { self;
            I32Const => numeric::i32_const,
            I64Const => numeric::i64_const,
            F32Const => numeric::f32_const,
            F64Const => numeric::f64_const,
        }
    }

    fn accesses(&mut self) {
        macro_rules! rows {
            ($($op:ident $name:ident $text:literal $prefix:literal $code:literal MemArg($align:literal)
               $params:tt -> $results:tt $proposal:ident $class:ident;)*) => {
                set!(self; $($op => access!($op, $params -> $results, ops::$name, |m| m)),*)
            };
        }
        for_each_op!(load, store => rows);
    }

    fn untyped(&mut self) {
        macro_rules! of_width {
            ($widen:expr) => {
                set! { self;
                    Select => |m| variable::select($widen(m)),
                    TypedSelect => |m| variable::typed_select($widen(m)),
                    LocalGet => |m| variable::local_get($widen(m)),
                    LocalSet => |m| variable::local_set($widen(m)),
                    LocalTee => |m| variable::local_tee($widen(m)),
                    GlobalGet => |m| variable::global_get($widen(m)),
                    GlobalSet => |m| variable::global_set($widen(m)),
                }
            };
        }
        if self.mode.is_wide {
            of_width!(Machine::wide);
        } else {
            of_width!(std::convert::identity);
        }
    }

    fn control(&mut self) {
        macro_rules! by_way_of {
            ($way:ty) => {
                set! { self;
                    Block => control::block::<$way>,
                    Loop => control::loop_::<$way, false>,
                    If => control::if_::<$way>,
                    Else => control::else_::<$way>,
                    End => control::end::<$way>,
                    TryTable => control::try_table::<$way>,
                    Br => control::br::<$way>,
                    BrIf => control::br_if::<$way>,
                    BrTable => control::br_table::<$way>,
                    BrOnNull => control::br_on_null::<$way>,
                    BrOnNonNull => control::br_on_non_null::<$way>,
                }
                set!(self; 0xfb GcPrefix => |m| gc::prefix(m, handler!(BrOnCast => control::br_on_cast::<$way>)));
                if self.mode.polls {
                    set!(self; Loop => control::loop_::<$way, true>);
                }
            };
        }
        if self.mode.scans {
            by_way_of!(Scan);
        } else {
            by_way_of!(SideTable);
        }
    }

    fn others(&mut self) {
        set! { self;
            Unreachable => control::unreachable,
            Nop => control::nop,
            Drop => variable::drop,
            Return => call::return_,
            Call => call::direct::<false>,
            CallIndirect => call::indirect::<false>,
            CallRef => call::by_reference::<false>,
            ReturnCall => call::direct::<true>,
            ReturnCallIndirect => call::indirect::<true>,
            ReturnCallRef => call::by_reference::<true>,
            Throw => exception::throw,
            ThrowRef => exception::throw_ref,
            MemorySize => |m| state::perform(m, Op::MemorySize),
            MemoryGrow => |m| state::perform(m, Op::MemoryGrow),
            TableGet => reference::table_get,
            TableSet => reference::table_set,
            RefNull => reference::null,
            RefIsNull => reference::is_null,
            RefFunc => reference::func,
            RefAsNonNull => reference::as_non_null,
            RefEq => reference::eq,
        }
        set! { self;
            0xfc MiscPrefix => state::prefix,
            0xfd VectorPrefix => vector::prefix,
            0xfe AtomicPrefix => atomic::prefix,
        }
    }
}
