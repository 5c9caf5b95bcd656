//! An asset as bytes: a version, a checksum, and three layers.
//!
//! | Layer | Holds | Encoding | In a later release |
//! |---|---|---|---|
//! | Facts | tags by name, readings, alarms, judgements, patterns | MessagePack, named fields | always read |
//! | Statistics | each channel's history | postcard | kept if its revision is current |
//! | Cache | models, limits, running means | postcard | kept if both revisions are |
//!
//! What is not kept is rebuilt from the facts. So a change to the engine raises a revision, and
//! needs no migration as long as the facts' fields keep their names and new ones have defaults.

mod v1;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::alarms::Book;
use super::asset::{Asset, Cache, Outbox};
use super::input::clock::Clock;
use super::input::silence::Silence;
use super::input::tags::{Tag, TagTable};
use super::input::window::Window;
use super::learner::Statistics;
use super::learner::sample::Sample;
use super::wear::WearLog;

const VERSION: u8 = 2;
/// Raise this when a channel changes its meaning or place, or `Statistics` its layout.
const STATISTICS_REVISION: u32 = 2;
/// Raise this when anything in `Cache` changes.
const CACHE_REVISION: u32 = 3;
const HEADER: usize = 5;

/// Saved bytes that cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    /// They were written by a newer release.
    #[error("the saved state is in format {0}, from a newer release")]
    Newer(u8),
    /// They are not what was written.
    #[error("the saved state is damaged")]
    Damaged,
}

/// What an asset has seen and been told.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Facts {
    clock: Clock,
    silence: Silence,
    tags: Vec<Tag>,
    window: Window,
    sample: Sample,
    warm: bool,
    book: Book,
    wear: WearLog,
}

/// The same, for writing.
#[derive(Serialize)]
struct BorrowedFacts<'a> {
    clock: &'a Clock,
    silence: &'a Silence,
    tags: &'a [Tag],
    window: &'a Window,
    sample: &'a Sample,
    warm: bool,
    book: &'a Book,
    wear: &'a WearLog,
}

/// An asset as it was read.
#[derive(Default)]
struct Layers {
    facts: Facts,
    statistics: Option<Statistics>,
    /// With the digest of the settings that it was made under.
    cache: Option<(u32, Cache)>,
    /// Normal readings to rebuild from, if the window may hold a fault that nothing else rules out.
    healthy: Option<Window>,
}

/// Puts the version and a checksum before what `write` appends.
fn seal(size: usize, write: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size);
    bytes.resize(HEADER, VERSION);
    let mut bytes = write(bytes);
    let checksum = crc32fast::hash(&bytes[HEADER..]);
    bytes[1..HEADER].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// The version and the body.
fn unseal(bytes: &[u8]) -> Result<(u8, &[u8]), RestoreError> {
    match bytes.split_first_chunk::<HEADER>() {
        Some((&[version, ..], _)) if version > VERSION => Err(RestoreError::Newer(version)),
        Some((&[version, ref checksum @ ..], body))
            if version > 0 && *checksum == crc32fast::hash(body).to_le_bytes() =>
        {
            Ok((version, body))
        }
        _ => Err(RestoreError::Damaged),
    }
}

fn write_named(mut bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    rmp_serde::encode::write_named(&mut bytes, value).expect("saved types have no fallible parts");
    bytes
}

/// Reads one value with named fields, and leaves the rest in `bytes`.
fn read_named<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, RestoreError> {
    rmp_serde::from_read(bytes).map_err(|_| RestoreError::Damaged)
}

/// Reads one layer, if it is of this revision, and leaves the rest in `bytes`.
fn read_layer<T: DeserializeOwned>(bytes: &mut &[u8], revision: u32) -> Option<T> {
    let (written, rest) = postcard::take_from_bytes::<u32>(bytes).ok()?;
    let (layer, rest) = (written == revision).then(|| postcard::take_from_bytes(rest).ok())??;
    *bytes = rest;
    Some(layer)
}

pub fn save(asset: &Asset) -> Vec<u8> {
    let Asset { clock, silence, window, sample, book, .. } = asset;
    let facts = BorrowedFacts {
        clock,
        silence,
        tags: &asset.tags.all,
        window,
        sample,
        warm: asset.warm,
        book,
        wear: &asset.wear,
    };
    let layers = (
        STATISTICS_REVISION,
        &asset.statistics,
        CACHE_REVISION,
        asset.settings.digest(),
        &asset.cache,
    );
    let write = |bytes| postcard::to_extend(&layers, write_named(bytes, &facts));
    seal(1 << 16, |bytes| write(bytes).expect("saved types have no fallible parts"))
}

pub fn save_alarms(asset: &Asset) -> Vec<u8> {
    seal(1 << 10, |bytes| write_named(bytes, &asset.book))
}

fn read(bytes: &[u8]) -> Result<Layers, RestoreError> {
    let (version, mut body) = unseal(bytes)?;
    if version == 1 {
        return v1::read(body);
    }
    let facts = read_named(&mut body)?;
    let statistics = read_layer(&mut body, STATISTICS_REVISION);
    let cache = statistics.as_ref().and_then(|_| read_layer(&mut body, CACHE_REVISION));
    Ok(Layers { facts, statistics, cache, healthy: None })
}

/// Fills a new asset from its saved learning and its saved alarms, which may be the newer.
pub fn restore(
    asset: &mut Asset,
    saved: Option<&[u8]>,
    alarms: Option<&[u8]>,
    out: &mut Outbox,
) -> Result<(), RestoreError> {
    let Layers { mut facts, statistics, cache, healthy } =
        saved.map(read).transpose()?.unwrap_or_default();
    let learned = facts.book.revision;
    match alarms.map(unseal).transpose()? {
        Some((1, body)) => v1::read_alarms(body, &mut facts)?,
        Some((_, mut body)) => {
            let book: Book = read_named(&mut body)?;
            if book.revision > learned {
                facts.book = book;
            }
        }
        None => {}
    }

    asset.tags = TagTable::new(facts.tags, &asset.settings);
    asset.clock = facts.clock;
    asset.silence = facts.silence;
    asset.window = facts.window;
    asset.sample = facts.sample;
    asset.warm = facts.warm;
    asset.book = facts.book;
    asset.wear = facts.wear;
    asset.book.link(&asset.tags);
    asset.statistics = statistics.unwrap_or_else(|| {
        Statistics::beginning_at(asset.clock.age.seconds - asset.window.seconds())
    });
    match cache {
        Some((digested, cache)) => {
            asset.cache = cache;
            if digested != asset.settings.digest() && asset.cache.monitor.is_some() {
                asset.train(true, out);
                asset.check_settings(out);
            } else {
                asset.resume_training(out);
            }
        }
        None => asset.rebuild(healthy),
    }
    if asset.book.revision > learned {
        asset.catch_up();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Engine, Limits, Reading, Tags, Time};

    #[test]
    fn an_asset_whose_cache_is_outdated_is_rebuilt_from_its_facts() {
        let tags: Tags = ["a".into(), "b".into()].into();
        let send = |engine: &mut Engine, second: i64, fault: f64| {
            let values = [(second as f64).sin(), (second as f64 * 1.7).cos() + fault];
            let reading =
                Reading::new("pump", Time::from_micros(second * 1_000_000), &tags, &values);
            engine.handle_reading_inline(&reading).unwrap()
        };
        let mut engine = Engine::new(Limits::default(), |_| Default::default());
        (0..2_000).for_each(|second| _ = send(&mut engine, second, 0.0));
        let saved = engine.save("pump").unwrap();
        let mut layers = unseal(&saved).unwrap().1;
        read_named::<Facts>(&mut layers).unwrap();
        let facts_only = seal(0, |mut bytes| {
            bytes.extend(&saved[HEADER..saved.len() - layers.len()]);
            bytes.push(STATISTICS_REVISION as u8 + 1);
            bytes
        });

        let mut engine = Engine::new(Limits::default(), |_| Default::default());
        engine.restore("pump", Some(&facts_only), None).unwrap();
        for second in 2_000..2_100 {
            let verdict = send(&mut engine, second, 0.0);
            assert!(verdict.score.is_some() && !verdict.alarm, "{second}");
        }
        assert_eq!(send(&mut engine, 2_100, 30.0).cause.as_deref(), Some("b"));
    }
}
