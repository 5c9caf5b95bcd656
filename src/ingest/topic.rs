//! Topic filters, and the patterns that take an asset and a tag from a topic.

/// Whether `topic` matches the MQTT `filter`.
///
/// As on a broker, a leading wildcard does not match a topic that starts with `$`.
pub fn matches(filter: &str, topic: &str) -> bool {
    if topic.starts_with('$') && filter.starts_with(['+', '#']) {
        return false;
    }
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        if !levels.next().is_some_and(|level| wanted == "+" || wanted == level) {
            return false;
        }
    }
    levels.next().is_none()
}

/// Checks that `filter` is an MQTT topic filter. The error continues a sentence about it.
pub fn check_filter(filter: &str) -> Result<(), String> {
    if filter.is_empty() || filter.contains('\0') || filter.len() > usize::from(u16::MAX) {
        return Err("must be a topic filter, such as \"plant/#\"".into());
    }
    let misplaced = filter.rsplit('/').enumerate().any(|(from_end, level)| match level {
        "+" => false,
        "#" => from_end > 0,
        _ => level.contains(['+', '#']),
    });
    if misplaced {
        return Err(format!("must have `+` as a whole level and `#` as the last, not {filter:?}"));
    }
    Ok(())
}

/// For when `filters` bring nothing: a sentence on each that looks like a slip.
pub fn advice(filters: &[String]) -> impl Iterator<Item = String> {
    filters.iter().filter_map(|filter| {
        if filter.contains('*') {
            Some(
                "`*` is no wildcard in MQTT: `+` stands for one level, and `#` for the rest."
                    .into(),
            )
        } else if filter.contains(['+', '#']) {
            None
        } else {
            let stem = filter.trim_end_matches('/');
            Some(format!("`{filter}` is that one topic alone: `{stem}/#` takes all under it."))
        }
    })
}

/// A topic filter with named levels, such as `plant/{asset}/{tag...}`.
#[derive(Debug, Clone)]
pub(super) struct Pattern {
    levels: Vec<Level>,
    /// The position of the one level that stands for several.
    stretch: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
enum Level {
    Literal(String),
    Any,
    Asset,
    Tag,
}

/// The names that a pattern took from a topic; empty where it names none.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Captures {
    pub asset: String,
    pub tag: String,
}

impl Pattern {
    /// Reads a pattern. The error continues a sentence about it.
    pub fn parse(text: &str) -> Result<Self, String> {
        check_filter(text)?;
        let mut pattern = Self { levels: Vec::new(), stretch: None };
        for (position, word) in text.split('/').enumerate() {
            pattern.levels.push(match word {
                "+" | "#" => Level::Any,
                "{asset}" | "{asset...}" => Level::Asset,
                "{tag}" | "{tag...}" => Level::Tag,
                _ if word.contains(['{', '}']) => {
                    return Err(format!(
                        "may have {{asset}}, {{tag}}, {{asset...}} or {{tag...}} as a whole \
                         level, not {word:?}"
                    ));
                }
                _ => Level::Literal(word.into()),
            });
            let stretches = word == "#" || word.ends_with("...}");
            if stretches && pattern.stretch.replace(position).is_some() {
                return Err("may have only one level that stands for several".into());
            }
        }
        Ok(pattern)
    }

    /// Whether it spells out this level.
    pub fn has_literal(&self, level: &str) -> bool {
        self.levels.iter().any(|known| matches!(known, Level::Literal(word) if word == level))
    }

    /// The names in `topic`, if it matches. Levels of one name are joined by `/`.
    pub fn capture(&self, topic: &str) -> Option<Captures> {
        let mut words = topic.split('/');
        let stretched = (words.clone().count() + 1).checked_sub(self.levels.len())?;
        let mut captures = Captures::default();
        for (position, level) in self.levels.iter().enumerate() {
            let count = if self.stretch == Some(position) { stretched } else { 1 };
            if count == 0 && *level != Level::Any {
                return None;
            }
            for _ in 0..count {
                let word = words.next()?;
                let name = match level {
                    Level::Literal(wanted) if wanted != word => return None,
                    Level::Literal(_) | Level::Any => continue,
                    Level::Asset => &mut captures.asset,
                    Level::Tag => &mut captures.tag,
                };
                if !name.is_empty() {
                    name.push('/');
                }
                name.push_str(word);
            }
        }
        words.next().is_none().then_some(captures)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_match_as_on_a_broker() {
        for (filter, topic, expected) in [
            ("plant/#", "plant", true),
            ("plant/#", "plant/a/b", true),
            ("plant/+", "plant/a/b", false),
            ("plant/+", "plant", false),
            ("plant/+", "plant/", true),
            ("+/1", "温度/1", true),
            ("#", "$SYS/load", false),
            ("$SYS/#", "$SYS/load", true),
            ("plant", "plants", false),
        ] {
            assert_eq!(matches(filter, topic), expected, "{filter} on {topic}");
        }
    }

    #[test]
    fn misplaced_wildcards_are_refused() {
        for filter in ["", "a/#/b", "a#", "a/b+"] {
            assert!(check_filter(filter).is_err(), "{filter}");
        }
        for pattern in ["{asset...}/{tag...}", "{asset...}/#", "a/{machine}", "a/x{tag}"] {
            assert!(Pattern::parse(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn patterns_name_the_asset_and_the_tag() {
        for (pattern, topic, expected) in [
            ("plant/{asset}/{tag...}", "plant/pump/motor/amps", Some(("pump", "motor/amps"))),
            ("plant/{asset}/{tag...}", "plant/pump", None),
            ("{asset...}/{tag}/value", "a/b/flow/value", Some(("a/b", "flow"))),
            ("{asset}/+/{asset}/#", "hall/x/pump", Some(("hall/pump", ""))),
            ("plant/{asset}", "plant/pump/flow", None),
            ("plant/{asset}", "plant", None),
        ] {
            let got = Pattern::parse(pattern).unwrap().capture(topic);
            let got = got.as_ref().map(|names| (&*names.asset, &*names.tag));
            assert_eq!(got, expected, "{pattern} on {topic}");
        }
    }
}
