//! The block types that translations need and modules do not declare.

use crate::{ModuleInfo, RefType, ValType};

/// The type of a block that an exception lands at the end of: from a `try`'s parameters to a tag's
/// payload.
///
/// It is encoded as a type index past the module's last, so that it takes no memory, and whatever
/// skips a block type skips it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Landing {
    /// One more than the index of the function type whose parameters it has, or 0.
    params: u32,
    /// One more than the index of the tag whose payload it leaves, or 0.
    tag: u32,
    /// Whether it leaves an `exnref` after the payload.
    pub(crate) with_ref: bool,
}

/// More than a module has tags, imported ones included.
const TAGS: u64 = 1 << 21;

impl Landing {
    pub(super) fn new(params: Option<u32>, tag: Option<u32>, with_ref: bool) -> Self {
        let [params, tag] = [params, tag].map(|index| index.map_or(0, |index| index + 1));
        Self {
            params,
            tag,
            with_ref,
        }
    }

    /// How far its index is past the module's types.
    pub(super) fn number(self) -> u64 {
        (u64::from(self.params) * TAGS + u64::from(self.tag)) << 1 | u64::from(self.with_ref)
    }

    pub(crate) fn from_number(number: u64) -> Self {
        Self {
            params: ((number >> 1) / TAGS) as u32,
            tag: ((number >> 1) % TAGS) as u32,
            with_ref: number & 1 != 0,
        }
    }

    pub(crate) fn params(self) -> Option<u32> {
        self.params.checked_sub(1)
    }

    pub(crate) fn tag(self) -> Option<u32> {
        self.tag.checked_sub(1)
    }

    /// Its parameters and its results.
    #[cold]
    pub(crate) fn signature(self, module: &ModuleInfo) -> (&[ValType], &[ValType]) {
        let params = self.params().map_or(&[][..], |index| {
            let ty = module.types[index as usize];
            module.registry.func_type(ty).params()
        });
        let pool = &module.translations.get().expect("it is in one").pool;
        let results = match self.tag() {
            Some(tag) => &pool[module.context.caught(tag, self.with_ref)],
            None => &[ValType::Ref(RefType::EXNREF)][..self.with_ref.into()],
        };
        (params, results)
    }
}
