//! Defining what components import.

use std::collections::HashMap;
use std::sync::Arc;

use breakeven::{AsContextMut, Engine, Module, Result, StoreContextMut, bail, ensure};

use crate::concurrent::host::start_destructor;
use crate::host::{ConcurrentFuture, Destructor, HostFunc, HostFuture};
use crate::types::{ComponentFunc, ComponentItem};
use crate::{
    Accessor, Component, ComponentNamedList, Instance, InstancePre, Lift, Lower, ResourceType,
    UnknownImportError, Val, fiber, names,
};

/// The host's functions, resource types and modules by name, for any `Store<T>` of one engine.
///
/// An import of an interface that is not defined at its very version gets the newest compatible one.
pub struct Linker<T: 'static> {
    engine: Engine,
    root: Namespace<T>,
    allows_shadowing: bool,
}

/// The top of a [`Linker`], or an instance in it.
pub struct LinkerInstance<'a, T: 'static> {
    namespace: &'a mut Namespace<T>,
    allows_shadowing: bool,
}

pub(crate) struct Namespace<T: 'static>(HashMap<Box<str>, Definition<T>>);

pub(crate) enum Definition<T: 'static> {
    Instance(Namespace<T>),
    Func(Arc<HostFunc<T>>),
    Resource(ResourceType, Destructor<T>),
    Module(Module),
}

impl<T> Namespace<T> {
    fn new() -> Self {
        Self(HashMap::new())
    }

    /// The name under which an import is defined.
    fn key<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let keys = self.0.keys().map(|key| (&**key, &**key));
        self.0
            .contains_key(name)
            .then_some(name)
            .or_else(|| names::compatible(name, keys))
    }

    pub fn get(&self, name: &str) -> Option<&Definition<T>> {
        self.0.get(self.key(name)?)
    }

    /// Defines whatever of `imports` is missing. Each function traps.
    fn fill(&mut self, prefix: &str, imports: &[(Box<str>, ComponentItem)]) {
        /// The type of every resource that is defined so.
        struct Unknown;
        for (name, item) in imports {
            let (key, path) = (
                self.key(name).unwrap_or(name).into(),
                format!("{prefix}{name}"),
            );
            let entry = self.0.entry(key);
            match item {
                ComponentItem::ComponentInstance(items) => {
                    if let Definition::Instance(inner) =
                        entry.or_insert(Definition::Instance(Self::new()))
                    {
                        inner.fill(&format!("{path}#"), items);
                    }
                }
                ComponentItem::ComponentFunc(_) => {
                    let trap = HostFunc::dynamic(move |_, _, _, _| {
                        bail!(UnknownImportError(path.clone()))
                    });
                    entry.or_insert(Definition::Func(trap));
                }
                ComponentItem::Resource(_) => {
                    entry.or_insert(Definition::Resource(
                        ResourceType::host::<Unknown>(),
                        Arc::new(|_, _| Ok(())),
                    ));
                }
                _ => {}
            }
        }
    }
}

impl<T> Clone for Namespace<T> {
    fn clone(&self) -> Self {
        let definition = |definition: &Definition<T>| match definition {
            Definition::Instance(inner) => Definition::Instance(inner.clone()),
            Definition::Func(func) => Definition::Func(func.clone()),
            Definition::Resource(ty, destructor) => Definition::Resource(*ty, destructor.clone()),
            Definition::Module(module) => Definition::Module(module.clone()),
        };
        Self(
            self.0
                .iter()
                .map(|(name, item)| (name.clone(), definition(item)))
                .collect(),
        )
    }
}

impl<T> Clone for Linker<T> {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            root: self.root.clone(),
            ..*self
        }
    }
}

impl<T> Linker<T> {
    /// A linker with nothing in it.
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            root: Namespace::new(),
            allows_shadowing: false,
        }
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Lets a definition replace an earlier one of its name, which is otherwise an error.
    pub fn allow_shadowing(&mut self, allow: bool) -> &mut Self {
        self.allows_shadowing = allow;
        self
    }

    /// Where to define imports that are in no interface.
    pub fn root(&mut self) -> LinkerInstance<'_, T> {
        LinkerInstance {
            namespace: &mut self.root,
            allows_shadowing: self.allows_shadowing,
        }
    }

    /// Where to define an interface, such as `wasi:cli/exit@0.2.0`.
    pub fn instance(&mut self, name: &str) -> Result<LinkerInstance<'_, T>> {
        self.root().into_instance(name)
    }

    /// Defines each function that `component` imports and that is missing as one that traps.
    pub fn define_unknown_imports_as_traps(&mut self, component: &Component) -> Result<()> {
        self.root.fill("", &component.plan().imports);
        Ok(())
    }

    /// Finds and checks a component's imports, once for any number of instances.
    pub fn instantiate_pre(&self, component: &Component) -> Result<InstancePre<T>> {
        ensure!(
            Engine::same(&self.engine, component.engine()),
            "the component belongs to another engine"
        );
        InstancePre::new(component, &self.root)
    }

    /// Instantiates a component.
    pub fn instantiate(
        &self,
        store: impl AsContextMut<Data = T>,
        component: &Component,
    ) -> Result<Instance> {
        self.instantiate_pre(component)?.instantiate(store)
    }

    /// Like [`instantiate`](Self::instantiate), but start functions may be suspended.
    pub async fn instantiate_async(
        &self,
        store: impl AsContextMut<Data = T>,
        component: &Component,
    ) -> Result<Instance>
    where
        T: Send,
    {
        self.instantiate_pre(component)?
            .instantiate_async(store)
            .await
    }
}

impl<T> LinkerInstance<'_, T> {
    fn insert(&mut self, name: &str, definition: Definition<T>) -> Result<()> {
        ensure!(
            self.allows_shadowing || !self.namespace.0.contains_key(name),
            "`{name}` is defined twice"
        );
        self.namespace.0.insert(name.into(), definition);
        Ok(())
    }

    /// Where to define an instance inside this one. One that is there already is added to.
    pub fn instance(&mut self, name: &str) -> Result<LinkerInstance<'_, T>> {
        LinkerInstance {
            namespace: &mut *self.namespace,
            ..*self
        }
        .into_instance(name)
    }

    /// Like [`instance`](Self::instance), by value.
    pub fn into_instance(mut self, name: &str) -> Result<Self> {
        if !matches!(self.namespace.0.get(name), Some(Definition::Instance(_))) {
            self.insert(name, Definition::Instance(Namespace::new()))?;
        }
        let Some(Definition::Instance(namespace)) = self.namespace.0.get_mut(name) else {
            unreachable!("it has just been defined");
        };
        Ok(Self { namespace, ..self })
    }

    /// Defines a function, whose parameters and results are tuples. Its error ends the guest's run.
    pub fn func_wrap<F, Params, Return>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: Fn(StoreContextMut<'_, T>, Params) -> Result<Return> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + 'static,
        Return: ComponentNamedList + Lower + Send + 'static,
    {
        self.insert(name, Definition::Func(HostFunc::typed(func)))
    }

    /// Defines a function that returns a boxed future. The whole store waits for it, in a `call_async`.
    pub fn func_wrap_async<Params, Return, F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: for<'a> Fn(
                StoreContextMut<'a, T>,
                Params,
            ) -> Box<dyn Future<Output = Result<Return>> + Send + 'a>
            + Send
            + Sync
            + 'static,
        Params: ComponentNamedList + Lift + Send + 'static,
        Return: ComponentNamedList + Lower + Send + 'static,
        T: Send,
    {
        self.func_wrap(name, move |store, params| {
            fiber::block_on(store, |store| func(store, params))
        })
    }

    /// Defines an `async func`. Its future is polled once at the call, and then by the store's event loop,
    /// while other tasks run. It is dropped if the guest cancels the call, or traps.
    pub fn func_wrap_concurrent<Params, Return, F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: Fn(&Accessor<T>, Params) -> ConcurrentFuture<'_, Return> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + Send + 'static,
        Return: ComponentNamedList + Lower + Send + 'static,
    {
        self.insert(name, Definition::Func(HostFunc::typed_concurrent(func)))
    }

    /// Defines a function of any type, which is given that type, and sets its results as [`Val`]s.
    pub fn func_new(
        &mut self,
        name: &str,
        func: impl Fn(StoreContextMut<'_, T>, ComponentFunc, &[Val], &mut [Val]) -> Result<()>
        + Send
        + Sync
        + 'static,
    ) -> Result<()> {
        self.insert(name, Definition::Func(HostFunc::dynamic(func)))
    }

    /// Like [`func_new`](Self::func_new), for a function that returns a boxed future.
    pub fn func_new_async<F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: for<'a> Fn(
                StoreContextMut<'a, T>,
                ComponentFunc,
                &'a [Val],
                &'a mut [Val],
            ) -> HostFuture<'a>
            + Send
            + Sync
            + 'static,
        T: Send,
    {
        let func = Arc::new(func);
        self.func_new(name, move |store, ty, params, results| {
            let (func, params, mut answers) = (func.clone(), params.to_vec(), results.to_vec());
            let answers = fiber::block_on(store, |store| {
                Box::new(async move {
                    Box::into_pin(func(store, ty, &params, &mut answers)).await?;
                    Ok(answers)
                })
            })?;
            results.clone_from_slice(&answers);
            Ok(())
        })
    }

    /// Like [`func_wrap_concurrent`](Self::func_wrap_concurrent), for a function of any type.
    pub fn func_new_concurrent<F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: for<'a> Fn(
            &'a Accessor<T>,
            ComponentFunc,
            &'a [Val],
            &'a mut [Val],
        ) -> ConcurrentFuture<'a, ()>,
        F: Send + Sync + 'static,
    {
        self.insert(name, Definition::Func(HostFunc::dynamic_concurrent(func)))
    }

    /// Defines a resource type. `destructor` is given the number of each one that a guest drops.
    pub fn resource(
        &mut self,
        name: &str,
        ty: ResourceType,
        destructor: impl Fn(StoreContextMut<'_, T>, u32) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.insert(name, Definition::Resource(ty, Arc::new(destructor)))
    }

    /// Like [`resource`](Self::resource), for a destructor that returns a boxed future.
    pub fn resource_async<F>(&mut self, name: &str, ty: ResourceType, destructor: F) -> Result<()>
    where
        F: for<'a> Fn(StoreContextMut<'a, T>, u32) -> HostFuture<'a> + Send + Sync + 'static,
    {
        self.resource(name, ty, move |store, rep| {
            fiber::block_on(store, |store| destructor(store, rep))
        })
    }

    /// Like [`resource`](Self::resource), for a destructor whose future is polled once at the drop, and
    /// then by the store's event loop. The guest does not wait for it.
    pub fn resource_concurrent<F>(
        &mut self,
        name: &str,
        ty: ResourceType,
        destructor: F,
    ) -> Result<()>
    where
        F: Fn(&Accessor<T>, u32) -> ConcurrentFuture<'_, ()> + Send + Sync + 'static,
    {
        let destructor = Arc::new(destructor);
        self.resource(name, ty, move |mut store, rep| {
            let destructor = destructor.clone();
            start_destructor(&mut store, |accessor| async move {
                destructor(&accessor, rep).await
            })
        })
    }

    /// Defines a core module.
    pub fn module(&mut self, name: &str, module: &Module) -> Result<()> {
        self.insert(name, Definition::Module(module.clone()))
    }
}
