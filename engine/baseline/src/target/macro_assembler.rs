//! The operations that calls, casts, objects, exceptions, fuel and tiering are written in.

use breakeven_runtime::Trap;
use breakeven_runtime::code::Symbol;

use super::{Address, Cond, Label, Reg, RegSet};

/// An operand of an operation.
#[derive(Clone, Copy)]
pub enum Input {
    Reg(Reg),
    Mem(Address),
    /// Sign-extended.
    Imm(i32),
    /// A type's id.
    Type(Symbol),
}

macro_rules! inputs {
    ($($variant:ident($ty:ty)),*) => {$(
        impl From<$ty> for Input {
            #[inline(always)]
            fn from(operand: $ty) -> Self {
                Self::$variant(operand)
            }
        }
    )*};
}
inputs!(Reg(Reg), Mem(Address), Imm(i32), Type(Symbol));

/// What a prologue sets up, and an epilogue takes down.
pub struct FrameShape {
    /// Its size without the return address and the caller's frame pointer: a multiple of 16.
    pub bytes: u32,
    /// The registers that are kept furthest from the frame pointer, in eight bytes each.
    pub saved: RegSet,
    /// Whether the instance is kept in the eight bytes that are nearest to it.
    pub saves_instance: bool,
}

/// Each operation is an instruction or a few, and changes only the registers that it is given.
///
/// `wide` chooses 64 bits over 32, and a 32-bit result has zeros above it.
pub trait MacroAssembler {
    // Moves, which leave the flags alone.

    /// Copies a whole register of either kind, unless it is the same.
    fn copy(&mut self, to: Reg, from: Reg);
    /// Copies an integer.
    fn copy_int(&mut self, wide: bool, to: Reg, from: Reg);
    /// Copies an integer if the condition holds. No processor guesses whether it does.
    fn copy_if(&mut self, cond: Cond, wide: bool, to: Reg, from: Reg);
    /// The same, for a constant of 64 bits.
    fn replace_if(&mut self, cond: Cond, to: Reg, bits: u64);
    /// Sets `to` to 1 if the condition holds, and otherwise to 0. This may change the scratch register.
    fn set_if(&mut self, cond: Cond, to: Reg);
    /// Loads `bytes` into a register of either kind, extended with zeros.
    fn load(&mut self, bytes: u32, to: Reg, from: Address);
    /// Loads one byte or two, and extends the sign to 32 bits.
    fn load_signed(&mut self, bytes: u32, to: Reg, from: Address);
    /// Puts a constant in a general register.
    fn load_imm(&mut self, to: Reg, bits: u64);
    /// Puts a constant of `bytes` in a vector register.
    fn load_float(&mut self, bytes: u32, to: Reg, bits: u64);
    /// Where sixteen constant bytes are. Only a load can take that address.
    fn constant(&mut self, bits: u128) -> Address;
    fn load_symbol(&mut self, to: Reg, symbol: Symbol);
    fn load_address(&mut self, wide: bool, to: Reg, address: Address);
    /// Fills a vector register with the low `bytes` of a register of either kind.
    fn splat(&mut self, bytes: u32, to: Reg, from: Reg);
    /// Stores the low `bytes` of a register of either kind.
    fn store(&mut self, bytes: u32, to: Address, from: Reg);
    /// Stores the high eight bytes of a vector register.
    fn store_high(&mut self, to: Address, from: Reg);
    /// Stores at most eight bytes of a constant, which is sign-extended.
    fn store_imm(&mut self, bytes: u32, to: Address, imm: i32);

    // Arithmetic, which may change the flags. At most one operand is in memory.

    fn clear(&mut self, reg: Reg);
    /// Sets the flags for "carry".
    fn add(&mut self, wide: bool, to: impl Into<Input>, amount: impl Into<Input>);
    /// Sets the flags as a comparison would.
    fn sub(&mut self, wide: bool, to: impl Into<Input>, amount: impl Into<Input>);
    /// `to = from * factor`.
    fn multiply(&mut self, wide: bool, to: Reg, from: Reg, factor: i32);
    /// On 32 bits.
    fn and(&mut self, to: Reg, mask: i32);
    /// On 32 bits.
    fn not(&mut self, reg: Reg);
    fn shift_right(&mut self, wide: bool, is_signed: bool, reg: Reg, count: u32);
    fn compare(&mut self, wide: bool, a: impl Into<Input>, b: impl Into<Input>);
    /// Compares a register with zero.
    fn test(&mut self, wide: bool, reg: Reg);
    /// The condition that a register is not zero.
    fn nonzero(&mut self, wide: bool, reg: Reg) -> Cond;
    /// Sets the flags to "equal" if the low byte has none of the mask's bits.
    fn test_bits(&mut self, of: impl Into<Input>, mask: u8);

    // Control. Jumps to labels, and direct calls, are left out if the assembler [notes](super::Assembler::note) them.

    fn jump(&mut self, label: Label);
    fn jump_if(&mut self, cond: Cond, label: Label);
    /// Jumps, always or on a condition, to a label within [reach](super::Encoding::SHORT_REACH).
    fn short_jump(&mut self, cond: Option<Cond>, label: Label) {
        match cond {
            Some(cond) => self.jump_if(cond, label),
            None => self.jump(label),
        }
    }
    /// Jumps to the address in a register.
    fn jump_to(&mut self, target: Reg);
    /// Jumps to a defined function, in the hot section.
    fn jump_to_func(&mut self, func: u32);
    /// Appends the entry with an index to a table of labels.
    fn table_entry(&mut self, index: u32, label: Label);
    /// Jumps to the entry of a table at an index. This changes `temp` and the scratch register.
    fn jump_by_table(&mut self, table: Label, index: Reg, temp: Reg);
    /// Calls the address that is in a register or in memory.
    fn call(&mut self, target: impl Into<Input>);
    /// Calls a defined function, in the hot section.
    fn call_func(&mut self, func: u32);
    /// Traps here, for the opcode at a position.
    fn trap(&mut self, position: u32, trap: Trap);
    /// Pads the code, for the head of a loop.
    fn align_loop(&mut self);
    /// Opens a frame, and goes to `overflow`, if there is one, once the stack is used up. It binds no label.
    fn prologue(&mut self, frame: &FrameShape, overflow: Option<Label>);
    /// Closes a frame, before a return or a tail call.
    fn epilogue(&mut self, frame: &FrameShape);
    fn ret(&mut self);
}
