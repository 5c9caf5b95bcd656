//! What a column is for, by its name and by what it holds.

use std::collections::HashSet;

use wildmatch::WildMatch;

use super::survey::{Profile, Survey};
use super::times::TimeReader;
use super::{FileOptions, Problem, refuse};
use crate::ingest::text::words::Words;

/// Names of the column of values in a long table.
#[rustfmt::skip]
const VALUE: &[&str] = &[
    "value", "val", "v", "tagvalue", "varvalue", "floatvalue", "numericvalue", "reading", "wert",
    "valeur", "valor", "state",
];
/// Names of the column of tags in a long table, the likeliest first.
#[rustfmt::skip]
const TAG: &[&str] = &[
    "tag", "tagname", "tagpath", "tagid", "tagindex", "field", "metric", "metricname", "variable",
    "variablename", "varname", "signal", "signalname", "parameter", "pointname", "entityid",
];
/// The same, for names that a wide table may have too.
#[rustfmt::skip]
const PERHAPS_TAG: &[&str] = &[
    "point", "attribute", "item", "itemid", "nodeid", "key", "channel", "measurement", "sensor",
    "sensorname", "sensorid", "name", "topic",
];
/// Names of the column of quality in a long table.
pub(super) const QUALITY: &[&str] =
    &["quality", "opcquality", "qualitycode", "q", "status", "statuscode"];

/// How sure it is that a column holds labels: 0 is surest.
pub(super) fn label_rank(column: &Profile) -> Option<u8> {
    let name = Words::of(&column.name);
    // A labelling machine has a "label speed", and a robot a "y" and a "target".
    let two_state = column.beyond_one == 0 && column.fractions == 0;
    if name.ends_in(&["label", "labels", "anomaly", "anomalies", "anomalous", "outlier"])
        || name.is(&["groundtruth", "class", "normalattack"])
        || name.has(&["label", "anomaly", "outlier"]) && two_state
    {
        Some(0)
    } else if name.is(&["target", "y", "fault", "isfault", "faulty", "failure", "attack"]) {
        two_state.then_some(1)
    } else {
        name.is(&["changepoint", "changepoints", "ischangepoint"]).then_some(2)
    }
}

/// Whether a column says which asset a row belongs to.
pub(super) fn names_assets(column: &Profile) -> bool {
    const ASSETS: &[&str] = &["asset", "machine", "device", "equipment", "station", "maschine"];
    let name = Words::of(&column.name);
    let named = |ending: &str| ASSETS.iter().any(|asset| name.is(&[&format!("{asset}{ending}")]));
    ["", "id", "name", "no", "number"].into_iter().any(named)
        && column.fractions == 0
        && column.words + column.numbers > 0
}

/// Whether a column numbers the rows, or holds an id.
pub(super) fn is_identifier(column: &Profile, position: usize, has_header: bool) -> bool {
    let name = Words::of(&column.name);
    let counts_rows = name.is(&["index", "idx", "row", "record", "no", "nr", "unnamed0", "udi"])
        || column.name == "#"
        || has_header && !column.named && position == 0;
    (counts_rows || name.is_identifier()) && column.fractions == 0
}

pub(super) fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern.trim()).matches(name))
}

/// The columns that have no use yet.
pub(super) struct Free<'a> {
    columns: &'a [Profile],
    asked: &'a [String],
    pub usable: Vec<bool>,
    pub ignored: Vec<bool>,
}

impl<'a> Free<'a> {
    pub fn new(columns: &'a [Profile], options: &'a FileOptions) -> Self {
        let ignored: Vec<bool> =
            columns.iter().map(|c| matches_any(&options.ignore, &c.name)).collect();
        let usable = ignored.iter().map(|ignored| !ignored).collect();
        Self { columns, asked: &options.columns, usable, ignored }
    }

    pub fn take_named(&mut self, name: &str) -> Result<usize, Problem> {
        let at = position(self.columns, name)?;
        self.usable[at] = false;
        Ok(at)
    }

    pub fn take_flag(&mut self, name: &Option<String>) -> Result<Option<usize>, Problem> {
        name.as_ref().map(|name| self.take_named(name)).transpose()
    }

    /// Takes the first column that is `wanted`, unless the user asked for it by name as a tag.
    pub fn take_guess(&mut self, wanted: impl Fn(&Profile) -> bool) -> Option<usize> {
        let open = |&at: &usize| self.usable[at] && !self.asked.contains(&self.columns[at].name);
        let at = (0..self.columns.len()).filter(open).find(|&at| wanted(&self.columns[at]))?;
        self.usable[at] = false;
        Some(at)
    }

    /// A column of a few names that tells apart the rows that agree in the `key` columns.
    pub fn splitting(&self, survey: &Survey, key: &[usize]) -> Option<usize> {
        let distinct = |places: &[usize]| {
            let rows = survey.sample.iter();
            rows.map(|row| places.iter().map(|&at| row.get(at)).collect::<Vec<_>>())
                .collect::<HashSet<_>>()
                .len()
        };
        let (rows, keys) = (survey.sample.len(), distinct(key));
        let names = (0..self.columns.len()).filter(|&at| {
            let column = &self.columns[at];
            self.usable[at]
                && (column.words > column.numbers
                    || column.numbers > 0 && Words::of(&column.name).ends_in(&["id"]))
        });
        // In a quarter of the rows at least, and leaving hardly any that still agree.
        names.take_while(|_| 4 * keys <= 3 * rows).find(|&at| {
            4 * distinct(&[at]) <= 3 * rows && 10 * distinct(&[key, &[at]].concat()) >= 9 * rows
        })
    }

    /// The columns of tags and of values, if the table is long.
    pub fn take_long(
        &mut self,
        survey: &Survey,
        time: Option<&TimeReader>,
        tag: Option<usize>,
        value: Option<usize>,
    ) -> Result<Option<(usize, usize)>, Problem> {
        let columns = self.columns;
        let open: Vec<usize> =
            (0..columns.len()).filter(|&at| self.usable[at] && columns[at].filled() > 0).collect();
        let named = |names, fits: &dyn Fn(&Profile) -> bool| {
            let ranked = open.iter().filter(|&&at| fits(&columns[at]));
            ranked
                .filter_map(|&at| Some((Words::of(&columns[at].name).rank(names)?, at)))
                .min()
                .map(|(_, at)| at)
        };
        let is_measurement = |&at: &usize| {
            let column = &columns[at];
            column.is_numeric()
                && !is_identifier(column, at, survey.has_header)
                && !Words::of(&column.name).is(QUALITY)
        };
        let numeric: Vec<usize> = open.iter().copied().filter(is_measurement).collect();
        let asked = tag.is_some() || value.is_some();
        let is_names = |column: &Profile| column.fractions == 0;
        let named_value =
            value.or_else(|| named(VALUE, &|column| column.numbers + column.states > 0));
        let tag = tag.or_else(|| named(TAG, &is_names)).or_else(|| {
            let others = |tag: usize| numeric.iter().filter(move |&&at| at != tag);
            let perhaps = named(PERHAPS_TAG, &is_names).filter(|_| named_value.is_some());
            let shown =
                || self.splitting(survey, &time?.columns).filter(|&at| !columns[at].is_numeric());
            perhaps.or_else(shown).filter(|&tag| asked || others(tag).count() <= 1)
        });
        let value = named_value.or_else(|| {
            let mut others = numeric.iter().copied().filter(|&at| Some(at) != tag);
            others.next().filter(|_| others.next().is_none())
        });
        match (tag, value, time) {
            (Some(tag), Some(value), Some(_)) => {
                (self.usable[tag], self.usable[value]) = (false, false);
                Ok(Some((tag, value)))
            }
            _ if asked => refuse!("a long table needs times, --tag-column and --value-column"),
            _ => {
                // In a long table these flags name tags; here they must name columns.
                for pattern in self.asked {
                    if !columns.iter().any(|c| matches_any(std::slice::from_ref(pattern), &c.name))
                    {
                        position(columns, pattern)?;
                    }
                }
                Ok(None)
            }
        }
    }
}

fn position(columns: &[Profile], name: &str) -> Result<usize, Problem> {
    let names: Vec<&str> = columns.iter().map(|column| &*column.name).collect();
    let exact = names.iter().position(|known| *known == name.trim());
    match exact.or_else(|| {
        names.iter().position(|known| known.to_lowercase() == name.trim().to_lowercase())
    }) {
        Some(at) => Ok(at),
        None => refuse!("it has no column {name:?}; its columns are {}", names.join(", ")),
    }
}
