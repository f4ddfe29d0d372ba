//! Decoding a module again that is known to be valid, without touching its code or its data.

use std::sync::Arc;

use super::{Decoder, System, decode};
use crate::{
    Body, Gates, ModuleBytes, ModuleInfo, Proposal, Proposals, Result, Section, Span, TypeRegistry,
};

/// What [`ModuleInfo::summary`] wrote: a bit for each proposal needed, and then each body's span. All
/// are 32 bits, with the low byte first.
#[derive(Clone, Copy)]
pub(super) struct Summary<'a> {
    needs: u32,
    spans: &'a [[[u8; 4]; 2]],
}

impl Summary<'_> {
    pub(super) fn needs(self) -> Proposals {
        let all = Proposal::ALL.iter().copied();
        all.filter(|&it| self.needs >> it as u32 & 1 == 1).collect()
    }
}

impl ModuleInfo {
    /// What reading its bodies found, for [`decode_valid`](Self::decode_valid).
    pub fn summary(&self) -> Vec<u8> {
        let needs = self.needs.iter().map(|it| 1 << it as u32).sum();
        let spans = self
            .bodies
            .iter()
            .flat_map(|body| [body.span.start, body.span.end]);
        std::iter::once(needs)
            .chain(spans)
            .flat_map(u32::to_le_bytes)
            .collect()
    }

    /// Like [`decode_with`](Self::decode_with), but takes the bodies and the data segments as valid.
    ///
    /// # Safety
    /// `summary` is that of a module with the same bytes, which was decoded under the same gates.
    #[expect(unsafe_code, reason = "the tiers trust a module to be valid")]
    pub unsafe fn decode_valid(
        bytes: ModuleBytes,
        summary: &[u8],
        registry: &Arc<TypeRegistry>,
        gates: &Gates,
        system: &dyn System,
    ) -> Result<Self> {
        let (needs, spans) = summary
            .as_chunks()
            .0
            .split_first()
            .expect("a summary has a first word");
        let summary = Summary {
            needs: u32::from_le_bytes(*needs),
            spans: spans.as_chunks().0,
        };
        decode(&bytes, registry, gates, Some(system), Some(summary))
    }
}

impl Decoder<'_> {
    pub(super) fn known_code_section(
        &mut self,
        section: &Section,
        summary: Summary<'_>,
    ) -> Result<()> {
        let read = |this: &mut Self| {
            let bodies = &mut this.module.bodies;
            let [start, end] = summary.spans[bodies.len()].map(u32::from_le_bytes);
            bodies.push(Body::new(Span { start, end }));
            Ok(())
        };
        self.fill(summary.spans.len(), |module| &mut module.bodies, read)?;
        self.cursor.position = section.contents.end as usize;
        Ok(())
    }

    pub(super) fn known_data_section(&mut self, section: &Section) -> Result<()> {
        self.data_section_head()?;
        self.cursor.position = section.contents.end as usize;
        Ok(())
    }
}
