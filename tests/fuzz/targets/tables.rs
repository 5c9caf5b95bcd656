//! Any file is read or refused, as a stream and as a table, and gives no infinite value.
#![no_main]

use std::io::Write;

use isowatch::engine::Limits;
use isowatch::ingest::Settings;
use isowatch::ingest::file::{FileError, FileOptions, Readings, Table};

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    let (path, options) = (file.path(), FileOptions::default());
    if let Ok(readings) = Readings::open(path, &options, &Settings::default(), Limits::default()) {
        let _ = readings.for_each(|reading, _| {
            assert_eq!(reading.tags.len(), reading.values.len());
            assert!(!reading.values.iter().any(|value| value.is_infinite()));
            Ok::<_, FileError>(())
        });
    }
    if let Ok(table) = Table::read(path, &options) {
        assert!(table.times.is_none_or(|times| times.len() == table.rows));
    }
});
