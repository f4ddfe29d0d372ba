//! The runtime's symbols, as Cranelift's external names.

use breakeven_module::TypeId;
use breakeven_runtime::code::Symbol;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{ExternalName, GlobalValueData, InstBuilder, UserExternalName, Value};

use super::Translator;

impl Translator<'_> {
    /// A new name for a symbol, or for the code being compiled.
    pub(super) fn name(&mut self, symbol: Option<Symbol>) -> ExternalName {
        let name = UserExternalName::new(0, self.notes.symbols.len() as u32);
        self.notes.symbols.push(symbol);
        ExternalName::User(self.cursor.func.declare_imported_user_function(name))
    }

    /// What a symbol stands for, in 64 bits.
    pub(super) fn symbol(&mut self, symbol: Symbol) -> Value {
        // One global value for each symbol lets Cranelift see that two uses are equal.
        if !self.symbol_values.contains_key(&symbol) {
            let name = self.name(Some(symbol));
            let global = self
                .cursor
                .func
                .create_global_value(GlobalValueData::Symbol {
                    name,
                    offset: 0.into(),
                    colocated: false,
                    tls: false,
                });
            self.symbol_values.insert(symbol, global);
        }
        self.cursor
            .ins()
            .symbol_value(I64, self.symbol_values[&symbol])
    }

    /// A type's id, in 32 bits.
    pub(super) fn type_id(&mut self, id: TypeId) -> Value {
        let wide = self.symbol(Symbol::type_id(self.module, id));
        self.ins().ireduce(I32, wide)
    }

    /// The address of a type's shape.
    pub(super) fn shape_address(&mut self, id: TypeId) -> Value {
        self.symbol(Symbol::shape(self.module, id))
    }
}
