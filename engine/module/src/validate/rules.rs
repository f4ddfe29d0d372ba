//! The typing rule of each instruction. Most come straight from the op table.

use super::control::BlockKind;
use super::{Ty, Types, Validator};
use crate::{Error, Func, HeapType, Immediates, Op, OpInfo, Proposal, RefType, Result, TableType};

impl<'a> Validator<'a> {
    /// Validates the instruction whose opcode has just been read.
    pub(super) fn instruction(&mut self, op: Op) -> Result<()> {
        let info = op.info();
        self.require_for(info)?;
        match op {
            Op::Unreachable => self.leave(Types::NONE),
            Op::Block => self.block(BlockKind::Block),
            Op::Loop => self.block(BlockKind::Loop),
            Op::If => self.block(BlockKind::If),
            Op::TryTable => self.try_table(),
            Op::Else => self.r#else(),
            Op::End => self.end(),
            Op::Br => self.br(),
            Op::BrIf => self.br_if(),
            Op::BrTable => self.br_table(),
            Op::BrOnNull => self.br_on_null(),
            Op::BrOnNonNull => self.br_on_non_null(),
            Op::Return => self.leave(self.frames[0].signature.results),
            Op::Call => self.call(Self::direct_callee),
            Op::CallIndirect => self.call(Self::indirect_callee),
            Op::CallRef => self.call(Self::referenced_callee),
            Op::ReturnCall => self.tail_call(Self::direct_callee),
            Op::ReturnCallIndirect => self.tail_call(Self::indirect_callee),
            Op::ReturnCallRef => self.tail_call(Self::referenced_callee),
            Op::Throw => {
                let tag = self.cursor.u32()?;
                self.leave(self.tag_payload(tag)?)
            }
            Op::ThrowRef => self.leave(Types::one(self.pack(RefType::EXNREF))),

            Op::Drop => self.pop_any().map(drop),
            Op::Select => self.select(),
            Op::TypedSelect => {
                let count = self.cursor.len()?;
                self.ensure(count == 1, "invalid result arity: `select` has one result")?;
                let ty = self.cursor.val_type().and_then(|raw| self.resolve(raw))?;
                self.apply(&[ty, ty, Ty::I32], ty)
            }
            Op::LocalGet => self.local_get(),
            Op::LocalSet => self.local_set().map(drop),
            Op::LocalTee => self.local_set().map(|ty| self.push(ty)),
            Op::GlobalGet => self.global().map(|(ty, _)| self.push(ty)),
            Op::GlobalSet => {
                let (ty, mutable) = self.global()?;
                self.ensure(mutable, "immutable global")?;
                self.pop(&[ty])
            }

            Op::MemoryCopy => {
                let (to, from) = (self.memory()?, self.memory()?);
                self.copy(to, from)
            }
            Op::TableGet => self
                .table_types()
                .and_then(|(address, element)| self.apply(&[address], element)),
            Op::TableSet => self
                .table_types()
                .and_then(|(address, element)| self.pop(&[address, element])),
            Op::TableGrow => self
                .table_types()
                .and_then(|(address, element)| self.apply(&[element, address], address)),
            Op::TableFill => self
                .table_types()
                .and_then(|(address, element)| self.pop(&[address, element, address])),
            Op::TableCopy => {
                let (to, from) = (self.table()?, self.table()?);
                self.check_elements(from.element, to.element)?;
                self.copy(Ty::address(to.is_64), Ty::address(from.is_64))
            }

            Op::RefNull => {
                let heap = self.cursor.heap_type()?.0;
                self.resolve_ref(RefType::null(heap))
                    .map(|ty| self.push(self.pack(ty)))
            }
            Op::RefIsNull => self.pop_ref().map(|_| self.push(Ty::I32)),
            Op::RefAsNonNull => self.pop_ref().map(|ty| self.push(ty.with_null(false))),
            Op::RefFunc => {
                let func = self.ref_func()?;
                self.ensure(func.ref_index.is_some(), "undeclared function reference")
            }

            _ if info.proposal == Some(Proposal::Gc) => self.gc_instruction(op),
            _ => self.by_table(info),
        }
    }

    pub(super) fn require_for(&mut self, info: &OpInfo) -> Result<()> {
        info.proposal
            .map_or(Ok(()), |proposal| self.require(proposal, info.text))
    }

    /// Validates an instruction whose row of the op table says all that there is to check.
    fn by_table(&mut self, info: &OpInfo) -> Result<()> {
        let address = self.immediates(info)?;
        let mut params = [Ty::BOTTOM; 4];
        for (ty, &operand) in params.iter_mut().zip(info.params) {
            *ty = Ty::of_operand(operand, address);
        }
        self.pop(&params[..info.params.len()])?;
        info.results
            .iter()
            .for_each(|&operand| self.push(Ty::of_operand(operand, address)));
        Ok(())
    }

    /// Checks the immediates, and returns the address type of the memory or table that they name.
    pub(super) fn immediates(&mut self, info: &OpInfo) -> Result<Ty> {
        match info.immediates {
            Immediates::MemArg(natural) => return self.memarg(natural, info),
            Immediates::MemLane(natural, lanes) => {
                let address = self.memarg(natural, info)?;
                return self.lane(lanes).map(|()| address);
            }
            Immediates::Memory => return self.memory(),
            Immediates::Table => return self.table_types().map(|(address, _)| address),
            Immediates::DataMemory => {
                let (segment, address) = (self.cursor.u32()?, self.memory()?);
                return self.check_data(segment).map(|()| address);
            }
            Immediates::ElemTable => {
                let (segment, table) = (self.cursor.u32()?, self.table()?);
                self.check_elements(self.element_type(segment)?, table.element)?;
                return Ok(Ty::address(table.is_64));
            }
            Immediates::Data => self
                .cursor
                .u32()
                .and_then(|segment| self.check_data(segment))?,
            Immediates::Elem => {
                _ = self
                    .cursor
                    .u32()
                    .and_then(|segment| self.element_type(segment))?
            }
            Immediates::Lane(lanes) => self.lane(lanes)?,
            Immediates::Shuffle => (0..16).try_for_each(|_| self.lane(32))?,
            unchecked => self.cursor.skip_immediates(unchecked)?,
        }
        Ok(Ty::BOTTOM)
    }

    fn memarg(&mut self, natural: u8, info: &OpInfo) -> Result<Ty> {
        let (memarg, names_memory) = self.cursor.memarg()?;
        let is_64 = self
            .item("memory", &self.module.memories, memarg.memory)?
            .is_64;
        if names_memory {
            self.require(Proposal::MultiMemory, "a memory index")?;
        }
        self.ensure(
            memarg.align <= natural,
            "alignment must not be larger than natural",
        )?;
        let is_atomic = info.proposal == Some(Proposal::Threads);
        self.ensure(
            !is_atomic || memarg.align == natural,
            "atomic alignment must be natural",
        )?;
        self.ensure(
            is_64 || memarg.offset <= u32::MAX.into(),
            "offset out of range",
        )?;
        Ok(Ty::address(is_64))
    }

    fn lane(&mut self, lanes: u8) -> Result<()> {
        let lane = self.cursor.byte()?;
        self.ensure(lane < lanes, format_args!("invalid lane index {lane}"))
    }

    fn select(&mut self) -> Result<()> {
        self.pop(&[Ty::I32])?;
        let known = self
            .operands()
            .iter()
            .rev()
            .take(2)
            .find(|&&ty| ty != Ty::BOTTOM);
        let ty = known.copied().unwrap_or(Ty::BOTTOM);
        self.ensure(
            !ty.is_ref(),
            "type mismatch: `select` needs a type to choose between references",
        )?;
        self.apply(&[ty, ty], ty)
    }

    fn global(&mut self) -> Result<(Ty, bool)> {
        self.read_item("global", &self.module.context.globals)
            .copied()
    }

    /// Reads a memory's index, and returns its address type.
    pub(super) fn memory(&mut self) -> Result<Ty> {
        Ok(Ty::address(
            self.read_item("memory", &self.module.memories)?.is_64,
        ))
    }

    pub(super) fn table(&mut self) -> Result<&'a TableType> {
        Ok(&self.read_item("table", &self.module.tables)?.ty)
    }

    /// Reads a table's index, and returns its address type and its element type.
    fn table_types(&mut self) -> Result<(Ty, Ty)> {
        self.table()
            .map(|table| (Ty::address(table.is_64), self.pack(table.element)))
    }

    /// Pops the operands of a copy between two address spaces. The length must fit both.
    fn copy(&mut self, to: Ty, from: Ty) -> Result<()> {
        self.pop(&[to, from, if to == from { to } else { Ty::I32 }])
    }

    fn check_elements(&self, from: RefType, to: RefType) -> Result<()> {
        let fits = self.module.registry.ref_matches(from, to);
        self.ensure(
            fits,
            format_args!("type mismatch: elements of {from} cannot go in a table of {to}"),
        )
    }

    pub(super) fn element_type(&self, segment: u32) -> Result<RefType> {
        Ok(self
            .item("elem segment", &self.module.elements, segment)?
            .ty)
    }

    pub(super) fn check_data(&self, segment: u32) -> Result<()> {
        if !self.module.context.has_data_count {
            Err(Error::malformed(self.at, "data count section required"))
        } else if segment >= self.module.num_data_segments {
            Err(Error::unknown(self.at, "data segment", segment))
        } else {
            Ok(())
        }
    }

    pub(super) fn ref_func(&mut self) -> Result<&'a Func> {
        let func = self.read_item("function", &self.module.funcs)?;
        self.push(self.pack(RefType::non_null(HeapType::Concrete(func.ty))));
        Ok(func)
    }
}
