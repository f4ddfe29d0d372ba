//! A command line with placeholders such as `{program}`. It is split into words before they are
//! filled in, so no value is ever read as syntax.

use std::ffi::OsString;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::Deserialize;

use crate::words::unknown;

/// A part of a word.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Piece {
    Text(String),
    Placeholder(String),
}

/// A command line, or some words of one.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    /// As it is written.
    pub line: String,
    words: Vec<Vec<Piece>>,
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(line: String) -> Result<Self> {
        let words = shlex::split(&line).context("a quote is not closed")?;
        ensure!(!words.is_empty(), "this must not be empty");
        let is_typed = |word: &&String| line.split_whitespace().any(|typed| typed == *word);
        let mut operators = words.iter().filter(|word| is_shell_operator(word));
        if let Some(operator) = operators.find(is_typed) {
            bail!("no shell sees this command, so for `{operator}` write it as sh -c '...'");
        }
        let words = words.iter().map(|word| pieces(word)).collect();
        Ok(Self { line, words })
    }
}

/// Whether a shell would take a word for a pipe, a list or a redirection.
fn is_shell_operator(word: &str) -> bool {
    ["|", "||", "&", "&&", ";"].contains(&word)
        || (word.trim_start_matches(['1', '2', '&'])).starts_with(['<', '>'])
}

/// Braces around anything but a name, and a shell's `${name}`, are text.
fn pieces(word: &str) -> Vec<Piece> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let (mut pieces, mut taken) = (Vec::new(), 0);
    for (at, _) in word.match_indices('{') {
        let name = word[at + 1..].split_once('}').map(|(name, _)| name);
        if let Some(name) = name.filter(is_name).filter(|_| !word[..at].ends_with('$')) {
            pieces.push(Piece::Text(word[taken..at].into()));
            pieces.push(Piece::Placeholder(name.into()));
            taken = at + name.len() + 2;
        }
    }
    pieces.push(Piece::Text(word[taken..].into()));
    pieces.retain(|piece| *piece != Piece::Text(String::new()));
    pieces
}

impl Template {
    /// The names of its placeholders.
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.words.iter().flatten().filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    /// Whether it has this placeholder.
    pub fn has(&self, name: &str) -> bool {
        self.placeholders().any(|each| each == name)
    }

    /// Its first word, unless that has a placeholder.
    pub fn program(&self) -> Option<&str> {
        match self.words[0].as_slice() {
            [Piece::Text(program)] => Some(program),
            _ => None,
        }
    }

    /// Fails unless each placeholder is among `known`, where `gate.NAME` allows any `gate.`.
    pub fn allows_only(&self, known: &[&str]) -> Result<()> {
        let is_known = |name: &str| match name.split_once('.') {
            Some((family, _)) => known.contains(&format!("{family}.NAME").as_str()),
            None => known.contains(&name),
        };
        match self.placeholders().find(|name| !is_known(name)) {
            Some(name) => Err(unknown("placeholder", name, known)),
            None => Ok(()),
        }
    }

    /// Its words. A placeholder that is a whole word becomes as many words as `value` gives it;
    /// inside a word they are joined by spaces.
    pub fn fill(&self, value: impl Fn(&str) -> Result<Vec<OsString>>) -> Result<Vec<OsString>> {
        let mut words = Vec::new();
        for pieces in &self.words {
            if let [Piece::Placeholder(name)] = pieces.as_slice() {
                words.extend(value(name)?);
                continue;
            }
            let mut word = OsString::new();
            for piece in pieces {
                match piece {
                    Piece::Text(text) => word.push(text),
                    Piece::Placeholder(name) => word.push(value(name)?.join(" ".as_ref())),
                }
            }
            words.push(word);
        }
        Ok(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(line: &str) -> Vec<OsString> {
        let value = |name: &str| {
            let words: &[&str] = match name {
                "none" => &[],
                "two" => &["a b", "{n}"],
                _ => &["7"],
            };
            Ok(words.iter().map(OsString::from).collect())
        };
        let template = Template::try_from(line.to_owned()).unwrap();
        template.fill(value).unwrap()
    }

    #[test]
    fn a_value_is_never_split_or_filled_in_again() {
        assert_eq!(
            filled("x {none} {two} -n={n}{n} ''"),
            ["x", "a b", "{n}", "-n=77", ""]
        );
    }

    #[test]
    fn other_braces_are_text() {
        assert_eq!(
            filled(r#"'${n} { n } {} {"a":{n}}' '>'"#),
            [r#"${n} { n } {} {"a":7}"#, ">"]
        );
    }
}
