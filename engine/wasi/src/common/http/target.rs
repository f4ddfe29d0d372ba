//! The first line of a message: what a request asks for and of whom, or a response's status.

use breakeven_component::{Lift, Resource};
use hyper::StatusCode;
use hyper::http::request::Parts;
use hyper::http::uri::{self, Authority, PathAndQuery};

use super::types::{Method, Scheme, parse};
use crate::WasiView;
use crate::common::link::{Interface, Only, Value};

#[derive(Default)]
pub(crate) struct Target {
    pub method: hyper::Method,
    pub scheme: Option<uri::Scheme>,
    pub authority: Option<Authority>,
    /// With its query. It need not start with a slash until it is sent.
    pub path: Option<String>,
}

impl Target {
    /// That of a request which has come in. Its scheme is `http` unless its URI has another.
    pub fn of(head: &Parts) -> Self {
        let host = || {
            head.headers
                .get(hyper::header::HOST)?
                .as_bytes()
                .try_into()
                .ok()
        };
        Self {
            method: head.method.clone(),
            scheme: Some(head.uri.scheme().cloned().unwrap_or(uri::Scheme::HTTP)),
            authority: head.uri.authority().cloned().or_else(host),
            path: head.uri.path_and_query().map(|path| path.as_str().into()),
        }
    }
}

/// Defines a getter for each part of the last resource's target, and if it `is_mutable` a setter.
pub(crate) fn define<T: WasiView, R: 'static>(
    types: &mut Interface<T>,
    target: fn(&mut R) -> &mut Target,
    is_mutable: bool,
) -> breakeven::Result<()> {
    let mut parts = Accessors {
        types,
        target,
        is_mutable,
    };
    parts.define(
        "method",
        |target| Method::new(&target.method),
        |target, method| method.parse().map(|method| target.method = method),
    )?;
    parts.define(
        "scheme",
        |target| target.scheme.as_ref().map(Scheme::new),
        |target, scheme| set(&mut target.scheme, scheme.as_ref().map(Scheme::parse)),
    )?;
    parts.define(
        "authority",
        |target| {
            target
                .authority
                .as_ref()
                .map(|text| text.as_str().to_owned())
        },
        |target, text| set(&mut target.authority, text.as_deref().map(parse_authority)),
    )?;
    parts.define(
        "path-with-query",
        |target| target.path.clone(),
        |target, text| set(&mut target.path, text.as_deref().map(parse_path)),
    )
}

fn parse_path(text: &str) -> Option<String> {
    let absolute: PathAndQuery = parse(&["/", text].concat())?;
    Some(match &absolute.as_str()[1..] {
        "" => "/".into(),
        path => path.into(),
    })
}

/// There must be a host, and what follows its colon must be a port or nothing.
fn parse_authority(text: &str) -> Option<Authority> {
    let authority = parse::<Authority>(text).filter(|parsed| !parsed.host().is_empty())?;
    let server = text.rsplit('@').next()?;
    let is_bare = matches!(server.strip_prefix(authority.host())?, "" | ":");
    (is_bare || authority.port().is_some()).then_some(authority)
}

/// Clears a part or sets it, unless what was given could not be parsed.
fn set<V>(part: &mut Option<V>, given: Option<Option<V>>) -> Option<()> {
    *part = given.map_or(Some(None), |parsed| parsed.map(Some))?;
    Some(())
}

struct Accessors<'a, 'b, T: 'static, R> {
    types: &'a mut Interface<'b, T>,
    target: fn(&mut R) -> &mut Target,
    is_mutable: bool,
}

impl<T: WasiView, R: 'static> Accessors<'_, '_, T, R> {
    fn define<V: Lift + Value + Sync>(
        &mut self,
        name: &str,
        get: fn(&Target) -> V,
        set: fn(&mut Target, &V) -> Option<()>,
    ) -> breakeven::Result<()> {
        let (getter, target) = (self.types.version.getter(&format!(".{name}")), self.target);
        self.types.func(&getter, move |call, (this,): &Only<R>| {
            Ok(get(target(call.get(this)?)))
        })?;
        if !self.is_mutable {
            return Ok(());
        }
        self.types.func(
            &format!(".set-{name}"),
            move |call, (this, value): &(Resource<R>, V)| {
                Ok(set(target(call.get(this)?), value).ok_or(()))
            },
        )
    }
}

/// Defines the getter and the setter of the last resource's status.
pub(crate) fn define_status<T: WasiView, R: 'static>(
    types: &mut Interface<T>,
    status: fn(&mut R) -> &mut StatusCode,
) -> breakeven::Result<()> {
    let getter = types.version.getter(".status-code");
    types.func(&getter, move |call, (this,): &Only<R>| {
        Ok(status(call.get(this)?).as_u16())
    })?;
    let highest = types.version.pick(999, 599);
    types.func(
        ".set-status-code",
        move |call, (this, code): &(Resource<R>, u16)| {
            let (status, code) = (status(call.get(this)?), StatusCode::from_u16(*code).ok());
            let code = code.filter(|code| code.as_u16() <= highest);
            Ok(code.map(|code| *status = code).ok_or(()))
        },
    )
}
