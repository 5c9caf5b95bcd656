//! An order: a verb with its fields. JSON is turned into arguments, so one parser reads both.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;

use clap::error::ContextKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, FromArgMatches};
use serde_json::{Map, Value};

use super::table::{Entry, Field, PARSER, Takes};
use super::verbs::Verb;
use super::{Refusal, malformed, values};

#[derive(Debug, Clone, Args)]
#[command(subcommand_value_name = "ACTION", subcommand_help_heading = "Actions")]
struct Parsed {
    #[command(subcommand)]
    verb: Verb,
    /// Who sends the command, for the history.
    #[arg(long, global = true, value_name = "NAME", value_parser = values::name)]
    by: Option<String>,
    /// What you have to say, for the history and the alarm's record.
    #[arg(long, global = true, value_name = "TEXT", value_parser = values::note)]
    note: Option<String>,
}

/// A command, with who gives it and why. It displays as its line in the history.
#[derive(Debug, Clone)]
pub struct Order {
    pub(super) verb: Verb,
    /// The verb's name, such as `false_alarm`.
    pub name: String,
    /// Who gives it.
    pub by: Option<String>,
    /// What they have to say.
    pub note: Option<String>,
    /// The verb's own fields, as they were given.
    fields: Vec<(&'static str, String)>,
}

impl Order {
    /// Reads `command` and its fields. Numbers and booleans may be text, and a field that is null
    /// or empty counts as left out.
    pub fn read(json: &Map<String, Value>) -> Result<Self, Refusal> {
        let verb = json.get("command").and_then(Value::as_str).and_then(Entry::find);
        let verb = verb.ok_or_else(|| {
            let names: Vec<_> = Entry::all().map(Entry::name).collect();
            malformed(format!("`command` must be {}", names.join(", ")))
        })?;
        let mut given = BTreeMap::new();
        for (key, value) in json.iter().filter(|(key, _)| *key != "command") {
            let Some(text) = text_of(key, value)? else { continue };
            let name = if key == "name" && verb.name() == "confirm" { "fault" } else { key };
            if verb.all_fields().all(|field| field.name() != name) {
                return Err(malformed(format!("`{}` has no field `{key}`", verb.name())));
            }
            given.insert(name, text);
        }
        let matches = PARSER.clone().try_get_matches_from(arguments(verb, given)?);
        let order = matches.and_then(|matches| Self::from_arg_matches(&matches));
        let order = order.map_err(|error| explain(verb, &error))?;
        if matches!(order.verb, Verb::Note(_)) && order.note.is_none() {
            return Err(malformed("`note` needs `note`"));
        }
        Ok(order)
    }

    /// What [`read`](Self::read) reads as this order.
    pub fn to_json(&self) -> Map<String, Value> {
        let own = self.fields.iter().map(|(name, text)| (*name, Some(text)));
        let common =
            [("command", Some(&self.name)), ("by", self.by.as_ref()), ("note", self.note.as_ref())];
        own.chain(common)
            .filter_map(|(name, text)| Some((name.into(), text?.clone().into())))
            .collect()
    }

    /// Whether it only asks what a change would have done.
    pub fn is_preview(&self) -> bool {
        self.fields.iter().any(|(name, _)| *name == "preview")
    }

    /// The id of the alarm that it names.
    pub(super) fn alarm(&self) -> Option<u64> {
        self.fields.iter().find(|(name, _)| *name == "alarm")?.1.parse().ok()
    }

    /// Whether it reads a file, which may take minutes.
    pub fn is_slow(&self) -> bool {
        matches!(self.verb, Verb::WarmStart(_))
    }
}

/// A field's value as an argument's; `None` if it is blank.
fn text_of(key: &str, value: &Value) -> Result<Option<String>, Refusal> {
    let plain = |value: &Value| match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(malformed(format!("`{key}` must be text, a number, true or false"))),
    };
    let text = match value {
        Value::Array(items) => items.iter().map(plain).collect::<Result<Vec<_>, _>>()?.join(","),
        value => plain(value)?,
    };
    Ok((!text.trim().is_empty()).then_some(text))
}

/// The arguments that say the same as these fields. No value can pass for a flag.
fn arguments(verb: Entry, mut given: BTreeMap<&str, String>) -> Result<Vec<String>, Refusal> {
    let (mut flags, mut positional) = (vec![verb.0.get_name().to_owned()], vec!["--".to_owned()]);
    for field in verb.all_fields() {
        match (given.remove(field.name()), field.0.get_long()) {
            (None, _) if field.is_required() => {
                return Err(malformed(format!("`{}` needs `{}`", verb.name(), field.name())));
            }
            (None, _) => {}
            (Some(text), None) => positional.push(text),
            (Some(text), Some(flag)) if field.takes() == Takes::Switch => match text.parse() {
                Ok(is_on) => flags.extend(bool::then(is_on, || format!("--{flag}"))),
                Err(_) => {
                    return Err(malformed(format!("`{}` must be true or false", field.name())));
                }
            },
            (Some(text), Some(flag)) => flags.push(format!("--{flag}={text}")),
        }
    }
    Ok([flags, positional].concat())
}

/// The parser's complaint, in the terms of JSON.
fn explain(verb: Entry, error: &clap::Error) -> Refusal {
    let blamed = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    let Some(field) = verb.all_fields().find(|field| Some(field.0.to_string()) == blamed) else {
        return malformed(error.kind());
    };
    let cause = match (field.takes(), error.source()) {
        (Takes::Choice(choices), _) => format!("it must be {}", choices.join(" or ")),
        (_, Some(cause)) => cause.to_string(),
        (_, None) => error.kind().to_string(),
    };
    malformed(format!("`{}`: {cause}", field.name()))
}

impl Args for Order {
    fn augment_args(command: clap::Command) -> clap::Command {
        Parsed::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Parsed::augment_args_for_update(command)
    }
}

impl FromArgMatches for Order {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let Parsed { verb, by, note } = Parsed::from_arg_matches(matches)?;
        let (name, own) = matches.subcommand().expect("a verb was parsed");
        let entry = Entry::find(name).expect("it is in the table");
        let is_given =
            |field: &Field| own.value_source(field.name()) == Some(ValueSource::CommandLine);
        let as_given = |field: Field| {
            let values = own.get_raw(field.name()).into_iter().flatten();
            (
                field.name(),
                values.map(|value| value.to_string_lossy()).collect::<Vec<_>>().join(","),
            )
        };
        let fields = entry.fields().filter(is_given).map(as_given).collect();
        Ok(Self { verb, name: entry.name(), by, note, fields })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|order| *self = order)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        for (name, text) in &self.fields {
            match *name {
                "alarm" => write!(f, " #{text}")?,
                "duration" => write!(f, " for {text}")?,
                "fault" => write!(f, " as {text}")?,
                "tag" | "file" | "change" => write!(f, " {text}")?,
                "preview" => {}
                _ => write!(f, " {name}={text}")?,
            }
        }
        self.by.iter().try_for_each(|by| write!(f, ", by {by}"))?;
        self.note.iter().try_for_each(|note| write!(f, " ({note})"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(json: Value) -> Result<Order, String> {
        Order::read(json.as_object().unwrap()).map_err(|refusal| refusal.to_string())
    }

    #[test]
    fn every_field_of_every_verb_survives_the_wire() {
        for verb in Entry::all() {
            let mut json = json!({ "command": verb.name(), "by": "-b", "note": "--help" });
            for field in verb.fields() {
                json[field.name()] = match (field.takes(), field.name()) {
                    (Takes::Switch, _) => "true".into(),
                    (Takes::Choice(choices), _) => choices[1].clone().into(),
                    (Takes::Number, _) => "3".into(),
                    (Takes::Time, _) => "2027-01-04T06:00".into(),
                    (Takes::Zone, _) => "-05:00".into(),
                    (_, "duration") => "2h".into(),
                    (_, "without") => "2026-03-01..2026-03-09,2026-04-01..2026-04-02".into(),
                    _ => "--a name".into(),
                };
            }
            assert_eq!(Value::from(read(json.clone()).unwrap().to_json()), json);
        }
    }

    #[test]
    fn values_may_be_typed_or_text_and_blanks_are_left_out() {
        let typed = json!({ "command": "Rule", "tag": "t", "min": -5.5, "input": false, "max": null, "preview": false });
        let text =
            json!({ "command": "rule", "tag": "t", "min": "-5.5", "input": "false", "max": "" });
        for json in [typed, text] {
            assert_eq!(read(json).unwrap().to_string(), "rule t input=false min=-5.5");
        }
        let order = read(json!({ "command": "judge while", "tag": "state", "is": ["A", 3] }));
        assert_eq!(order.unwrap().to_string(), "judge_while state is=A,3");
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (json, cause) in [
            (json!({ "command": "relearn", "tag": "x" }), "`relearn` has no field `tag`"),
            (json!({ "command": "undo" }), "`undo` needs `alarm`"),
            (json!({ "command": "note", "alarm": 1 }), "`note` needs `note`"),
            (json!({ "command": "shelve", "duration": "soon" }), "`duration`: "),
            (json!({ "command": "rule", "tag": "t", "max": "NaN" }), "`max`: it must be a number"),
            (
                json!({ "command": "rule", "tag": "t", "direction": 1 }),
                "must be up or down or both",
            ),
            (json!({ "command": "rule", "tag": {} }), "`tag` must be text"),
            (
                json!({ "command": "forget", "note": "x".repeat(1_001) }),
                "`note`: it must be at most",
            ),
        ] {
            let refusal = read(json).unwrap_err();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
