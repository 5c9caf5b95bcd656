//! Past alarms that are like a given one, for what was found then.

use std::cmp::Reverse;

use crate::state::{AlarmRecord, Error, Reader, Selection};

/// The latest of the asset's own alarms that are looked at, and of other assets' judged ones.
const LOOKED_AT: u32 = 500;
const MOST_SIMILAR: usize = 6;

/// Alarms in which the same tag was off in the same way: the asset's own, and those of others that
/// somebody has judged. The judged come first, then the asset's own, and then the latest.
pub fn similar(store: &Reader, alarm: &AlarmRecord) -> Result<Vec<AlarmRecord>, Error> {
    let latest = Selection { limit: Some(LOOKED_AT), ..Selection::default() };
    let mut found =
        store.alarms(&Selection { asset: Some(alarm.asset.to_string()), ..latest.clone() })?;
    let judged =
        store.list_alarms(&latest, |asset, marks| marks.is_judged() && asset != &*alarm.asset)?;
    found.extend(store.read_alarms(&judged)?);

    let is_itself = |other: &AlarmRecord| other.asset == alarm.asset && other.is_of(&alarm.alarm());
    found.retain(|other| symptom(other) == symptom(alarm) && !is_itself(other));
    found.sort_by_key(|other| {
        Reverse((other.judgement().is_some(), other.asset == alarm.asset, other.raised))
    });
    found.truncate(MOST_SIMILAR);
    Ok(found)
}

/// An alarm's cause, whether it is its sensor's, and whether it was above what was expected.
fn symptom(alarm: &AlarmRecord) -> impl PartialEq {
    let part = alarm.explanation.tags.iter().find(|part| Some(&part.tag) == alarm.cause.as_ref());
    let is_above = part.and_then(|part| {
        let (value, [low, high]) = part.value.zip(part.expected)?;
        Some(value > low.midpoint(high))
    });
    (&alarm.cause, alarm.kind == crate::engine::AlarmKind::Sensor, is_above)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::tests::{confirmed, record, store_of};

    #[test]
    fn finds_the_same_symptom_here_and_where_it_was_judged_elsewhere() {
        let mut too_low = record("pump-1", 300);
        too_low.explanation.tags[0].value = Some(-9.0);
        let other_tag = AlarmRecord { cause: Some("flow".into()), ..record("pump-1", 400) };
        let alarm = record("pump-1", 900);
        let (_folder, store) = store_of([
            record("pump-1", 100),
            confirmed(record("pump-2", 200), "worn bearing"),
            record("pump-3", 250),
            too_low,
            other_tag,
            alarm.clone(),
        ]);
        let ids: Vec<_> = similar(&store, &alarm).unwrap().iter().map(|alarm| alarm.id).collect();
        assert_eq!(ids, [200, 100]);
    }
}
