//! Damage to the state folder stays where it is.

use std::fs;

use isowatch::engine::{Engine, Feedback, Limits, Reading, Tags, Time};
use isowatch::state::{Happening, Label, Reader, Record, SavedAsset, Selection, Store};
use rand::prelude::*;
use tempfile::TempDir;

const ASSETS: usize = 6;
const EVENTS: usize = 60;
const FILES: [&str; 2] = ["identity.json", "state.sqlite"];

fn engine() -> Engine {
    Engine::new(Limits::default(), |_| Default::default())
}

/// The files of a folder with some assets, a history and labels, and its instance's id.
fn files() -> ([Vec<u8>; 2], String) {
    let (folder, mut engine) = (TempDir::new().unwrap(), engine());
    let mut store = Store::open(&folder).unwrap();
    for n in 0..EVENTS {
        let (asset, time) =
            (format!("pump{}", n % ASSETS), Time::from_micros(n as i64 * 1_000_000));
        // From less than a page of the file to several.
        let tags: Tags = (0..1 + 7 * (n % ASSETS)).map(|tag| format!("tag{tag}").into()).collect();
        engine
            .handle_reading_inline(&Reading::new(&asset, time, &tags, &vec![n as f64; tags.len()]))
            .unwrap();
        let record = Record::new(time, Some((*asset).into()), Happening::Command, "confirm".into());
        let feedback = Feedback { start: time, end: time, fault: Some("worn bearing".into()) };
        let label = Label { asset: asset.into(), alarm: None, feedback };
        store.write(&[Record { number: n as u64, ..record }.change(), label.change()]).unwrap();
    }
    store.import(engine.assets().map(|asset| Ok(SavedAsset::of(&engine, asset).unwrap()))).unwrap();
    let instance = store.instance().to_owned();
    drop(store);
    (FILES.map(|name| fs::read(folder.path().join(name)).unwrap()), instance)
}

fn folder_of(files: &[Vec<u8>; 2]) -> TempDir {
    let folder = TempDir::new().unwrap();
    FILES
        .iter()
        .zip(files)
        .for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

/// How many events and labels a store has.
fn records(store: &Reader) -> Result<[usize; 2], isowatch::state::Error> {
    Ok([store.history(&Selection::default())?.len(), store.labels(&Selection::default())?.len()])
}

/// Opens a folder as the service does, and gives its instance's id, its assets and its records.
fn start(folder: &TempDir) -> (String, usize, [usize; 2]) {
    let (mut store, mut engine) = (Store::open(folder).unwrap(), engine());
    store.restore(&mut engine).unwrap();
    let found = (store.instance().to_owned(), engine.assets().count(), records(&store).unwrap());
    store.import(engine.assets().map(|asset| Ok(SavedAsset::of(&engine, asset).unwrap()))).unwrap();
    found
}

#[test]
fn no_flipped_bit_stops_the_start_or_costs_a_judgement() {
    let ((whole, instance), mut rng) = (files(), StdRng::seed_from_u64(1));
    let mut flips: Vec<(usize, usize)> = (0..whole[0].len()).map(|byte| (0, byte)).collect();
    // The header, the schema, the headers of the pages, and anywhere.
    flips.extend((0..108).chain((3_700..4_096).step_by(8)).map(|byte| (1, byte)));
    flips.extend(
        (0..whole[1].len()).step_by(4_096).flat_map(|page| [0, 4, 9].map(|byte| (1, page + byte))),
    );
    flips.extend((0..200).map(|_| (1, rng.random_range(0..whole[1].len()))));
    for &(file, byte) in &flips {
        let (mut damaged, bit) = (whole.clone(), rng.random_range(0..8));
        damaged[file][byte] ^= 1 << bit;
        let (id, assets, records) = start(&folder_of(&damaged));
        assert_eq!((&id, records), (&instance, [EVENTS; 2]), "{} {byte} {bit}", FILES[file]);
        assert!(assets >= ASSETS - 1, "{assets} are left after {} {byte} {bit}", FILES[file]);
    }
}

#[test]
fn everything_is_found_in_a_file_that_has_lost_its_trees() {
    let ([identity, mut database], _) = files();
    // The header of the file, and of each page of a tree.
    let trees = database.chunks_mut(4_096).filter(|page| matches!(page[0], b'S' | 2 | 5 | 10 | 13));
    trees.for_each(|page| page[..8].fill(0xff));
    let folder = folder_of(&[identity, database.clone()]);
    assert_eq!(Reader::with_records(folder.path(), records).unwrap(), [EVENTS; 2]);
    let (_, assets, records) = start(&folder);
    assert_eq!((assets, records), (ASSETS, [EVENTS; 2]));
    assert!(fs::read(folder.path().join("damaged.sqlite")).unwrap() == database);
}

#[test]
fn a_file_that_is_cut_short_keeps_what_is_left_of_it() {
    let ([identity, database], instance) = files();
    for (length, least) in
        [(database.len() - 4_096, EVENTS * 3 / 4), (database.len() / 2 + 7, 5), (100, 0), (0, 0)]
    {
        let (id, _, [events, labels]) =
            start(&folder_of(&[identity.clone(), database[..length].to_vec()]));
        assert!(id == instance && events.min(labels) >= least, "{length}: {events}, {labels}");
    }
}
