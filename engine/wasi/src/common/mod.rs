//! What WASI 0.2 and 0.3 have in common: handles, most of their functions, and all that those do.
//!
//! Each function is a closure over a [`Call`](link::Call) and its lifted parameters, which asks
//! [`crate::host`].

/// Declares a WIT `enum`.
macro_rules! wit_enum {
    ($($tokens:tt)+) => { wit_cases!([Copy] enum $($tokens)+); };
}

/// Declares a WIT `variant`.
macro_rules! wit_variant {
    ($($tokens:tt)+) => { wit_cases!([] variant $($tokens)+); };
}

macro_rules! wit_cases {
    ([$($derive:ident)?] $kind:tt $(#[$doc:meta])* $name:ident { $($case:ident $(($payload:ty))? = $wit:literal,)+ }) => {
        $(#[$doc])*
        #[derive(
            Clone, $($derive,)? Debug, PartialEq, Eq,
            breakeven_component::ComponentType, breakeven_component::Lift, breakeven_component::Lower,
        )]
        #[component($kind)]
        pub enum $name {
            $(#[doc = concat!("`", $wit, "`")] #[component(name = $wit)] $case $(($payload))?,)+
        }
    };
}

/// Declares a module for each package, and in it one for each interface, as `bindgen!` expects.
macro_rules! packages {
    ($($package:ident { $($interface:ident { $($item:item)* })+ })+) => {$(
        #[doc = concat!("`wasi:", stringify!($package), "`.")]
        #[allow(clippy::module_inception)]
        pub mod $package {$(
            #[doc = concat!("The types of `", stringify!($interface), "`.")]
            pub mod $interface {
                #[doc(hidden)]
                pub use crate::common::linked_apart::{Host, HostWithStore, add_to_linker};
                $($item)*
            }
        )+}
    )+};
}

/// What a world's generated `add_to_linker` asks of each interface. It leaves WASI's alone, since they are
/// defined all together, and either for synchronous calls or for async ones.
pub(crate) mod linked_apart {
    use breakeven_component::{HasData, Linker};

    /// It asks for nothing.
    pub trait Host {}

    impl<T> Host for T {}

    /// Nor does this.
    pub trait HostWithStore<T>: HasData {}

    impl<T, D: HasData> HostWithStore<T> for D {}

    /// It defines nothing.
    pub fn add_to_linker<T, D: HasData>(
        _: &mut Linker<T>,
        _: fn(&mut T) -> D::Data<'_>,
    ) -> breakeven::Result<()> {
        Ok(())
    }
}

pub(crate) mod cli;
pub(crate) mod clocks;
#[macro_use]
pub(crate) mod filesystem;
#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod link;
mod position;
pub(crate) mod random;
mod shares;
#[macro_use]
pub(crate) mod sockets;

use breakeven_component::ResourceTable;

pub(crate) use position::Position;
pub(crate) use shares::Shares;

use crate::WasiCtx;

/// What WASI keeps for a component in a store.
pub struct WasiCtxView<'a> {
    /// What the guest is given.
    pub ctx: &'a mut WasiCtx,
    /// The values behind its handles. Other interfaces may use the same table.
    pub table: &'a mut ResourceTable,
}

/// A store's data, in which a component's WASI finds its state.
pub trait WasiView: Send {
    /// The same context and table each time.
    fn ctx(&mut self) -> WasiCtxView<'_>;
}
