//! Values that are indices into an instance's table.

use std::sync::Arc;

use breakeven::{Result, ensure};

use super::{Context, Place};
use crate::runtime::{Handle, ResourceHandle};
use crate::types::Type;

/// What a handle stands for, between two instances.
pub(crate) enum Carried {
    /// A resource's representation, or a stream's or a future's index in the store.
    Index(u32),
    /// An error context's message.
    Message(Arc<str>),
}

impl<T> Context<'_, T> {
    /// Takes an own handle or lends a borrowed one, and gives the resource's representation.
    #[inline]
    pub(crate) fn read_resource(&mut self, ty: &Type, place: Place) -> Result<u32> {
        let (index, options) = (self.read(place, 4) as u32, self.options);
        let state = self.state();
        let handle = state.resource(
            options.instance,
            index,
            ty.resource().resolved(&options.resources),
        )?;
        let rep = handle.rep;
        if let Type::Own(_) = ty {
            ensure!(
                handle.borrowed_by.is_none(),
                "cannot lift own resource from a borrow"
            );
            state.remove_resource(options.instance, index)?;
        } else {
            handle.lends += 1;
            self.side.lent.push(index);
        }
        Ok(rep)
    }

    #[inline]
    pub(crate) fn write_resource(&mut self, ty: &Type, place: Place, rep: u32) -> Result<()> {
        let (instance, resource) = (
            self.options.instance,
            ty.resource().resolved(&self.options.resources),
        );
        let mut handle = ResourceHandle::own(resource, rep);
        if let Type::Borrow(_) = ty {
            if resource.definer() == Some(instance) {
                self.write(place, 4, rep.into());
                return Ok(());
            }
            let scope = self.side.borrows;
            self.side.borrows = Some(self.state().add_borrow(scope));
            handle.borrowed_by = self.side.borrows;
        }
        let index = self
            .state()
            .add_handle(instance, Handle::Resource(handle))?;
        self.write(place, 4, index.into());
        Ok(())
    }

    pub(crate) fn read_handle(&mut self, ty: &Type, place: Place) -> Result<Carried> {
        let (index, instance) = (self.read(place, 4) as u32, self.options.instance);
        Ok(match ty {
            Type::Own(_) | Type::Borrow(_) => Carried::Index(self.read_resource(ty, place)?),
            Type::ErrorContext => Carried::Message(self.state().error_context(instance, index)?),
            _ => Carried::Index(self.state().take_readable_end(instance, index, ty)?),
        })
    }

    pub(crate) fn write_handle(&mut self, ty: &Type, place: Place, carried: Carried) -> Result<()> {
        let instance = self.options.instance;
        let index = match (ty, carried) {
            (Type::Own(_) | Type::Borrow(_), Carried::Index(rep)) => {
                return self.write_resource(ty, place, rep);
            }
            (_, Carried::Index(channel)) => self.state().add_readable_end(instance, channel, ty)?,
            (_, Carried::Message(message)) => self
                .state()
                .add_handle(instance, Handle::ErrorContext(message))?,
        };
        self.write(place, 4, index.into());
        Ok(())
    }
}
