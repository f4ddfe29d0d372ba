//! The proposals that gates turn on, and sets of them.

use std::fmt;

use super::Gate;

macro_rules! proposals {
    ($($name:ident),+) => {
        /// An extension of Wasm 2.0 without SIMD, which is what needs no gate.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Proposal {
            $(#[doc = concat!("See [`Gate::", stringify!($name), "`].")] $name,)+
        }

        impl Proposal {
            /// Every proposal.
            pub const ALL: &[Self] = &[$(Self::$name),+];

            /// The gate that turns it on.
            pub const fn gate(self) -> Gate {
                match self {
                    $(Self::$name => Gate::$name,)+
                }
            }
        }
    };
}

proposals!(
    Simd,
    RelaxedSimd,
    TailCall,
    ExtendedConst,
    MultiMemory,
    Memory64,
    FunctionReferences,
    Exceptions,
    Gc,
    Threads,
    WideArithmetic,
    CustomPageSizes,
    LegacyExceptions,
    ComponentModel,
    ComponentModelAsync,
    ComponentModelAsyncStackful,
    ComponentModelMoreAsyncBuiltins,
    ComponentModelThreading,
    ComponentModelErrorContext,
    ComponentModelFixedLengthLists,
    ComponentModelMap,
    ComponentModelImplements
);

impl Proposal {
    /// Its gate's name.
    pub fn name(self) -> &'static str {
        self.gate().info().name
    }

    /// The proposal that it cannot work without.
    pub const fn builds_on(self) -> Option<Self> {
        match self {
            Self::RelaxedSimd => Some(Self::Simd),
            Self::Gc => Some(Self::FunctionReferences),
            Self::LegacyExceptions => Some(Self::Exceptions),
            Self::ComponentModelAsyncStackful
            | Self::ComponentModelMoreAsyncBuiltins
            | Self::ComponentModelThreading
            | Self::ComponentModelErrorContext => Some(Self::ComponentModelAsync),
            Self::ComponentModelAsync
            | Self::ComponentModelFixedLengthLists
            | Self::ComponentModelMap
            | Self::ComponentModelImplements => Some(Self::ComponentModel),
            _ => None,
        }
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of proposals.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Proposals(u32);

impl Proposals {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Every proposal.
    pub const ALL: Self = Self((1 << Proposal::ALL.len()) - 1);
    /// The proposals for core modules. The rest are the component model's.
    pub const CORE: Self = Self((1 << Proposal::ComponentModel as u32) - 1);
    /// The proposals that Wasm 3.0 includes.
    pub const WASM3: Self = Self::CORE.without(
        Self::NONE
            .with(Proposal::Threads)
            .with(Proposal::WideArithmetic)
            .with(Proposal::CustomPageSizes)
            .with(Proposal::LegacyExceptions),
    );

    /// This set and `proposal`.
    #[must_use]
    pub const fn with(self, proposal: Proposal) -> Self {
        Self(self.0 | 1 << proposal as u32)
    }

    /// The members of either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The members that are not in `other`.
    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether `proposal` is a member.
    pub const fn contains(self, proposal: Proposal) -> bool {
        self.0 & 1 << proposal as u32 != 0
    }

    /// Whether it has no members.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Its members, in the registry's order.
    pub fn iter(self) -> impl Iterator<Item = Proposal> {
        Proposal::ALL
            .iter()
            .copied()
            .filter(move |proposal| self.contains(*proposal))
    }
}

impl FromIterator<Proposal> for Proposals {
    fn from_iter<I: IntoIterator<Item = Proposal>>(proposals: I) -> Self {
        proposals.into_iter().fold(Self::NONE, Self::with)
    }
}

impl fmt::Debug for Proposals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
