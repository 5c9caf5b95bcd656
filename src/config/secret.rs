//! Passwords and tokens, which must reach no log, error or page.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// Text that is never printed. It has no `Display` or `Serialize`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

/// A secret's file cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the secret in {path}: {cause}")]
pub struct SecretError {
    path: PathBuf,
    pub(crate) cause: std::io::Error,
}

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The secret in `file` if one is named, without its line ending, or else `inline`.
    pub fn resolve(
        inline: Option<&Self>,
        file: Option<&Path>,
    ) -> Result<Option<Self>, SecretError> {
        let Some(path) = file else { return Ok(inline.cloned()) };
        match std::fs::read_to_string(path) {
            Ok(text) => {
                let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
                Ok(Some(Self::new(text)))
            }
            Err(cause) => Err(SecretError { path: path.to_owned(), cause }),
        }
    }

    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether `offered` is the secret, in a time that does not tell where they differ.
    pub fn matches(&self, offered: &[u8]) -> bool {
        subtle::ConstantTimeEq::ct_eq(self.0.as_bytes(), offered).into()
    }
}

/// `text` without any web address that it quotes. A webhook's is a secret, also under a wrong key.
pub fn hide_addresses(text: &str) -> String {
    let is_address = |word: &str| {
        let rests = ["http://", "https://"].map(|scheme| word.split_once(scheme));
        rests.into_iter().flatten().any(|(_, rest)| rest.contains(char::is_alphanumeric))
    };
    let words = text.split(' ').map(|word| if is_address(word) { "<address>" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}
