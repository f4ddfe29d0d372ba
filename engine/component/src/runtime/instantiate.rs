//! Carrying out a plan.

use std::sync::Arc;

use breakeven::{
    AsContext, AsContextMut, Context, Engine, Extern, Func, FuncType, Result, StoreContext,
    StoreContextMut, ensure,
};

use super::call::{Callee, as_task, call_lowered};
use super::{InstanceState, Instantiation, Lifted, State, Status, builtins, enter};
use crate::abi::Options;
use crate::plan::{self, Action, Canon, CoreImport, CoreRef, FuncRef, ModuleRef, Step};
use crate::pre::Imports;
use crate::{Instance, ResourceType};

/// An instantiation, with the store that its core items are in.
struct View<'a, T: 'static> {
    store: StoreContext<'a, T>,
    made: &'a Instantiation<T>,
}

impl<'a, T> View<'a, T> {
    fn new(store: &'a StoreContextMut<'_, T>, index: u32) -> Self {
        let store = store.as_context();
        let made = &State::existing(store)
            .expect("it has an instance")
            .instantiations[index as usize];
        Self { store, made }
    }

    /// Only a module of the host's can lack an export that validation promised, or have another kind.
    fn item<I>(&self, item: &CoreRef, into: fn(Extern) -> Option<I>) -> Result<I> {
        let found = match item {
            CoreRef::Canon(index) => Some(self.made.canons[*index as usize].into()),
            CoreRef::Export(index, name) => {
                self.made.core_instances[*index as usize].get_export(self.store, name)
            }
        };
        found.and_then(into).context(
            "a core module lacks an export that the component needs, or it is a shared memory",
        )
    }

    fn options(&self, instance: u32, options: &plan::Options) -> Result<Options> {
        let func = |func: &Option<CoreRef>| {
            func.as_ref()
                .map(|func| self.item(func, Extern::into_func))
                .transpose()
        };
        let raw = |name| func(name)?.map(|func| func.raw(self.store)).transpose();
        let memory = options
            .memory
            .as_ref()
            .map(|memory| self.item(memory, Extern::into_memory));
        Ok(Options {
            instance: self.made.first_instance + instance,
            encoding: options.encoding,
            is_async: options.is_async,
            memory: memory.transpose()?,
            realloc: (func(&options.realloc)?.map(|func| func.typed(self.store))).transpose()?,
            post_return: raw(&options.post_return)?,
            callback: raw(&options.callback)?,
            resources: self.made.resources.clone(),
        })
    }

    fn imports(&self, module: &ModuleRef, imports: &[CoreImport]) -> Result<Vec<Extern>> {
        if let ModuleRef::Own(_) = module {
            return imports
                .iter()
                .map(|import| self.item(&import.item, Some))
                .collect();
        }
        let find = |wanted: breakeven::ImportType<'_>| {
            let (module, name) = (wanted.module(), wanted.name());
            let import = imports
                .iter()
                .find(|import| (&*import.module, &*import.name) == (module, name));
            let import = import.with_context(|| {
                format!("the host's module imports `{module}::{name}`, which its type does not")
            })?;
            self.item(&import.item, Some)
        };
        self.made
            .imports
            .module(module)
            .imports()
            .map(find)
            .collect()
    }
}

/// The function that a plan lifts at an index.
#[inline]
pub(crate) fn lifted<T>(
    store: &mut StoreContextMut<'_, T>,
    instantiation: u32,
    index: u32,
) -> Result<Arc<Lifted>> {
    let view = View::new(store, instantiation);
    if let Some(lifted) = &view.made.lifted[index as usize] {
        return Ok(lifted.clone());
    }
    let lift = &view.made.component().plan().lifts[index as usize];
    let lifted = Arc::new(Lifted {
        core: view.item(&lift.core, Extern::into_func)?.raw(view.store)?,
        ty: lift.ty.clone(),
        options: view.options(lift.instance, &lift.options)?,
    });
    State::of(store).instantiations[instantiation as usize].lifted[index as usize] =
        Some(lifted.clone());
    Ok(lifted)
}

pub(crate) fn instantiate<T>(
    store: &mut StoreContextMut<'_, T>,
    imports: &Arc<Imports<T>>,
) -> Result<Instance> {
    ensure!(
        Engine::same(store.engine(), imports.component.engine()),
        "the component belongs to another engine"
    );
    let (plan, state) = (imports.component.plan(), State::of(store));
    let (id, index, first_instance) = (
        state.id,
        state.instantiations.len() as u32,
        state.instances.len() as u32,
    );
    let resource = |(position, definer): (usize, &Option<u32>)| match definer {
        Some(definer) => ResourceType::guest(id, first_instance + definer, position as u32),
        None => imports.resources[position],
    };
    state.instantiations.push(Instantiation {
        imports: imports.clone(),
        first_instance,
        resources: plan.resources.iter().enumerate().map(resource).collect(),
        core_instances: Vec::new(),
        canons: Vec::new(),
        destructors: vec![None; plan.resources.len()],
        lifted: vec![None; plan.lifts.len()],
        status: Status::Idle,
    });
    state
        .instances
        .extend(plan.instance_ends.iter().map(|_| InstanceState {
            instantiation: index,
            handles: Default::default(),
            admission: Default::default(),
        }));
    enter(store, first_instance, |store| {
        plan.steps
            .iter()
            .try_for_each(|step| take_step(store, imports, index, step))
    })?;
    Ok(Instance { store: id, index })
}

fn take_step<T>(
    store: &mut StoreContextMut<'_, T>,
    imports: &Imports<T>,
    index: u32,
    step: &Step,
) -> Result<()> {
    let view = View::new(store, index);
    match &step.action {
        Action::Instantiate(module, arguments) => {
            let (arguments, instance) = (
                view.imports(module, arguments)?,
                view.made.first_instance + step.instance,
            );
            let made = as_task(store, instance, |store| {
                breakeven::Instance::new(store, imports.module(module), &arguments)
            })?;
            State::of(store).instantiations[index as usize]
                .core_instances
                .push(made);
        }
        Action::Destructor(resource, func) => {
            let func = view.item(func, Extern::into_func)?;
            State::of(store).instantiations[index as usize].destructors[*resource as usize] =
                Some(func);
        }
        Action::Canon(core_type, options, canon) => {
            let options = Arc::new(view.options(step.instance, options)?);
            let func = match canon {
                Canon::Builtin(builtin, table) => {
                    let table = table
                        .as_ref()
                        .map(|table| view.item(table, Extern::into_table))
                        .transpose()?;
                    let builtin = (builtin.clone(), options, table);
                    core_func(store, core_type, move |store, values| {
                        let result = builtins::run(store, &builtin, values)?;
                        values.iter_mut().take(1).for_each(|first| *first = result);
                        Ok(())
                    })
                }
                Canon::Lower(func, ty) => {
                    let plan = imports.component.plan();
                    let callee = match *func {
                        FuncRef::Import(import) => {
                            Callee::Host(imports.funcs[import as usize].clone())
                        }
                        FuncRef::Lift(lift)
                            if plan
                                .are_nested(plan.lifts[lift as usize].instance, step.instance) =>
                        {
                            Callee::Nested
                        }
                        FuncRef::Lift(lift) => Callee::guest(lifted(store, index, lift)?),
                    };
                    let lowered = (callee, ty.clone(), options);
                    core_func(store, core_type, move |store, values| {
                        call_lowered(store, &lowered, values)
                    })
                }
            }?;
            State::of(store).instantiations[index as usize]
                .canons
                .push(func);
        }
    }
    Ok(())
}

fn core_func<T>(
    store: &mut StoreContextMut<'_, T>,
    ty: &FuncType,
    body: impl Fn(&mut StoreContextMut<'_, T>, &mut [u64]) -> Result<()> + Send + Sync + 'static,
) -> Result<Func> {
    Func::new_raw(store, ty, move |mut caller, values| {
        body(&mut caller.as_context_mut(), values)
    })
}
