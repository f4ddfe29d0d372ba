//! Validating a component's own layer, and listing its definitions.

use std::ops::Range;

use breakeven::{Result, bail, ensure};
use wasmparser::types::Types;
use wasmparser::{
    CanonicalFunction, ComponentAlias, ComponentExport, ComponentImport, ComponentInstance,
    ComponentType, Encoding, FromReader, Instance, Parser, Payload, SectionLimited, ValidPayload,
    Validator, WasmFeatures,
};

pub(super) struct Decoded<'a> {
    /// Every component, each after those inside it.
    pub components: Vec<Definitions<'a>>,
    /// Where each core module is.
    pub modules: Vec<Range<usize>>,
}

/// One component's definitions, in order, and their types.
pub(super) struct Definitions<'a> {
    pub list: Vec<Definition<'a>>,
    pub types: Types,
}

pub(super) enum Definition<'a> {
    Module(usize),
    Component(usize),
    CoreInstance(Instance<'a>),
    Instance(ComponentInstance<'a>),
    Alias(ComponentAlias<'a>),
    /// A resource type: its index, and its destructor's.
    Resource(u32, Option<u32>),
    Canon(CanonicalFunction),
    Import(ComponentImport<'a>),
    Export(ComponentExport<'a>),
}

/// The bodies of core functions are not read: the engine validates each module whole.
pub(super) fn decode(bytes: &[u8], features: WasmFeatures) -> Result<Decoded<'_>> {
    let (mut validator, mut parser) = (Validator::new_with_features(features), Parser::new(0));
    parser.set_features(features);
    let (mut components, mut modules) = (Vec::new(), Vec::new());
    // The components that have begun and not ended, with `None` for a module.
    let mut open: Vec<Option<Vec<Definition<'_>>>> = Vec::new();
    for payload in parser.parse_all(bytes) {
        let payload = payload?;
        let first_type = validator
            .types(0)
            .map_or(0, |types| types.component_type_count());
        if let ValidPayload::End(types) = validator.payload(&payload)?
            && let Some(list) = open.pop().flatten()
        {
            if let Some(Some(outer)) = open.last_mut() {
                outer.push(Definition::Component(components.len()));
            }
            components.push(Definitions { list, types });
            continue;
        }
        if let Payload::Version { encoding, .. } = payload {
            let is_component = encoding == Encoding::Component;
            ensure!(
                is_component || !open.is_empty(),
                "expected a component, and found a core module"
            );
            open.push(is_component.then(Vec::new));
        }
        let Some(Some(list)) = open.last_mut() else {
            continue;
        };
        match payload {
            Payload::ModuleSection {
                unchecked_range, ..
            } => {
                list.push(Definition::Module(modules.len()));
                modules.push(unchecked_range.start as usize..unchecked_range.end as usize);
            }
            Payload::InstanceSection(section) => extend(list, section, Definition::CoreInstance)?,
            Payload::ComponentInstanceSection(section) => {
                extend(list, section, Definition::Instance)?
            }
            Payload::ComponentAliasSection(section) => extend(list, section, Definition::Alias)?,
            Payload::ComponentCanonicalSection(section) => {
                extend(list, section, Definition::Canon)?
            }
            Payload::ComponentImportSection(section) => extend(list, section, Definition::Import)?,
            Payload::ComponentExportSection(section) => extend(list, section, Definition::Export)?,
            Payload::ComponentTypeSection(section) => {
                for (index, ty) in (first_type..).zip(section) {
                    if let ComponentType::Resource { dtor, .. } = ty? {
                        list.push(Definition::Resource(index, dtor));
                    }
                }
            }
            Payload::ComponentStartSection { .. } => {
                bail!("a component's start function is not supported")
            }
            _ => {}
        }
    }
    Ok(Decoded {
        components,
        modules,
    })
}

fn extend<'a, T: FromReader<'a>>(
    list: &mut Vec<Definition<'a>>,
    section: SectionLimited<'a, T>,
    definition: fn(T) -> Definition<'a>,
) -> Result<()> {
    for item in section {
        list.push(definition(item?));
    }
    Ok(())
}
