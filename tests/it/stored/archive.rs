//! The archive on a virtual clock.

use std::ops::Range as Seconds;
use std::time::Duration;

use bytesize::ByteSize;
use isowatch::archive::{Archive, Batch, Frame, Range, Reader};
use isowatch::config;
use isowatch::engine::{Alarm, AlarmKind, Expectation, Priority, Reading, Tags, Time, Verdict};
use isowatch::state::{AlarmRecord, Store};
use rand::prelude::*;
use tempfile::TempDir;

use super::size_of_files;

const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;

/// A midnight, and so many seconds.
fn at(second: i64) -> Time {
    Time::from_micros((20_000 * DAY + second) * 1_000_000)
}

fn flow(second: i64) -> f64 {
    (second * 7_919 % 1_000) as f64 / 10.0
}

struct Rig {
    archive: Archive,
    store: Store,
    folder: TempDir,
}

impl Rig {
    fn new(settings: config::Archive) -> Self {
        let folder = TempDir::new().unwrap();
        let store = Store::open(&folder).unwrap();
        Self { archive: Archive::open(&store, &settings).unwrap(), store, folder }
    }

    /// Archives the pump's [`flow`] under each of `tags`, at the second `now`.
    fn feed(&mut self, tags: &[&str], seconds: impl IntoIterator<Item = i64>, now: i64) {
        self.write(tags, seconds, now);
        self.wait_until(now);
    }

    /// The same, with the chores left undone.
    fn write(&mut self, tags: &[&str], seconds: impl IntoIterator<Item = i64>, now: i64) {
        let tags: Tags = tags.iter().map(|&tag| tag.into()).collect();
        let expected = vec![Expectation { value: 50.0, margin: 64.0 }; tags.len()];
        let mut batch = Batch::default();
        for second in seconds {
            let values = vec![flow(second); tags.len()];
            let verdict = Verdict { score: Some(0.5), ..Verdict::default() };
            batch.push(&Reading::new("pump", at(second), &tags, &values), &verdict, &expected);
        }
        self.archive.write(&batch, at(now)).unwrap();
    }

    fn wait_until(&mut self, now: i64) {
        while self.archive.tidy(at(now)).unwrap() {}
    }

    fn read(&self, seconds: Seconds<i64>, points: usize) -> Frame {
        let (from, to) = (Some(at(seconds.start)), Some(at(seconds.end - 1)));
        let range = Range { asset: "pump".into(), from, to, tags: Vec::new() };
        Reader::open(self.folder.path()).unwrap().frame(&range, points).unwrap()
    }

    fn has_every_reading(&self, seconds: Seconds<i64>) -> bool {
        let frame = self.read(seconds.clone(), usize::MAX >> 1);
        frame.times.iter().copied().eq(seconds.clone().map(at))
            && frame.series[0].values.iter().copied().eq(seconds.map(flow))
    }
}

#[test]
fn late_and_repeated_readings_go_in_their_place() {
    let mut rig = Rig::new(Default::default());
    rig.feed(&["flow"], (0..3_000).chain(4_000..7_000), 7_000);
    rig.feed(&["flow"], 2_900..3_500, 7_030);
    assert!(rig.has_every_reading(0..3_500));
    rig.wait_until(DAY);
    rig.feed(&["flow"], (3_500..4_100).rev(), DAY);
    assert!(rig.has_every_reading(0..7_000));
    assert_eq!(rig.read(10..11, 9).series[0].expected, [48.0]);
}

#[test]
fn batches_that_come_between_any_two_chores_are_kept() {
    let (mut rig, mut rng, mut fed) = (Rig::new(Default::default()), StdRng::seed_from_u64(4), 0);
    for _ in 0..150 {
        let more = rng.random_range(200..1_000);
        rig.write(&["flow"], fed..fed + more, 0);
        fed += more;
        for _ in 0..rng.random_range(0..3) {
            rig.archive.tidy(at(0)).unwrap();
        }
    }
    assert!(rig.has_every_reading(0..fed));
}

#[test]
fn tags_that_come_and_go_keep_their_own_values() {
    let mut rig = Rig::new(Default::default());
    rig.feed(&["flow"], 0..2, 0);
    rig.feed(&["head", "flow"], 2..3, 0);
    rig.feed(&["head"], 3..4, 0);
    for now in [0, DAY] {
        rig.wait_until(now);
        let shown =
            |series: &isowatch::archive::Series| format!("{} {:?}", series.tag, series.values);
        let series: Vec<_> = rig.read(0..4, 9).series.iter().map(shown).collect();
        assert_eq!(series, ["flow [0.0, 91.9, 83.8, NaN]", "head [NaN, NaN, 83.8, 75.7]"]);
    }
}

#[test]
fn old_readings_become_summaries_but_not_around_an_alarm() {
    let mut rig = Rig::new(Default::default());
    let alarm = Alarm {
        id: 1,
        kind: AlarmKind::Process,
        priority: Priority::Low,
        cause: None,
        since: at(2 * HOUR),
        acknowledged: false,
        resembles: None,
        explanation: Default::default(),
    };
    let record = AlarmRecord {
        cleared: Some(at(2 * HOUR + 100)),
        ..AlarmRecord::new("pump".into(), &alarm)
    };
    rig.store.write(&[record.change()]).unwrap();
    rig.feed(&["flow"], 0..4 * HOUR, 4 * HOUR);
    rig.wait_until(7 * DAY);
    assert!(rig.has_every_reading(0..4 * HOUR));

    for (now, step) in [(8 * DAY, 300), (100 * DAY, HOUR), (3_000 * DAY, HOUR)] {
        rig.wait_until(now);
        assert!(rig.has_every_reading(2 * HOUR - 600..2 * HOUR + 700));
        let hour = rig.read(0..HOUR, 1_000);
        assert_eq!(hour.readings, vec![step as u32; (HOUR / step) as usize]);
        let (flows, first) = ((0..step).map(flow), &hour.series[0]);
        assert_eq!(first.low[0], flows.clone().fold(f64::MAX, f64::min));
        assert_eq!(first.high[0], flows.clone().fold(f64::MIN, f64::max));
        assert!((first.values[0] - flows.sum::<f64>() / step as f64).abs() < 0.05);
        assert!((first.expected[0] - 50.0).abs() <= 8.0 && hour.scores[0] == 0.5);
        assert_eq!(rig.read(0..4 * HOUR, 7).readings.iter().sum::<u32>(), 4 * HOUR as u32);
    }
}

#[test]
fn a_range_of_many_readings_is_summarised_without_losing_its_extremes() {
    let mut rig = Rig::new(Default::default());
    (0..5).for_each(|part| rig.feed(&["flow"], part * 3_000..(part + 1) * 3_000, 0));
    let frame = rig.read(100..14_100, 7);
    assert_eq!(frame.readings, [2_000; 7]);
    assert_eq!((&frame.series[0].low, &frame.series[0].high), (&vec![0.0; 7], &vec![99.9; 7]));
}

#[test]
fn a_flipped_bit_gives_no_wrong_value_and_does_not_stop_the_writing() {
    let mut rig = Rig::new(Default::default());
    (0..4).for_each(|part| rig.feed(&["flow"], part * 2_100..(part + 1) * 2_100, 0));
    rig.feed(&["flow"], 8_400..8_500, 0);
    let Rig { archive, store, folder } = rig;
    drop(archive);
    let (path, mut rng) = (folder.path().join("archive.sqlite"), StdRng::seed_from_u64(3));
    let whole = std::fs::read(&path).unwrap();
    let range = Range { asset: "pump".into(), ..Range::default() };
    for byte in (0..100).map(|_| rng.random_range(0..whole.len())).chain(16..32).collect::<Vec<_>>()
    {
        let mut damaged = whole.clone();
        damaged[byte] ^= 1 << rng.random_range(0..8);
        std::fs::write(&path, damaged).unwrap();
        Archive::open(&store, &Default::default()).unwrap().close(at(0)).unwrap();
        let frame = Reader::open(folder.path()).unwrap().frame(&range, 10_000).unwrap();
        let flows = frame.times.iter().map(|time| flow(time.seconds_since(at(0)) as i64));
        assert!(frame.len() >= 6_400 && flows.eq(frame.series[0].values.iter().copied()), "{byte}");
    }
}

#[test]
fn blocks_are_found_in_a_file_that_has_lost_its_trees() {
    let mut rig = Rig::new(Default::default());
    (0..4).for_each(|part| rig.feed(&["flow"], part * 5_000..(part + 1) * 5_000, 0));
    let Rig { archive, store, folder } = rig;
    archive.close(at(0)).unwrap();
    let path = folder.path().join("archive.sqlite");
    let mut bytes = std::fs::read(&path).unwrap();
    let trees = bytes.chunks_mut(4_096).filter(|page| matches!(page[0], 2 | 5 | 10 | 13));
    trees.for_each(|page| page[..8].fill(0xff));
    std::fs::write(&path, bytes).unwrap();
    let mut archive = Archive::open(&store, &Default::default()).unwrap();
    assert_eq!(archive.take_damaged(), 1);
    assert!(Rig { archive, store, folder }.has_every_reading(0..20_000));
}

#[test]
fn a_wrong_timestamp_costs_no_history() {
    let mut rig = Rig::new(Default::default());
    rig.feed(&["flow"], (0..3_000).chain([9_000 * DAY, -19_000 * DAY]), 3_000);
    rig.wait_until(2 * DAY);
    assert!(rig.has_every_reading(0..3_000));
}

#[test]
fn a_year_stays_within_the_budget_and_the_oldest_detail_goes_first() {
    let disk = ByteSize::mb(16);
    let readings_for = Duration::from_secs(1_000 * DAY as u64);
    let mut rig = Rig::new(config::Archive { disk: Some(disk), readings_for, enabled: true });
    let tags: Tags = (0..8).map(|tag| format!("tag{tag}").into()).collect();
    let (mut rng, mut batch) = (StdRng::seed_from_u64(1), Batch::default());
    // Noise in every digit, which cannot be compressed: over twice the budget in all.
    let year = (0..365 * DAY).step_by(60);
    for second in year.clone() {
        let values: [f64; 8] = rng.random();
        let reading = Reading::new("pump", at(second), &tags, &values);
        batch.push(&reading, &Verdict::default(), &[Expectation::NONE; 8]);
        if batch.is_full() || second == 365 * DAY - 60 {
            rig.archive.write(&std::mem::take(&mut batch), at(second)).unwrap();
            rig.wait_until(second);
            assert!(size_of_files(rig.folder.path(), "archive") <= disk.as_u64(), "{second}");
        }
    }
    assert_eq!(rig.read(358 * DAY..365 * DAY, 20_000).readings, [1; 7 * 1_440]);
    assert!(rig.read(0..7 * DAY, 20_000).readings.iter().all(|&readings| readings > 1));
    assert_eq!(rig.read(0..365 * DAY, 10).readings.iter().sum::<u32>() as usize, year.count());
}

#[test]
fn a_long_range_is_summarised_from_outlines_with_no_reading_or_peak_lost() {
    let mut rig = Rig::new(config::Archive::default());
    for hour in 0..24 {
        rig.feed(&["flow"], hour * HOUR..(hour + 1) * HOUR, hour * HOUR);
    }
    let frame = rig.read(0..DAY, 20);
    assert_eq!((frame.len(), frame.readings.iter().sum::<u32>()), (20, DAY as u32));
    assert!(frame.readings.iter().all(|&count| count.abs_diff(DAY as u32 / 20) < DAY as u32 / 40));
    let flow = &frame.series[0];
    assert!((0..20).all(|row| (flow.low[row], flow.high[row]) == (0.0, 99.9)));
    assert!(flow.values.iter().all(|mean| (mean - 49.95).abs() < 0.5));
}

#[test]
fn an_assets_extent_leaves_out_the_few_readings_of_a_wrong_clock() {
    let mut rig = Rig::new(config::Archive::default());
    rig.feed(&["flow"], [-19_000 * DAY, 9_000 * DAY].into_iter().chain(0..HOUR), 0);
    let [first, last] = Reader::open(rig.folder.path()).unwrap().extent("pump").unwrap().unwrap();
    assert!(first == at(0) && (at(HOUR - 1)..at(2 * HOUR)).contains(&last), "{first} to {last}");
}
