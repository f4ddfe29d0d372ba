//! Stand-ins for the imports that nothing defines.

use super::Linker;
use crate::{
    AsContextMut, Context, Extern, ExternType, Func, Global, Memory, Module, Result, SharedMemory,
    Table, Tag, Val, ValType, bail,
};

impl<T: 'static> Linker<T> {
    /// Defines each function that `module` imports and that has no definition, to fail when called.
    pub fn define_unknown_imports_as_traps(&mut self, module: &Module) -> Result<()> {
        for import in module.imports() {
            if let (None, ExternType::Func(ty)) = (self.definitions.get(import.key()), import.ty())
            {
                let name = format!("{}::{}", import.module(), import.name());
                self.func_new(import.module(), import.name(), ty, move |_, _, _| {
                    bail!("called the unknown import `{}`", name.escape_debug())
                })?;
            }
        }
        Ok(())
    }

    /// Defines each import of `module` that has no definition, as [`ExternType::default_value`].
    pub fn define_unknown_imports_as_default_values(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module: &Module,
    ) -> Result<()> {
        for import in module.imports() {
            if self.definitions.get(import.key()).is_none() {
                let item = import.ty().default_value(&mut store);
                let item = item.with_context(|| format!("cannot supply {import:?}"))?;
                self.define(&store, import.module(), import.name(), item)?;
            }
        }
        Ok(())
    }
}

impl ExternType {
    /// A new item of this type that holds, or returns, only zeros and nulls.
    ///
    /// # Errors
    ///
    /// If it would need a value of a reference type without null.
    pub fn default_value(&self, mut store: impl AsContextMut) -> Result<Extern> {
        let store = store.as_context_mut();
        let default = |ty: &ValType| -> Result<Val> {
            ty.default_value()
                .with_context(|| format!("{ty} has no default value"))
        };
        Ok(match self.clone() {
            Self::Func(ty) => {
                ty.results().try_for_each(|ty| default(&ty).map(drop))?;
                // Results that a host function leaves alone have their default values.
                Func::try_new(store, ty, |_, _, _| Ok(()))?.into()
            }
            Self::Global(ty) => Global::new(store, ty.clone(), default(ty.content())?)?.into(),
            Self::Table(ty) => {
                let null = default(&ty.element().clone().into())?.ref_();
                Table::new(store, ty, null.expect("an element is a reference"))?.into()
            }
            Self::Memory(ty) if ty.is_shared() => SharedMemory::new(store.engine(), ty)?.into(),
            Self::Memory(ty) => Memory::new(store, ty)?.into(),
            Self::Tag(ty) => Tag::new(store, &ty)?.into(),
        })
    }
}
