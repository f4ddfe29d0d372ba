//! Running a component's definitions on symbols, which leaves a flat [`Plan`].
//!
//! Validation has checked every index, name and sort here.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use breakeven::{Engine, Module, Result, bail, ensure};
use wasmparser::component_types::{ComponentAnyTypeId, ComponentEntityType};
use wasmparser::{
    ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentOuterAliasKind,
    ExternalKind, Instance,
};

use super::convert::Converter;
use super::decode::{Definition, Definitions};
use super::{Action, CoreImport, CoreRef, Export, Exported, FuncRef, ModuleRef, Plan, Step};
use crate::types::ComponentItem;

/// The most definitions and core imports in all of a component's instances. Nesting can multiply them.
pub const MAX_DEFINITIONS: usize = 1_000_000;
/// How deeply a component's instances may nest.
pub const MAX_NESTING: usize = 100;

/// What an index or a name stands for.
#[derive(Clone)]
enum Item<'a> {
    Module(ModuleRef),
    Func(FuncRef),
    Instance(Rc<Named<'a>>),
    Component(Closure),
    /// A resource type's index in the plan, or any other type.
    Type(Option<u32>),
}

type Named<'a> = HashMap<&'a str, Item<'a>>;

/// A component, and what its outer aliases can name.
#[derive(Clone)]
struct Closure {
    component: usize,
    outer: Option<Rc<Scope>>,
}

#[derive(Clone, Default)]
struct Scope {
    modules: Vec<ModuleRef>,
    components: Vec<Closure>,
    outer: Option<Rc<Scope>>,
}

enum CoreInstance<'a> {
    Instantiated(u32),
    Exports(HashMap<&'a str, CoreRef>),
}

impl CoreInstance<'_> {
    fn export(&self, name: &str) -> CoreRef {
        match self {
            Self::Instantiated(index) => CoreRef::Export(*index, name.into()),
            Self::Exports(exports) => exports[name].clone(),
        }
    }
}

pub(super) struct Builder<'a> {
    pub engine: &'a Engine,
    pub plan: Plan,
    pub canons: u32,
    components: &'a [Definitions<'a>],
    modules: &'a [Module],
    core_instances: u32,
    /// How many functions and modules the host supplies.
    imported: [u32; 2],
    definitions: usize,
}

/// The index spaces of one component instance.
pub(super) struct IndexSpaces<'a, 'b> {
    pub builder: &'b mut Builder<'a>,
    pub converter: Converter<'a>,
    pub instance: u32,
    pub funcs: Vec<FuncRef>,
    depth: usize,
    scope: Scope,
    instances: Vec<Rc<Named<'a>>>,
    core_instances: Vec<CoreInstance<'a>>,
    /// Functions, tables, memories, globals and tags.
    core: [Vec<CoreRef>; 5],
}

pub(super) fn flatten<'a>(
    engine: &'a Engine,
    components: &'a [Definitions<'a>],
    modules: &'a [Module],
) -> Result<Plan> {
    let mut builder = Builder {
        engine,
        plan: Plan::default(),
        canons: 0,
        components,
        modules,
        core_instances: 0,
        imported: [0; 2],
        definitions: 0,
    };
    let root = components.len() - 1;
    let closure = Closure {
        component: root,
        outer: None,
    };
    let mut frame = IndexSpaces::new(&mut builder, &closure, 0);
    let items = frame.run(root, None)?;
    let (mut imports, mut exports) = (Vec::new(), Vec::new());
    for definition in &components[root].list {
        let (list, name, ty) = match definition {
            Definition::Import(import) => (
                &mut imports,
                import.name.name,
                frame.import_type(import.name.name),
            ),
            Definition::Export(export) => (
                &mut exports,
                export.name.name,
                frame.export_type(export.name.name),
            ),
            _ => continue,
        };
        list.push((name.into(), frame.converter.item(ty)?));
    }
    let mut plan = builder.plan;
    plan.imports = imports.into();
    plan.own_exports = list_exports(&mut plan.exports, &exports, &items);
    Ok(plan)
}

/// Appends an instance's exports, after those of the instances among them.
fn list_exports(
    all: &mut Vec<Export>,
    types: &[(Box<str>, ComponentItem)],
    items: &Named<'_>,
) -> Range<u32> {
    let mut export = |(name, ty): &(Box<str>, ComponentItem)| Export {
        item: match (&items[&**name], ty) {
            (Item::Func(func), _) => Exported::Func(*func),
            (Item::Module(module), _) => Exported::Module(module.clone()),
            (Item::Instance(items), ComponentItem::ComponentInstance(types)) => {
                Exported::Instance(list_exports(all, types, items))
            }
            _ => Exported::Static,
        },
        name: name.clone(),
        ty: ty.clone(),
    };
    let exports: Vec<_> = types.iter().map(&mut export).collect();
    let first = all.len() as u32;
    all.extend(exports);
    first..all.len() as u32
}

impl<'a, 'b> IndexSpaces<'a, 'b> {
    fn new(builder: &'b mut Builder<'a>, closure: &Closure, depth: usize) -> Self {
        let instance = builder.plan.instance_ends.len() as u32;
        builder.plan.instance_ends.push(instance);
        Self {
            converter: Converter::new(&builder.components[closure.component].types),
            instance,
            builder,
            funcs: Vec::new(),
            depth,
            scope: Scope {
                outer: closure.outer.clone(),
                ..Scope::default()
            },
            instances: Vec::new(),
            core_instances: Vec::new(),
            core: Default::default(),
        }
    }

    /// Gives a component's exports. Without arguments, its imports are the host's.
    fn run(&mut self, component: usize, arguments: Option<&Named<'a>>) -> Result<Named<'a>> {
        let mut exports = Named::new();
        for definition in &self.builder.components[component].list {
            self.count(1)?;
            match definition {
                Definition::Module(index) => {
                    self.push(Item::Module(ModuleRef::Own(
                        self.builder.modules[*index].clone(),
                    )));
                }
                &Definition::Component(component) => {
                    self.count(self.scope.modules.len() + self.scope.components.len())?;
                    let outer = Some(Rc::new(self.scope.clone()));
                    self.push(Item::Component(Closure { component, outer }));
                }
                Definition::CoreInstance(instance) => self.core_instance(instance)?,
                Definition::Instance(instance) => self.component_instance(instance)?,
                Definition::Alias(alias) => self.alias(alias),
                &Definition::Resource(index, destructor) => {
                    let id = self
                        .converter
                        .types
                        .component_any_type_at(index)
                        .unwrap_resource();
                    let resource = self.new_resource(Some(self.instance));
                    self.converter.resources.insert(id.resource(), resource);
                    if let Some(func) = destructor {
                        let func = self.core(ExternalKind::Func, func);
                        self.step(Action::Destructor(resource, func));
                    }
                }
                Definition::Canon(canon) => self.canon(canon)?,
                Definition::Import(import) => {
                    let ty = self.import_type(import.name.name);
                    let item = match arguments {
                        Some(arguments) => arguments[import.name.name].clone(),
                        None => self.host_item(import.name.name, ty)?,
                    };
                    self.bind_resources(ty, &item)?;
                    self.push(item);
                }
                Definition::Export(export) => {
                    let item = self.item(export.kind, export.index)?;
                    self.bind_resources(self.export_type(export.name.name), &item)?;
                    exports.insert(export.name.name, item.clone());
                    self.push(item);
                }
            }
        }
        let ends = &mut self.builder.plan.instance_ends;
        ends[self.instance as usize] = ends.len() as u32;
        Ok(exports)
    }

    fn count(&mut self, definitions: usize) -> Result<()> {
        self.builder.definitions += definitions;
        ensure!(
            self.builder.definitions <= MAX_DEFINITIONS,
            "the component's instances have more than {MAX_DEFINITIONS} definitions in all"
        );
        Ok(())
    }

    fn import_type(&self, name: &str) -> ComponentEntityType {
        self.converter
            .types
            .component_item_for_import(name)
            .expect("it is imported")
            .ty
    }

    fn export_type(&self, name: &str) -> ComponentEntityType {
        self.converter
            .types
            .component_item_for_export(name)
            .expect("it is exported")
            .ty
    }

    pub fn step(&mut self, action: Action) {
        let instance = self.instance;
        self.builder.plan.steps.push(Step { instance, action });
    }

    fn new_resource(&mut self, definer: Option<u32>) -> u32 {
        self.builder.plan.resources.push(definer);
        self.builder.plan.resources.len() as u32 - 1
    }

    /// Stands for what the host will supply.
    fn host_item(&mut self, name: &str, ty: ComponentEntityType) -> Result<Item<'a>> {
        let mut next = |kind: usize| {
            self.builder.imported[kind] += 1;
            self.builder.imported[kind] - 1
        };
        Ok(match ty {
            ComponentEntityType::Func(_) => Item::Func(FuncRef::Import(next(0))),
            ComponentEntityType::Module(_) => Item::Module(ModuleRef::Import(next(1))),
            ComponentEntityType::Instance(id) => {
                let exports = self.converter.types[id].exports.iter();
                let items = exports
                    .map(|(name, export)| Ok((name.as_str(), self.host_item(name, export.ty)?)));
                Item::Instance(Rc::new(items.collect::<Result<_>>()?))
            }
            ComponentEntityType::Type {
                created: ComponentAnyTypeId::Resource(id),
                ..
            } => {
                let index = self
                    .converter
                    .resource(id)
                    .unwrap_or_else(|_| self.new_resource(None));
                self.converter.resources.insert(id.resource(), index);
                Item::Type(Some(index))
            }
            ComponentEntityType::Type { .. } => Item::Type(None),
            _ => bail!("the import `{name}` is a component or a value, which a host cannot supply"),
        })
    }

    /// Learns which resource types stand behind those that an item's type introduces.
    fn bind_resources(&mut self, ty: ComponentEntityType, item: &Item<'a>) -> Result<()> {
        match (ty, item) {
            (
                ComponentEntityType::Type {
                    created: ComponentAnyTypeId::Resource(id),
                    ..
                },
                &Item::Type(Some(index)),
            ) => {
                self.converter.resources.insert(id.resource(), index);
            }
            (ComponentEntityType::Instance(id), Item::Instance(items)) => {
                let exports = &self.converter.types[id].exports;
                self.count(exports.len())?;
                for (name, export) in exports {
                    // An argument may leave out a type that is equal to another.
                    if let Some(item) = items.get(name.as_str()) {
                        self.bind_resources(export.ty, item)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn item(&self, kind: ComponentExternalKind, index: u32) -> Result<Item<'a>> {
        Ok(match kind {
            ComponentExternalKind::Module => {
                Item::Module(self.scope.modules[index as usize].clone())
            }
            ComponentExternalKind::Func => Item::Func(self.funcs[index as usize]),
            ComponentExternalKind::Instance => {
                Item::Instance(self.instances[index as usize].clone())
            }
            ComponentExternalKind::Component => {
                Item::Component(self.scope.components[index as usize].clone())
            }
            ComponentExternalKind::Type => Item::Type(self.converter.resource_at(index)?),
            ComponentExternalKind::Value => bail!("values are not supported"),
        })
    }

    fn push(&mut self, item: Item<'a>) {
        match item {
            Item::Module(module) => self.scope.modules.push(module),
            Item::Func(func) => self.funcs.push(func),
            Item::Instance(instance) => self.instances.push(instance),
            Item::Component(closure) => self.scope.components.push(closure),
            // The validator keeps that index space.
            Item::Type(_) => {}
        }
    }

    pub fn core_space(&mut self, kind: ExternalKind) -> &mut Vec<CoreRef> {
        &mut self.core[match kind {
            ExternalKind::Func | ExternalKind::FuncExact => 0,
            ExternalKind::Table => 1,
            ExternalKind::Memory => 2,
            ExternalKind::Global => 3,
            ExternalKind::Tag => 4,
        }]
    }

    pub fn core(&mut self, kind: ExternalKind, index: u32) -> CoreRef {
        self.core_space(kind)[index as usize].clone()
    }

    fn core_instance(&mut self, instance: &Instance<'a>) -> Result<()> {
        let made = match instance {
            Instance::FromExports(exports) => {
                self.count(exports.len())?;
                let items = exports
                    .iter()
                    .map(|export| (export.name, self.core(export.kind, export.index)));
                CoreInstance::Exports(items.collect())
            }
            Instance::Instantiate { module_index, args } => {
                let arguments: HashMap<_, _> = args
                    .iter()
                    .map(|arg| (arg.name, arg.index as usize))
                    .collect();
                let import = |module: &str, name: &str| CoreImport {
                    module: module.into(),
                    name: name.into(),
                    item: self.core_instances[arguments[module]].export(name),
                };
                let (module, types) = (
                    self.scope.modules[*module_index as usize].clone(),
                    self.converter.types,
                );
                let imports: Vec<_> = match &module {
                    ModuleRef::Own(module) => module
                        .imports()
                        .map(|item| import(item.module(), item.name()))
                        .collect(),
                    ModuleRef::Import(_) => {
                        let names = types[types.module_at(*module_index)].imports.keys();
                        names.map(|(module, name)| import(module, name)).collect()
                    }
                };
                self.count(imports.len())?;
                self.step(Action::Instantiate(module, imports));
                self.builder.core_instances += 1;
                CoreInstance::Instantiated(self.builder.core_instances - 1)
            }
        };
        self.core_instances.push(made);
        Ok(())
    }

    fn component_instance(&mut self, instance: &ComponentInstance<'a>) -> Result<()> {
        let exports = match instance {
            ComponentInstance::FromExports(exports) => {
                let items = exports
                    .iter()
                    .map(|export| Ok((export.name.name, self.item(export.kind, export.index)?)));
                items.collect::<Result<_>>()?
            }
            ComponentInstance::Instantiate {
                component_index,
                args,
            } => {
                ensure!(
                    self.depth < MAX_NESTING,
                    "the component's instances nest more than {MAX_NESTING} deep"
                );
                self.count(args.len())?;
                let arguments = args
                    .iter()
                    .map(|arg| Ok((arg.name, self.item(arg.kind, arg.index)?)));
                let arguments = arguments.collect::<Result<_>>()?;
                let closure = &self.scope.components[*component_index as usize];
                IndexSpaces::new(self.builder, closure, self.depth + 1)
                    .run(closure.component, Some(&arguments))?
            }
        };
        let (id, item) = (
            self.converter
                .types
                .component_instance_at(self.instances.len() as u32),
            Item::Instance(Rc::new(exports)),
        );
        self.bind_resources(ComponentEntityType::Instance(id), &item)?;
        self.push(item);
        Ok(())
    }

    fn alias(&mut self, alias: &ComponentAlias<'a>) {
        match *alias {
            ComponentAlias::CoreInstanceExport {
                kind,
                instance_index,
                name,
            } => {
                let item = self.core_instances[instance_index as usize].export(name);
                self.core_space(kind).push(item);
            }
            ComponentAlias::InstanceExport {
                kind: ComponentExternalKind::Type,
                ..
            } => {}
            ComponentAlias::InstanceExport {
                instance_index,
                name,
                ..
            } => {
                self.push(self.instances[instance_index as usize][name].clone());
            }
            ComponentAlias::Outer { kind, count, index } => {
                let scope = (0..count).fold(&self.scope, |scope, _| {
                    scope.outer.as_deref().expect("it is valid")
                });
                match kind {
                    ComponentOuterAliasKind::CoreModule => {
                        self.push(Item::Module(scope.modules[index as usize].clone()))
                    }
                    ComponentOuterAliasKind::Component => {
                        self.push(Item::Component(scope.components[index as usize].clone()))
                    }
                    ComponentOuterAliasKind::CoreType | ComponentOuterAliasKind::Type => {}
                }
            }
        }
    }
}
