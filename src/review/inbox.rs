//! The alarms that nobody has reviewed, with those that began together as one entry.

use std::cmp::Reverse;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Search;
use crate::engine::{AlarmKind, Time};
use crate::state::{AlarmRecord, Error, Listed, Marks, Reader, Selection};

/// Alarms of one kind began together if they did so within this many seconds.
const TOGETHER_SECONDS: f64 = 120.0;
/// The alarms of a group that come with its entry.
const MOST_OF_GROUP: usize = 12;
/// A rate of alarms is taken over at least a day. No pause counts for more, since one alarm dated
/// 1970 would make every plant seem quiet.
const DAY: f64 = 86_400.0;

/// Which alarms to list.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Only those that were active at some time from the first to the last of these.
    pub period: [Option<Time>; 2],
    /// Words that the asset's name must contain.
    pub search: String,
    pub category: Option<Category>,
    /// Whether those that are reviewed are listed too.
    pub reviewed: bool,
    /// Only those raised from the first of these times to the last, each by itself: a group, opened.
    pub raised: Option<[Time; 2]>,
}

/// A kind of alarm, or the alarms of any kind that were taken as normal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Process,
    Sensor,
    Drift,
    Pattern,
}

impl Category {
    fn holds(self, marks: Marks) -> bool {
        match self {
            Self::Process => marks.kind() == AlarmKind::Process,
            Self::Sensor => marks.kind() == AlarmKind::Sensor,
            Self::Drift => marks.kind() == AlarmKind::Drift,
            Self::Pattern => marks.is_admitted(),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Inbox {
    /// How many alarms pass the filter, and how many of them have been at high priority.
    pub alarms: usize,
    pub high: usize,
    /// How many entries they make.
    pub matching: usize,
    /// Those that were asked for: high priority first, and then the latest.
    pub entries: Vec<Entry>,
}

/// One alarm, or several that began together on different assets.
#[derive(Debug, Serialize)]
pub struct Entry {
    /// When the first and the last of them were raised.
    pub first: Time,
    pub last: Time,
    /// How many they are.
    pub size: usize,
    /// The first few of them, high priority first.
    pub alarms: Vec<AlarmRecord>,
}

impl Inbox {
    /// Reads up to `limit` entries from `offset` on.
    pub fn read(
        store: &Reader,
        filter: &Filter,
        offset: usize,
        limit: usize,
    ) -> Result<Self, Error> {
        let (search, [from, to]) = (Search::new(&filter.search), filter.period);
        let wanted = |asset: &str, marks: Marks| {
            (filter.reviewed || !marks.is_reviewed())
                && filter.category.is_none_or(|category| category.holds(marks))
                && search.finds(asset)
        };
        let mut listed =
            store.list_alarms(&Selection { from, to, ..Selection::default() }, wanted)?;
        listed.retain(|alarm| {
            filter.raised.is_none_or(|[first, last]| (first..=last).contains(&alarm.raised))
        });
        listed.reverse();
        listed.sort_by_key(|alarm| alarm.marks.kind());
        let kinds = listed.chunk_by(|a, b| a.marks.kind() == b.marks.kind());
        let mut groups: Vec<&[Listed]> = match filter.raised {
            Some(_) => listed.chunks(1).collect(),
            None => kinds.flat_map(grouped).collect(),
        };
        let is_high = |alarm: &Listed| alarm.marks.is_high();
        groups.sort_by_cached_key(|group| Reverse((group.iter().any(is_high), group[0].raised)));

        let asked = groups.iter().skip(offset).take(limit);
        Ok(Self {
            alarms: listed.len(),
            high: listed.iter().filter(|alarm| is_high(alarm)).count(),
            matching: groups.len(),
            entries: asked.map(|group| Entry::read(store, group)).collect::<Result<_, _>>()?,
        })
    }
}

impl Entry {
    fn read(store: &Reader, group: &[Listed]) -> Result<Self, Error> {
        let mut shown = group.to_vec();
        shown.sort_by_key(|alarm| !alarm.marks.is_high());
        shown.truncate(MOST_OF_GROUP);
        let (first, last) = (group[0].raised, group[group.len() - 1].raised);
        Ok(Self { first, last, size: group.len(), alarms: store.read_alarms(&shown)? })
    }
}

/// Cuts alarms of one kind, in the order of their raising, into groups and single ones.
fn grouped(mut alarms: &[Listed]) -> Vec<&[Listed]> {
    // In a large plant some alarms always fall together. Their count follows Poisson's law, and a
    // group must have more assets than that gives by chance.
    let pauses = alarms.windows(2).map(|pair| pair[1].raised.seconds_since(pair[0].raised));
    let span = pauses.map(|pause| pause.min(DAY)).sum::<f64>().max(DAY);
    let by_chance = alarms.len() as f64 * TOGETHER_SECONDS / span;
    let fewest = 2 + (by_chance + 4.0 * by_chance.sqrt()) as usize;

    let (mut groups, mut near) = (Vec::new(), 0);
    while let Some(first) = alarms.first() {
        let is_near =
            |alarm: &&Listed| alarm.raised.seconds_since(first.raised) <= TOGETHER_SECONDS;
        near += alarms[near..].iter().take_while(is_near).count();
        let assets =
            || alarms[..near].iter().map(|alarm| alarm.asset).collect::<HashSet<_>>().len();
        let mut size = 1;
        if near >= fewest && assets() >= 2 {
            // It takes in those that go on following as closely.
            let follows = |pair: &&[Listed]| {
                pair[1].raised.seconds_since(pair[0].raised) <= TOGETHER_SECONDS / fewest as f64
            };
            near += alarms[near - 1..].windows(2).take_while(follows).count();
            size = near;
        }
        groups.push(&alarms[..size]);
        alarms = &alarms[size..];
        near -= size;
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Origin, Priority};
    use crate::review::tests::{record, store_of};

    fn names(store: &Reader, filter: &Filter) -> Vec<String> {
        let name = |entry: &Entry| {
            entry.alarms.iter().map(|alarm| &*alarm.asset).collect::<Vec<_>>().join("+")
        };
        Inbox::read(store, filter, 0, 50).unwrap().entries.iter().map(name).collect()
    }

    #[test]
    fn lists_what_is_unreviewed_by_priority_and_groups_what_began_together() {
        let (_folder, store) = store_of([
            AlarmRecord { priority: Priority::High, ..record("Press", 1_000) },
            record("pump-1", 5_000),
            record("pump-2", 5_100),
            AlarmRecord { kind: AlarmKind::Sensor, ..record("oven", 5_050) },
            AlarmRecord { acknowledged: true, ..record("seen", 7_000) },
            AlarmRecord {
                acknowledged: true,
                admitted: Some(Origin::Youth),
                ..record("new", 8_000)
            },
            record("fan", 9_000),
            record("fan", 9_060),
        ]);
        let all = Filter::default;
        assert_eq!(names(&store, &all()), ["Press", "fan", "fan", "new", "oven", "pump-1+pump-2"]);
        let second = |second: i64| Some(Time::from_micros(second * 1_000_000));
        for (filter, expected) in [
            (Filter { search: "PRE ss".into(), ..all() }, &["Press"][..]),
            (Filter { category: Some(Category::Sensor), ..all() }, &["oven"]),
            (Filter { category: Some(Category::Pattern), ..all() }, &["new"]),
            (
                Filter { period: [second(6_000), second(8_500)], reviewed: true, ..all() },
                &["new", "seen"],
            ),
            (
                Filter {
                    raised: second(5_000).zip(second(5_100)).map(Into::into),
                    category: Some(Category::Process),
                    ..all()
                },
                &["pump-2", "pump-1"],
            ),
        ] {
            assert_eq!(names(&store, &filter), expected, "{filter:?}");
        }
    }

    #[test]
    fn in_a_large_plant_only_more_than_chance_is_a_group() {
        let steady = (0..2_000).map(|n| record(&format!("a{n}"), 50 * n));
        let storm = (0..40).map(|n| record(&format!("b{n}"), 50_001 + n));
        let (_folder, store) =
            store_of(steady.chain(storm).chain([record("wrong clock", 2_000_000_000)]));
        let inbox = Inbox::read(&store, &Filter::default(), 0, usize::MAX).unwrap();
        let groups: Vec<_> = inbox.entries.iter().filter(|entry| entry.size > 1).collect();
        assert!(matches!(groups[..], [Entry { size: 40..46, .. }]), "{}", groups.len());
        assert_eq!(inbox.entries.iter().map(|entry| entry.size).sum::<usize>(), 2_041);
    }
}
