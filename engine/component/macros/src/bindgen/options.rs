//! What `bindgen!` is given.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Ident, LitStr, Path, Result, Token, braced, bracketed, token};

#[derive(Default)]
pub struct Options {
    pub world: Option<String>,
    pub paths: Vec<String>,
    pub inline: Option<String>,
    pub imports: Rules,
    pub exports: Rules,
    /// Interfaces, packages and resource types that have Rust definitions already.
    pub with: Vec<(String, Path)>,
    pub additional_derives: Vec<Path>,
}

/// How a function is bound.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub is_async: bool,
    /// Whether the host's function returns a `Result` whose error is a trap.
    pub is_trappable: bool,
    /// Whether it is given the store, and not only the host's data.
    pub has_store: bool,
}

/// Styles by a function's or an interface's name, and then for the rest.
#[derive(Default)]
pub struct Rules(Vec<(Option<String>, Style)>);

impl Rules {
    /// The style of the first rule for any of `names`.
    pub fn style(&self, names: &[String]) -> Style {
        let applies = |(name, _): &&(Option<String>, Style)| {
            name.as_ref().is_none_or(|name| names.contains(name))
        };
        self.0
            .iter()
            .find(applies)
            .map(|&(_, style)| style)
            .unwrap_or_default()
    }

    pub fn has_async(&self) -> bool {
        self.0.iter().any(|(_, style)| style.is_async)
    }
}

/// Calls `entry` until the braces that come next are empty, with commas between.
fn each_entry(
    input: ParseStream<'_>,
    mut entry: impl FnMut(ParseStream<'_>) -> Result<()>,
) -> Result<()> {
    let inside;
    braced!(inside in input);
    while !inside.is_empty() {
        entry(&inside)?;
        if !inside.is_empty() {
            inside.parse::<Token![,]>()?;
        }
    }
    Ok(())
}

fn list<T: Parse>(input: ParseStream<'_>) -> Result<Vec<T>> {
    let inside;
    bracketed!(inside in input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&inside)?
        .into_iter()
        .collect())
}

fn string(input: ParseStream<'_>) -> Result<String> {
    Ok(input.parse::<LitStr>()?.value())
}

impl Parse for Rules {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut rules = Vec::new();
        each_entry(input, |input| {
            let name = input
                .parse::<Option<Token![default]>>()?
                .is_none()
                .then(|| string(input))
                .transpose()?;
            input.parse::<Token![:]>()?;
            let mut style = Style::default();
            for word in Punctuated::<Ident, Token![|]>::parse_separated_nonempty_with(
                input,
                Ident::parse_any,
            )? {
                match word.to_string().as_str() {
                    "async" => style.is_async = true,
                    "store" => style.has_store = true,
                    "trappable" => style.is_trappable = true,
                    _ => {
                        return Err(Error::new(
                            word.span(),
                            format!(
                                "`{word}` is not supported; use `async`, `store` or `trappable`"
                            ),
                        ));
                    }
                }
            }
            rules.push((name, style));
            Ok(())
        })?;
        rules.sort_by_key(|(name, _)| name.is_none());
        Ok(Self(rules))
    }
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        if !input.peek(token::Brace) {
            options.world = input.parse::<Option<LitStr>>()?.map(|world| world.value());
            if input.parse::<Option<Token![in]>>()?.is_some() {
                options.paths.push(string(input)?);
            }
            return Ok(options);
        }
        each_entry(input, |input| {
            let key: Ident = input.parse()?;
            input.parse::<Token![:]>()?;
            match key.to_string().as_str() {
                "world" => options.world = Some(string(input)?),
                "inline" => options.inline = Some(string(input)?),
                "path" if input.peek(LitStr) => options.paths.push(string(input)?),
                "path" => options
                    .paths
                    .extend(list::<LitStr>(input)?.iter().map(LitStr::value)),
                "imports" => options.imports = input.parse()?,
                "exports" => options.exports = input.parse()?,
                "additional_derives" => options.additional_derives = list(input)?,
                "with" => each_entry(input, |input| {
                    let (name, _) = (string(input)?, input.parse::<Token![:]>()?);
                    options.with.push((name, input.parse()?));
                    Ok(())
                })?,
                _ => {
                    let known =
                        "world, path, inline, imports, exports, with and additional_derives";
                    return Err(Error::new(
                        key.span(),
                        format!("`{key}` is not supported; the options are {known}"),
                    ));
                }
            }
            Ok(())
        })?;
        Ok(options)
    }
}
