//! Closed vocabularies, and what to say when a word is not in one.

use anyhow::{Error, anyhow};

/// Declares an enum that is written the same way in JSON, in CSV and for a reader.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        #[allow(dead_code, reason = "not every vocabulary is parsed by hand")]
        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The value's spelling.
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            /// The value with this spelling.
            pub fn from_word(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.word() == word)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }
    };
}
pub(crate) use words;

/// The error for a `word` that is not among the `choices` of a `what`, with the nearest one.
pub fn unknown(
    what: &str,
    word: &str,
    choices: impl IntoIterator<Item = impl AsRef<str>>,
) -> Error {
    let choices: Vec<String> = choices
        .into_iter()
        .map(|choice| choice.as_ref().to_owned())
        .collect();
    // Only the start is compared, so that a huge word costs no more than a short one.
    let start: String = word.chars().take(80).collect();
    let likeness = |choice: &String| strsim::jaro_winkler(&start.to_lowercase(), choice);
    match choices
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    {
        Some(nearest) => anyhow!(
            "unknown {what} `{start}`; did you mean `{nearest}`? The choices are {}",
            choices.join(", ")
        ),
        None => anyhow!("unknown {what} `{start}`; there is none to choose from"),
    }
}
