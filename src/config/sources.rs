//! Where settings come from: the file, variables and flags, each as untyped values.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use config::{Config, FileFormat, Format, Source, Value, ValueKind};
use encoding_rs_io::DecodeReaderBytes;

use super::Error;

pub type Table = config::Map<String, Value>;

/// Room for some 100,000 overrides; a larger file is something else, given by mistake.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Values for single settings, by keys such as `detection.warmup`. A later one wins.
#[derive(Clone, Default)]
pub struct Flags(Vec<(String, Value)>);

impl Flags {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, if there is a value. Text will do for a number, a duration or an address.
    #[must_use]
    pub fn set(mut self, key: &str, value: Option<impl Into<ValueKind>>) -> Self {
        self.0.extend(value.map(|value| (key.to_owned(), Value::new(None, value))));
        self
    }

    /// These values, and then `later` ones.
    #[must_use]
    pub fn then(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// Reads assignments such as `detection.warmup=500`.
    pub fn parse(assignments: &[String]) -> Result<Self, Error> {
        let parse = |assignment: &String| match assignment.split_once('=') {
            Some((key, text)) => Ok(from_text("--set", key.trim().to_owned(), text.trim())),
            None => {
                // What follows the key may be a password.
                let ends_key = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
                let key = assignment.split(ends_key).next().unwrap_or_default();
                Err(Error::Invalid(format!("--set takes KEY=VALUE, but no `=` follows `{key}`")))
            }
        };
        assignments.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// The variable or flag that brought in the unknown key that `error` names, if one did.
    pub(super) fn blame(&self, error: &str) -> Option<&str> {
        let named =
            |key: &str| key.split('.').any(|part| error.contains(&format!("field `{part}`")));
        self.0.iter().find(|(key, _)| named(key))?.1.origin()
    }

    /// `ISOWATCH_TABLE_SOME_KEY` sets `table.some_key`; two underscores go a table deeper.
    pub(super) fn from_variables(
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Error> {
        let setting = |(name, text): (String, String)| {
            let key = name.strip_prefix("ISOWATCH_")?.to_lowercase();
            if text.is_empty() || is_service_link(&key, &text) {
                return None;
            }
            let embedded =
                key.strip_prefix("embedded_broker_").map(|rest| ("embedded_broker", rest));
            let key = match embedded.or(key.split_once('_')) {
                Some((table, rest)) => {
                    format!("{table}.{}", rest.trim_start_matches('_').replace("__", "."))
                }
                None if key == "instance" => key,
                None => {
                    return Some(Err(Error::Invalid(format!(
                        "{name} must name a table and a key, as ISOWATCH_BROKER_URL does"
                    ))));
                }
            };
            Some(Ok(from_text(&name, key, &text)))
        };
        variables.into_iter().filter_map(setting).collect::<Result<_, _>>().map(Self)
    }
}

/// Whether Kubernetes made this variable: it describes each Service, such as one named isowatch.
fn is_service_link(key: &str, text: &str) -> bool {
    key.contains("service_host")
        || key.contains("service_port")
        || (key.contains("port") && (key.contains("_tcp") || text.starts_with("tcp://")))
}

/// `key` with its value: a list where the text is one in TOML, else the text itself. A secret is
/// always text.
fn from_text(origin: &str, key: String, text: &str) -> (String, Value) {
    let origin = origin.to_owned();
    let secret = key.ends_with(".password") || key.ends_with(".token");
    let list = (text.starts_with('[') && !secret).then(|| {
        FileFormat::Toml.parse(Some(&origin), &format!("list = {text}")).ok()?.remove("list")
    });
    (key, list.flatten().unwrap_or_else(|| Value::new(Some(&origin), text)))
}

/// Lays `flags` over `tables`.
pub fn layer(tables: Table, flags: &Flags) -> Result<Table, Error> {
    let mut builder = Config::builder();
    for (key, value) in tables {
        builder = builder.set_default(&key, value).map_err(|_| unknown(&key))?;
    }
    for (key, value) in &flags.0 {
        builder = builder.set_override(key, value.clone()).map_err(|_| unknown(key))?;
    }
    Ok(builder.build()?.collect()?)
}

fn unknown(key: &str) -> Error {
    Error::Invalid(format!("unknown key `{key}`"))
}

pub fn read_file(path: &Path) -> Result<Table, Error> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            DecodeReaderBytes::new(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)
        })
        .map_err(|error| Error::Unreadable(path.to_owned(), error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::Invalid(format!("{name} is over {} MB", MAX_FILE_BYTES >> 20)));
    }
    let tables = FileFormat::Toml.parse(Some(&name), &String::from_utf8_lossy(&bytes));
    let tables = tables.map_err(|error| {
        // The parser quotes the faulty line, which may hold a password.
        let error = error.to_string();
        let is_quote = |line: &&str| {
            line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|')
        };
        let words: Vec<_> = error.lines().filter(|line| !is_quote(line)).collect();
        Error::Invalid(format!("{name}: {}", words.join(": ")))
    })?;
    // Bytes that are not UTF-8 are harmless in a comment, but in a name they would match nothing.
    match tables.iter().find(|(_, value)| value.to_string().contains(char::REPLACEMENT_CHARACTER)) {
        Some((key, _)) => {
            Err(Error::Invalid(format!("a value in `{key}` is not UTF-8: save {name} as UTF-8")))
        }
        None => Ok(tables),
    }
}
