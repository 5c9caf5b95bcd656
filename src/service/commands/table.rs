//! The table of verbs as data, for whatever lists them: JSON's reader, forms and the manual.

use std::sync::LazyLock;

use clap::{Arg, ArgAction, Args};

use super::Order;

/// The parser of an order's arguments, with all that it derives filled in.
pub(super) static PARSER: LazyLock<clap::Command> = LazyLock::new(|| {
    let parser = clap::Command::new("command").no_binary_name(true);
    let mut parser = Order::augment_args(parser).disable_help_subcommand(true);
    parser.build();
    parser
});

/// A verb, as its users see it.
#[derive(Clone, Copy)]
pub struct Entry(pub(super) &'static clap::Command);

/// A field of a verb.
#[derive(Clone, Copy)]
pub struct Field(pub(super) &'static Arg);

/// What a field takes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Takes {
    /// `true` or `false`, where false is the same as leaving it out.
    Switch,
    /// One of these words.
    Choice(Vec<String>),
    /// A number.
    Number,
    /// A date and a time of day.
    Time,
    /// A time zone.
    Zone,
    /// The name of one of the asset's tags.
    Tag,
    /// Text. In a list, commas set its items apart.
    Text,
}

impl Entry {
    /// Every verb.
    pub fn all() -> impl Iterator<Item = Self> {
        PARSER.get_subcommands().map(Self)
    }

    /// The verb of this name, in any letter case, and with `-` or a space for `_`.
    pub fn find(name: &str) -> Option<Self> {
        PARSER.find_subcommand(name.to_ascii_lowercase().replace(['_', ' '], "-")).map(Self)
    }

    /// Its name in JSON and in the history.
    pub fn name(self) -> String {
        self.0.get_name().replace('-', "_")
    }

    /// What it does, in a sentence or two.
    pub fn meaning(self) -> String {
        format!("{}.", self.0.get_about().unwrap_or_default())
    }

    /// Its own fields.
    pub fn fields(self) -> impl Iterator<Item = Field> {
        self.all_fields().filter(|field| !field.0.is_global_set())
    }

    /// Those, and the ones that every verb has.
    pub(super) fn all_fields(self) -> impl Iterator<Item = Field> {
        self.0.get_arguments().filter(|arg| arg.get_id() != "help").map(Field)
    }
}

impl Field {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        self.0.get_id().as_str()
    }

    /// What it says, in a sentence or two.
    pub fn meaning(self) -> String {
        format!("{}.", self.0.get_help().unwrap_or_default()).replace('`', "")
    }

    /// Whether its verb is refused without it.
    pub fn is_required(self) -> bool {
        self.0.is_required_set()
    }

    /// What it takes.
    pub fn takes(self) -> Takes {
        let choices = self.0.get_possible_values();
        let hint = self.0.get_value_names().and_then(<[_]>::first).map(|name| name.as_str());
        match hint {
            _ if matches!(self.0.get_action(), ArgAction::SetTrue) => Takes::Switch,
            _ if !choices.is_empty() => {
                Takes::Choice(choices.iter().map(|choice| choice.get_name().to_owned()).collect())
            }
            Some("NUMBER" | "ID") => Takes::Number,
            Some("TIME") => Takes::Time,
            Some("ZONE") => Takes::Zone,
            Some("TAG") => Takes::Tag,
            _ => Takes::Text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(verb: Entry) -> String {
        let list = |is_required: bool| {
            let fields = verb.fields().filter(|field| field.is_required() == is_required);
            fields.map(|field| format!("`{}`", field.name())).collect::<Vec<_>>().join(", ")
        };
        format!("| `{}` | {} | {} | {} |\n", verb.name(), list(true), list(false), verb.meaning())
    }

    #[test]
    fn the_manual_has_this_table() {
        let table: String = Entry::all().map(row).collect();
        let manual = include_str!("../../../docs/commands.md");
        assert!(manual.contains(&format!("|---|\n{table}\n")), "its rows should read:\n{table}");
    }
}
